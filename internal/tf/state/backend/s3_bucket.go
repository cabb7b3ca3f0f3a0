package backend

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"furrow/internal/sys/cloud"
)

// s3Bucket reads and sets the features of one bucket.
type s3Bucket struct {
	s3      *s3.Client
	session *cloud.AWSSession
	name    *string
	config  settings // With the settings of bootstrap.
}

// retryWhileSettling also retries what S3 answers while a new bucket spreads, or while another run changes it.
func retryWhileSettling(o *s3.Options) {
	o.Retryer = retry.AddWithErrorCodes(o.Retryer, "NoSuchBucket", "OperationAborted")
}

func (b s3Bucket) exists(ctx context.Context) (bool, error) {
	_, err := b.s3.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: b.name})
	switch errorCode(err) {
	case "Forbidden":
		return false, fmt.Errorf("the name belongs to another account, or these credentials lack s3:ListBucket: %w", err)
	case "MovedPermanently":
		return false, fmt.Errorf("the bucket is not in the region %s: %w", b.session.Region(), err)
	}
	return err == nil, unless(unless(err, "NotFound"), "NoSuchBucket")
}

var accountRegionalName = regexp.MustCompile(`-\d{12}-([a-z]+(?:-[a-z]+)+-\d+)-an$`)

// namespaceRegion returns the region in a name such as state-111122223333-eu-west-1-an, or "" for a global name. S3 takes
// such a name only in the namespace of that account and region.
func namespaceRegion(bucket string) string {
	if match := accountRegionalName.FindStringSubmatch(bucket); match != nil {
		return match[1]
	}
	return ""
}

func (b s3Bucket) create(ctx context.Context) error {
	in := &s3.CreateBucketInput{Bucket: b.name}
	if !b.config.flag("skip_object_ownership") { // The backend's acl setting and log delivery need ACLs, which S3 turns off by default.
		in.ObjectOwnership = types.ObjectOwnershipObjectWriter
	}
	if namespaceRegion(*b.name) != "" {
		in.BucketNamespace = types.BucketNamespaceAccountRegional
	}
	if region := b.session.Region(); region != "us-east-1" && !b.config.flag("skip_location_constraint") { // S3 rejects that region as a constraint.
		in.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(region)}
	}
	if _, err := b.s3.CreateBucket(ctx, in, retryWhileSettling); unless(err, "BucketAlreadyOwnedByYou") != nil {
		return err
	}
	return s3.NewBucketExistsWaiter(b.s3).Wait(ctx, &s3.HeadBucketInput{Bucket: b.name}, 2*time.Minute)
}

func (b s3Bucket) tags(key string) feature {
	tags := b.config.table(key)
	return feature{name: "tags", skipKey: "skip_bucket_tagging", apply: func(ctx context.Context) error {
		if len(tags) == 0 {
			return nil
		}
		tagging := &types.Tagging{}
		for _, name := range slices.Sorted(maps.Keys(tags)) {
			tagging.TagSet = append(tagging.TagSet, types.Tag{Key: &name, Value: aws.String(tags[name])})
		}
		_, err := b.s3.PutBucketTagging(ctx, &s3.PutBucketTaggingInput{Bucket: b.name, Tagging: tagging}, retryWhileSettling)
		return err
	}}
}

func (b s3Bucket) versioned(ctx context.Context) (bool, error) {
	out, err := b.s3.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: b.name})
	return err == nil && out.Status == types.BucketVersioningStatusEnabled, err
}

func (b s3Bucket) versioning(skipKey string) feature {
	return feature{name: "versioning", skipKey: skipKey, present: b.versioned, apply: func(ctx context.Context) error {
		_, err := b.s3.PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{
			Bucket: b.name, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
		}, retryWhileSettling)
		return err
	}}
}

func (b s3Bucket) publicAccessBlock(skipKey string) feature {
	return feature{
		name: "a block on public access", skipKey: skipKey,
		present: func(ctx context.Context) (bool, error) {
			out, err := b.s3.GetPublicAccessBlock(ctx, &s3.GetPublicAccessBlockInput{Bucket: b.name})
			if err != nil || out.PublicAccessBlockConfiguration == nil {
				return false, unless(err, "NoSuchPublicAccessBlockConfiguration")
			}
			c := out.PublicAccessBlockConfiguration
			flags := aws.ToBoolSlice([]*bool{c.BlockPublicAcls, c.BlockPublicPolicy, c.IgnorePublicAcls, c.RestrictPublicBuckets})
			return !slices.Contains(flags, false), nil
		},
		apply: func(ctx context.Context) error {
			on := aws.Bool(true)
			_, err := b.s3.PutPublicAccessBlock(ctx, &s3.PutPublicAccessBlockInput{
				Bucket: b.name,
				PublicAccessBlockConfiguration: &types.PublicAccessBlockConfiguration{
					BlockPublicAcls: on, BlockPublicPolicy: on, IgnorePublicAcls: on, RestrictPublicBuckets: on,
				},
			}, retryWhileSettling)
			return err
		},
	}
}

// encryption replaces a bucket's own default encryption only with an algorithm that the user named:
// another key can lock other accounts out of new states.
func (b s3Bucket) encryption(skipKey, algorithm, keyID string) feature {
	wanted := cmp.Or(types.ServerSideEncryption(algorithm), types.ServerSideEncryptionAwsKms)
	return feature{
		name: "default encryption", skipKey: skipKey,
		present: func(ctx context.Context) (bool, error) {
			out, err := b.s3.GetBucketEncryption(ctx, &s3.GetBucketEncryptionInput{Bucket: b.name})
			if err != nil || out.ServerSideEncryptionConfiguration == nil {
				return false, unless(err, "ServerSideEncryptionConfigurationNotFoundError")
			}
			return slices.ContainsFunc(out.ServerSideEncryptionConfiguration.Rules, func(rule types.ServerSideEncryptionRule) bool {
				current := rule.ApplyServerSideEncryptionByDefault
				return current != nil && (algorithm == "" && keyID == "" || current.SSEAlgorithm == wanted)
			}), nil
		},
		apply: func(ctx context.Context) error {
			byDefault := &types.ServerSideEncryptionByDefault{SSEAlgorithm: wanted}
			if keyID != "" && wanted != types.ServerSideEncryptionAes256 {
				byDefault.KMSMasterKeyID = &keyID
			}
			rule := types.ServerSideEncryptionRule{
				ApplyServerSideEncryptionByDefault: byDefault, BucketKeyEnabled: aws.Bool(wanted != types.ServerSideEncryptionAwsKmsDsse),
			}
			_, err := b.s3.PutBucketEncryption(ctx, &s3.PutBucketEncryptionInput{
				Bucket: b.name, ServerSideEncryptionConfiguration: &types.ServerSideEncryptionConfiguration{Rules: []types.ServerSideEncryptionRule{rule}},
			}, retryWhileSettling)
			return err
		},
	}
}
