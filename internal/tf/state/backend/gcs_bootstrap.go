package backend

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"cloud.google.com/go/storage"
	"google.golang.org/api/iterator"
)

func gcsBootstrapSchema() schema {
	return schema{
		aText:  {"project", "location"},
		aFlag:  {"skip_bucket_versioning", "skip_bucket_creation", "enable_bucket_policy_only"},
		aTable: {"gcs_bucket_labels"},
	}
}

// bootstrap never changes an existing bucket. It only warns if that keeps no versions.
func (s *gcsState) bootstrap(ctx context.Context, policy Policy) error {
	if s.config.flag("skip_bucket_creation") {
		return nil
	}
	name := s.bucket.BucketName()
	return s.client.once("GCS "+s.endpoint+" "+name, s.config.fingerprint("gcs"), func() error {
		return s.client.ensure(ctx, bucketPlan{name: "GCS bucket " + name, exists: s.bucketExists, create: s.createBucket}, policy)
	})
}

func (s *gcsState) bucketExists(ctx context.Context) (bool, error) {
	versioned, err := s.versioned(ctx)
	if hasStatus(err, http.StatusForbidden) { // The role that state needs may list objects, but not describe the bucket.
		versioned = true
		if _, err = s.bucket.Objects(ctx, &storage.Query{Prefix: s.state.ObjectName()}).Next(); errors.Is(err, iterator.Done) {
			err = nil
		}
	}
	if errors.Is(err, storage.ErrBucketNotExist) {
		return false, nil
	}
	if err == nil && !versioned && !s.config.flag("skip_bucket_versioning") {
		s.client.log.Warn(fmt.Sprintf("The GCS bucket %s keeps no versions, so an earlier state cannot be restored", s.bucket.BucketName()))
	}
	return err == nil, err
}

func (s *gcsState) createBucket(ctx context.Context) error {
	if err := s.config.require("project", "location"); err != nil {
		return err
	}
	err := s.bucket.Create(ctx, s.config.text("project"), &storage.BucketAttrs{
		Location:                 s.config.text("location"),
		Labels:                   s.config.table("gcs_bucket_labels"),
		VersioningEnabled:        !s.config.flag("skip_bucket_versioning"),
		UniformBucketLevelAccess: storage.UniformBucketLevelAccess{Enabled: s.config.flag("enable_bucket_policy_only")},
	})
	if hasStatus(err, http.StatusConflict) { // Another run was quicker, or the name is someone else's.
		if ours, _ := s.bucketExists(ctx); ours {
			return nil
		}
	}
	return err
}
