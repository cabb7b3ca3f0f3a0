package backend

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"furrow/internal/awsenv"
)

// s3State is a state in an S3 bucket.
type s3State struct {
	client      *Client
	session     *awsenv.Session
	s3          *s3.Client
	table       *lockTable // Nil without dynamodb_table.
	config      settings   // With the settings of bootstrap.
	bucket, key string
	customerKey customerKey
}

// customerKey holds the three headers of SSE-C, all nil if there is no such key.
type customerKey struct{ algorithm, key, md5 *string }

func (c *Client) openS3(ctx context.Context, ref Ref) (*s3State, error) {
	config := engineConfig("s3", ref.Config)
	if err := cmp.Or(config.require("bucket", "key"), config.check(s3Schema())); err != nil {
		return nil, err
	}
	state := &s3State{client: c, config: ref.Config, bucket: config.text("bucket"), key: s3Key(config, ref.workspace())}
	source, err := s3Source(ref, config)
	if err != nil {
		return nil, err
	}
	if config.flag("encrypt") {
		if state.customerKey, err = parseCustomerKey(cmp.Or(config.text("sse_customer_key"), ref.Env["AWS_SSE_CUSTOMER_KEY"])); err != nil {
			return nil, err
		}
	}
	if state.session, err = c.aws.Open(ctx, s3Env(ref, config), source); err == nil {
		err = state.checkAccount(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", state, err)
	}
	retryer := c.awsRetryer(config)
	state.s3 = state.session.S3(func(o *s3.Options) {
		o.Retryer = retryer
		o.UsePathStyle = config.flag("use_path_style") || config.flag("force_path_style")
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenSupported
		if config.flag("skip_s3_checksum") || state.config.flag("disable_aws_client_checksums") {
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	})
	if name := config.text("dynamodb_table"); name != "" {
		state.table = &lockTable{name: name, db: state.session.DynamoDB(func(o *dynamodb.Options) { o.Retryer = retryer })}
	}
	return state, nil
}

func (c *Client) awsRetryer(config settings) aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.MaxBackoff = requestAttempts, c.longestPause()
		o.Backoff = retry.NewExponentialJitterBackoff(o.MaxBackoff)
		if retries, err := strconv.Atoi(config.text("max_retries")); err == nil {
			o.MaxAttempts = retries + 1
		}
	})
}

func parseCustomerKey(encoded string) (customerKey, error) {
	if encoded == "" {
		return customerKey{}, nil
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) != 32 {
		return customerKey{}, errors.New("sse_customer_key must be 32 bytes in base64")
	}
	sum := md5.Sum(key)
	return customerKey{aws.String("AES256"), &encoded, aws.String(base64.StdEncoding.EncodeToString(sum[:]))}, nil
}

func (s *s3State) checkAccount(ctx context.Context) error {
	allowed, forbidden := s.config.list("allowed_account_ids"), s.config.list("forbidden_account_ids")
	if allowed == nil && forbidden == nil {
		return nil
	}
	caller, err := s.session.Caller(ctx)
	if err == nil && (slices.Contains(forbidden, caller.Account) || allowed != nil && !slices.Contains(allowed, caller.Account)) {
		return fmt.Errorf("the credentials are for account %s, which allowed_account_ids or forbidden_account_ids rules out", caller.Account)
	}
	return err
}

func (s *s3State) String() string { return "s3://" + s.lockID() }

func (s *s3State) lockID() string { return s.bucket + "/" + s.key }

// errorCode returns the code of an AWS service's error, or "".
func errorCode(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

func (s *s3State) read(ctx context.Context) ([]byte, error) {
	state, err := s.get(ctx, s.key)
	if s.table == nil || err != nil && !errors.Is(err, ErrNoState) {
		return state, err
	}
	// The table remembers the last state that was written, so it tells a lost or stale object from none.
	expected, digestErr := s.table.digest(ctx, s.lockID())
	switch {
	case digestErr != nil: // The engines, too, read without it.
		s.client.log.Debug(fmt.Sprintf("Not checking the digest of %s: %v", s, digestErr))
	case expected != "" && (state == nil || expected != digest(state)):
		return nil, fmt.Errorf("%w: it does not match its digest in the table %s", errIncomplete, s.table.name)
	}
	return state, err
}

func digest(state []byte) string {
	sum := md5.Sum(state)
	return hex.EncodeToString(sum[:])
}

// get goes by the error's code and not by its status: a missing bucket, or a proxy, also answers 404.
func (s *s3State) get(ctx context.Context, key string) ([]byte, error) {
	out, err := s.s3.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &s.bucket, Key: &key,
		SSECustomerAlgorithm: s.customerKey.algorithm, SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.md5,
	})
	switch {
	case err == nil:
		return readBody(out.Body)
	case errorCode(err) == "NoSuchKey":
		return nil, ErrNoState
	case errorCode(err) == "NoSuchBucket":
		return nil, errNeedsBootstrap()
	}
	return nil, err
}

func (s *s3State) versioned(ctx context.Context) (bool, error) {
	return s.bucketNamed(s.bucket).versioned(ctx)
}

func (s *s3State) workspaces(ctx context.Context) ([]string, error) {
	folder := s3Workspaces(s.config)
	if folder != "" {
		folder = path.Clean(folder) + "/"
	}
	var names []string
	if _, err := s.s3.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: aws.String(s3Key(s.config, defaultWorkspace))}); err == nil {
		names = append(names, defaultWorkspace)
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

func (s *s3State) locked(ctx context.Context) (bool, error) {
	if s.config.flag("use_lockfile") {
		if _, err := s.get(ctx, s.key+".tflock"); !errors.Is(err, ErrNoState) {
			return err == nil, err
		}
	}
	if s.table == nil {
		return false, nil
	}
	item, err := s.table.item(ctx, s.lockID())
	return len(item) > 0, err
}

func (s *s3State) create(ctx context.Context, state []byte) error {
	sum := md5.Sum(state)
	in := &s3.PutObjectInput{
		Bucket: &s.bucket, Key: &s.key, Body: bytes.NewReader(state), IfNoneMatch: aws.String("*"),
		ContentType: aws.String("application/json"), ContentMD5: aws.String(base64.StdEncoding.EncodeToString(sum[:])),
		ACL:                  types.ObjectCannedACL(s.config.text("acl")),
		SSECustomerAlgorithm: s.customerKey.algorithm, SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.md5,
	}
	switch {
	case !s.config.flag("encrypt") || s.customerKey.key != nil:
	case s.config.has("kms_key_id"):
		in.ServerSideEncryption, in.SSEKMSKeyId = types.ServerSideEncryptionAwsKms, aws.String(s.config.text("kms_key_id"))
	default:
		in.ServerSideEncryption = types.ServerSideEncryptionAes256
	}
	if s.config.has("state_tags") {
		tags := url.Values{}
		for name, value := range s.config.table("state_tags") {
			tags.Set(name, value)
		}
		in.Tagging = aws.String(tags.Encode())
	}
	if _, err := s.s3.PutObject(ctx, in); err != nil || s.table == nil {
		return err
	}
	return s.table.setDigest(ctx, s.lockID(), digest(state))
}

// remove drops the digest first: a state without one can be read, a digest without its state cannot.
func (s *s3State) remove(ctx context.Context) error {
	if s.table != nil {
		if err := s.table.dropDigest(ctx, s.lockID()); err != nil {
			return err
		}
	}
	_, err := s.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: &s.key})
	return err
}
