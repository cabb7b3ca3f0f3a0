package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"furrow/internal/sys/cloud"
)

func s3BootstrapSchema() schema {
	return schema{
		aTable: {"s3_bucket_tags", "dynamodb_table_tags", "accesslogging_bucket_tags"},
		aText: {
			"bucket_sse_algorithm", "bucket_sse_kms_key_id", "accesslogging_bucket_name", "accesslogging_target_prefix",
			"accesslogging_target_object_partition_date_source",
		},
		aFlag: {
			"skip_bucket_versioning", "skip_bucket_ssencryption", "skip_bucket_root_access", "skip_bucket_enforced_tls",
			"skip_bucket_public_access_blocking", "disable_bucket_update", "skip_bucket_accesslogging",
			"skip_accesslogging_bucket_acl", "skip_accesslogging_bucket_policy", "skip_accesslogging_bucket_enforced_tls",
			"skip_accesslogging_bucket_public_access_blocking", "skip_accesslogging_bucket_ssencryption",
			"enable_bucket_root_access", "enable_lock_table_ssencryption", "disable_aws_client_checksums",
			"skip_object_ownership", "skip_location_constraint", "skip_bucket_tagging",
		},
	}
}

func (s *s3State) bootstrap(ctx context.Context, policy Policy) error {
	if err := s.checkBootstrapSettings(); err != nil {
		return err
	}
	policy.NoUpdate = policy.NoUpdate || s.config.flag("disable_bucket_update")
	wanted := s.config.fingerprint("s3")
	err := s.client.once(s.resource(cloud.S3, s.bucket), wanted, func() error {
		return s.client.ensure(ctx, s.statePlan(policy), policy)
	})
	if err != nil || s.table == nil {
		return err
	}
	// Unlike a bucket's, a table's name means another table in each account and region.
	table := s.resource(cloud.DynamoDB, s.session.Region()+"/"+s.table.name)
	return s.client.once(table, fmt.Sprintf("%p %s", s.session, wanted), func() error {
		if err := s.bootstrapTable(ctx, policy); err != nil {
			return fmt.Errorf("bootstrapping the DynamoDB table %s: %w", s.table.name, err)
		}
		return nil
	})
}

// checkBootstrapSettings refuses, before anything is created, what AWS would refuse halfway.
func (s *s3State) checkBootstrapSettings() error {
	if err := cmp.Or(s.config.require("region"), s.config.check(s3BootstrapSchema())); err != nil {
		return err
	}
	for _, key := range []string{"bucket", "accesslogging_bucket_name"} {
		if region := namespaceRegion(s.config.text(key)); region != "" && region != s.session.Region() {
			return fmt.Errorf("remote_state.config: %s ends as the name of a bucket in %s does, but the region is %s; change one of them", key, region, s.session.Region())
		}
	}
	algorithm := types.ServerSideEncryption(s.config.text("bucket_sse_algorithm"))
	if algorithm != "" && !slices.Contains(algorithm.Values(), algorithm) {
		return errors.New(`remote_state.config: bucket_sse_algorithm must be "aws:kms", "aws:kms:dsse" or "AES256"`)
	}
	source := types.PartitionDateSource(s.config.text("accesslogging_target_object_partition_date_source"))
	if source != "" && !slices.Contains(source.Values(), source) {
		return errors.New(`remote_state.config: accesslogging_target_object_partition_date_source must be "EventTime" or "DeliveryTime"`)
	}
	return nil
}

// resource names a bucket or table for [Client.once].
func (s *s3State) resource(service cloud.AWSService, name string) string {
	return fmt.Sprint(service, " ", s.session.Endpoint(service), " ", name)
}

func (s *s3State) bucketNamed(name string) s3Bucket {
	return s3Bucket{s3: s.s3, session: s.session, name: aws.String(name), config: s.config}
}

func (s *s3State) statePlan(policy Policy) bucketPlan {
	b := s.bucketNamed(s.bucket)
	features := []feature{
		b.tags("s3_bucket_tags"),
		b.versioning("skip_bucket_versioning"),
		b.publicAccessBlock("skip_bucket_public_access_blocking"),
		b.encryption("skip_bucket_ssencryption", s.config.text("bucket_sse_algorithm"), s.config.text("bucket_sse_kms_key_id")),
		b.enforcedTLS("skip_bucket_enforced_tls"),
	}
	if s.config.flag("enable_bucket_root_access") {
		features = append(features, b.rootAccess("skip_bucket_root_access"))
	}
	if s.config.has("accesslogging_bucket_name") {
		features = append(features, feature{
			name: "access logging", skipKey: "skip_bucket_accesslogging", present: b.isLogged,
			apply: func(ctx context.Context) error { return s.startLogging(ctx, policy) },
		})
	}
	return bucketPlan{name: "S3 bucket " + s.bucket, exists: b.exists, create: b.create, features: s.config.wanted(features...)}
}
