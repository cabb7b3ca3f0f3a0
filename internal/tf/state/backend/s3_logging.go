package backend

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"furrow/internal/sys/cloud"
)

const logDeliveryGroup = "http://acs.amazonaws.com/groups/s3/LogDelivery"

// startLogging prepares the bucket of logs only when logging is turned on. It often serves a whole
// account, and later runs may have no right to look at it.
func (s *s3State) startLogging(ctx context.Context, policy Policy) error {
	name := s.config.text("accesslogging_bucket_name")
	b := s.bucketNamed(name)
	skipsGrant := "skip_accesslogging_bucket_acl"
	if s.config.flag("skip_accesslogging_bucket_policy") { // Terragrunt 1.2 grants delivery by a policy, and has this name for it.
		skipsGrant = "skip_accesslogging_bucket_policy"
	}
	plan := bucketPlan{name: "S3 bucket of access logs " + name, exists: b.exists, create: b.create, features: s.config.wanted(
		b.tags("accesslogging_bucket_tags"),
		b.versioning("skip_bucket_versioning"),
		b.publicAccessBlock("skip_accesslogging_bucket_public_access_blocking"),
		b.encryption("skip_accesslogging_bucket_ssencryption", string(types.ServerSideEncryptionAes256), ""), // Delivery cannot use KMS.
		b.logDelivery(skipsGrant),
		b.enforcedTLS("skip_accesslogging_bucket_enforced_tls"),
	)}
	if name == s.bucket {
		plan.features = s.config.wanted(b.logDelivery(skipsGrant))
	}
	err := s.client.once("logs "+s.resource(cloud.S3, name), s.config.fingerprint("s3"), func() error {
		return s.client.ensure(ctx, plan, policy)
	})
	if errors.Is(err, ErrDeclined) {
		return nil // The state's own bucket still serves.
	} else if err != nil {
		return err
	}
	prefix := s.config.textOr("accesslogging_target_prefix", "TFStateLogs/")
	return s.bucketNamed(s.bucket).logTo(ctx, name, prefix, s.config.text("accesslogging_target_object_partition_date_source"))
}

func (b s3Bucket) isLogged(ctx context.Context) (bool, error) {
	out, err := b.s3.GetBucketLogging(ctx, &s3.GetBucketLoggingInput{Bucket: b.name})
	return err == nil && out.LoggingEnabled != nil, err
}

func (b s3Bucket) logTo(ctx context.Context, target, prefix, dateSource string) error {
	logging := &types.LoggingEnabled{TargetBucket: &target, TargetPrefix: &prefix}
	if dateSource != "" {
		logging.TargetObjectKeyFormat = &types.TargetObjectKeyFormat{
			PartitionedPrefix: &types.PartitionedPrefix{PartitionDateSource: types.PartitionDateSource(dateSource)},
		}
	}
	_, err := b.s3.PutBucketLogging(ctx, &s3.PutBucketLoggingInput{
		Bucket: b.name, BucketLoggingStatus: &types.BucketLoggingStatus{LoggingEnabled: logging},
	}, retryWhileSettling)
	return err
}

// logDelivery lets S3 write logs into the bucket, and keeps the grants that it has.
func (b s3Bucket) logDelivery(skipKey string) feature {
	completed := func(ctx context.Context) (acl *types.AccessControlPolicy, changed bool, err error) {
		out, err := b.s3.GetBucketAcl(ctx, &s3.GetBucketAclInput{Bucket: b.name}, retryWhileSettling)
		if err != nil {
			return nil, false, err
		}
		acl = &types.AccessControlPolicy{Owner: out.Owner, Grants: out.Grants}
		for _, permission := range []types.Permission{types.PermissionWrite, types.PermissionReadAcp} {
			if !slices.ContainsFunc(out.Grants, func(g types.Grant) bool {
				return g.Permission == permission && g.Grantee != nil && aws.ToString(g.Grantee.URI) == logDeliveryGroup
			}) {
				grantee := &types.Grantee{Type: types.TypeGroup, URI: aws.String(logDeliveryGroup)}
				acl.Grants = append(acl.Grants, types.Grant{Grantee: grantee, Permission: permission})
			}
		}
		return acl, len(acl.Grants) > len(out.Grants), nil
	}
	return feature{
		name: "a grant for log delivery", skipKey: skipKey,
		present: func(ctx context.Context) (bool, error) {
			_, changed, err := completed(ctx)
			return !changed, err
		},
		apply: func(ctx context.Context) error {
			acl, _, err := completed(ctx)
			if err == nil {
				_, err = b.s3.PutBucketAcl(ctx, &s3.PutBucketAclInput{Bucket: b.name, AccessControlPolicy: acl}, retryWhileSettling)
			}
			return err
		},
	}
}
