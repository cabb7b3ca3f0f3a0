package backend

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// statement is a statement that furrow adds to a bucket's policy.
type statement struct {
	Sid, Effect, Action string
	Principal           json.RawMessage
	Resource            []string
	Condition           json.RawMessage `json:",omitempty"`
}

// bucketPolicy keeps the statements that are there as they were written.
type bucketPolicy struct {
	Version   string
	ID        string `json:"Id,omitempty"`
	Statement statements
}

type statements []json.RawMessage

// UnmarshalJSON also takes the single statement that a policy may have in place of a list.
func (s *statements) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		*s = statements{slices.Clone(text)}
		return nil
	}
	return json.Unmarshal(text, (*[]json.RawMessage)(s))
}

func (p bucketPolicy) has(sid string) bool {
	return slices.ContainsFunc(p.Statement, func(text json.RawMessage) bool {
		var s struct{ Sid string }
		return json.Unmarshal(text, &s) == nil && s.Sid == sid
	})
}

func (b s3Bucket) rootAccess(skipKey string) feature {
	return b.statement("RootAccess", skipKey, func(owner arn.ARN) statement {
		principal := fmt.Sprintf(`{"AWS":["arn:%s:iam::%s:root"]}`, owner.Partition, owner.AccountID)
		return statement{Effect: "Allow", Principal: json.RawMessage(principal)}
	})
}

func (b s3Bucket) enforcedTLS(skipKey string) feature {
	return b.statement("EnforcedTLS", skipKey, func(arn.ARN) statement {
		everyone := json.RawMessage(`{"AWS":"*"}`) // S3 takes a bare "*" too, but not every emulator of it does.
		return statement{Effect: "Deny", Principal: everyone, Condition: json.RawMessage(`{"Bool":{"aws:SecureTransport":"false"}}`)}
	})
}

// statement is a feature that covers every action on the bucket and its objects, and is known by its Sid.
func (b s3Bucket) statement(sid, skipKey string, build func(owner arn.ARN) statement) feature {
	return feature{
		name: "the policy statement " + sid, skipKey: skipKey,
		present: func(ctx context.Context) (bool, error) {
			policy, err := b.policy(ctx)
			return policy.has(sid), err
		},
		apply: func(ctx context.Context) error {
			owner, err := b.owner(ctx)
			if err != nil {
				return err
			}
			added := build(owner)
			bucket := fmt.Sprintf("arn:%s:s3:::%s", owner.Partition, *b.name)
			added.Sid, added.Action, added.Resource = sid, "s3:*", []string{bucket, bucket + "/*"}
			return b.addStatement(ctx, added)
		},
	}
}

func (b s3Bucket) policy(ctx context.Context) (bucketPolicy, error) {
	out, err := b.s3.GetBucketPolicy(ctx, &s3.GetBucketPolicyInput{Bucket: b.name}, retryWhileSettling)
	if err != nil {
		return bucketPolicy{Version: "2012-10-17"}, unless(err, "NoSuchBucketPolicy")
	}
	policy := bucketPolicy{Version: "2008-10-17"} // What a policy that names no version has.
	err = json.Unmarshal([]byte(aws.ToString(out.Policy)), &policy)
	return policy, err
}

func (b s3Bucket) addStatement(ctx context.Context, added statement) error {
	policy, err := b.policy(ctx)
	if err != nil || policy.has(added.Sid) {
		return err
	}
	text, err := json.Marshal(added)
	if err != nil {
		return err
	}
	policy.Statement = append(policy.Statement, text)
	if text, err = json.Marshal(policy); err != nil {
		return err
	}
	_, err = b.s3.PutBucketPolicy(ctx, &s3.PutBucketPolicyInput{Bucket: b.name, Policy: aws.String(string(text))}, retryWhileSettling)
	return err
}

// owner gives the partition and account of the caller.
func (b s3Bucket) owner(ctx context.Context) (arn.ARN, error) {
	caller, err := b.session.Caller(ctx)
	if err != nil {
		return arn.ARN{}, err
	}
	return arn.Parse(caller.ARN)
}
