package backend

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"net/url"
	"path"
	"strings"

	"furrow/internal/tf/state"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

func (s *s3State) versioned(ctx context.Context) (bool, error) {
	return s.bucketNamed(s.bucket).versioned(ctx)
}

func (s *s3State) workspaces(ctx context.Context) ([]string, error) {
	folder := s3Workspaces(s.config)
	if folder != "" {
		folder = path.Clean(folder) + "/"
	}
	var names []string
	if _, err := s.s3.HeadObject(ctx, &s3.HeadObjectInput{
		Bucket: &s.bucket, Key: aws.String(s3Key(s.config, state.DefaultWorkspace)),
		SSECustomerAlgorithm: s.customerKey.algorithm, SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.md5,
	}); err == nil {
		names = append(names, state.DefaultWorkspace)
	}
	for pages := s3.NewListObjectsV2Paginator(s.s3, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &folder}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			if name, _, nested := strings.Cut(strings.TrimPrefix(key, folder), "/"); nested && key == s3Key(s.config, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

func (s *s3State) create(ctx context.Context, state []byte) error {
	s.seen = nil
	if err := s.putNew(ctx, s.key, state, s.config.table("state_tags")); err != nil || s.table == nil {
		return err
	}
	return s.table.setDigest(ctx, s.lockID(), digest(state))
}

// putNew writes an object with the ACL and encryption that the engine would give it. It fails if the key is taken.
func (s *s3State) putNew(ctx context.Context, key string, content []byte, tags map[string]string) error {
	return s.put(ctx, key, content, tags, new(""))
}

// put writes an object over the one with an ETag. "" stands for none, and nil for any.
func (s *s3State) put(ctx context.Context, key string, content []byte, tags map[string]string, over *string) error {
	sum := md5.Sum(content)
	in := &s3.PutObjectInput{
		Bucket: &s.bucket, Key: &key, Body: bytes.NewReader(content),
		ContentType: aws.String("application/json"), ContentMD5: aws.String(base64.StdEncoding.EncodeToString(sum[:])),
		ACL:                  types.ObjectCannedACL(s.config.text("acl")),
		SSECustomerAlgorithm: s.customerKey.algorithm, SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.md5,
	}
	if over != nil && *over == "" {
		in.IfNoneMatch = new("*")
	} else {
		in.IfMatch = over
	}
	switch {
	case !s.config.flag("encrypt") || s.customerKey.key != nil:
	case s.config.has("kms_key_id"):
		in.ServerSideEncryption, in.SSEKMSKeyId = types.ServerSideEncryptionAwsKms, aws.String(s.config.text("kms_key_id"))
	default:
		in.ServerSideEncryption = types.ServerSideEncryptionAes256
	}
	if len(tags) > 0 {
		tagging := url.Values{}
		for name, value := range tags {
			tagging.Set(name, value)
		}
		in.Tagging = aws.String(tagging.Encode())
	}
	_, err := s.s3.PutObject(ctx, in)
	if errorCode(err) == "NoSuchBucket" {
		return errNeedsBootstrap()
	}
	return err
}

// remove drops the digest first: a state without one can be read, a digest without its state cannot.
func (s *s3State) remove(ctx context.Context) error {
	if s.table != nil {
		if err := s.table.dropDigest(ctx, s.lockID()); err != nil {
			return err
		}
	}
	return s.unlessChanged(ctx, func(etag *string) error {
		if etag != nil && *etag == "" {
			return nil
		}
		_, err := s.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: &s.key, IfMatch: etag})
		return err
	})
}

// unlessChanged makes a request on the condition that the state is the one that was last read, since the backend may have
// no lock. Some services that speak S3 refuse any such condition. They get the request without it, after a second look.
func (s *s3State) unlessChanged(ctx context.Context, request func(etag *string) error) error {
	seen := s.seen
	s.seen = nil
	err := request(seen)
	if errorCode(err) == "" || seen == nil {
		return err
	}
	switch _, now, _ := s.get(ctx, s.key); {
	case now == nil:
		return err
	case *now != *seen:
		return errors.New("another run has changed it meanwhile")
	}
	return request(nil)
}
