package backend

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"furrow/internal/sys/cloud"
	"furrow/internal/tf/state"
)

// s3State is a state in an S3 bucket.
type s3State struct {
	client      *Client
	session     *cloud.AWSSession
	s3          *s3.Client
	table       *lockTable // Nil without dynamodb_table.
	config      settings   // With the settings of bootstrap.
	bucket, key string
	customerKey customerKey
	// seen is the ETag of the state as it was last read: "" if there was none, and nil if that is not known.
	seen *string
}

// customerKey holds the three headers of SSE-C, all nil if there is no such key.
type customerKey struct{ algorithm, key, md5 *string }

func (c *Client) openS3(ctx context.Context, ref state.Location) (*s3State, error) {
	config := engineConfig("s3", ref.Config)
	if err := cmp.Or(config.require("bucket", "key"), config.check(s3Schema())); err != nil {
		return nil, err
	}
	state := &s3State{client: c, config: ref.Config, bucket: config.text("bucket"), key: s3Key(config, ref.WorkspaceName())}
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
	state.makeClients(config)
	return state, nil
}

// makeClients takes the engine's settings, in which the table has one name.
func (s *s3State) makeClients(config settings) {
	retryer := s.client.awsRetryer(config)
	s.s3 = s.session.S3(func(o *s3.Options) {
		o.Retryer = retryer
		o.UsePathStyle = config.flag("use_path_style") || config.flag("force_path_style")
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenSupported
		if config.flag("skip_s3_checksum") || s.config.flag("disable_aws_client_checksums") {
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	})
	if name := config.text("dynamodb_table"); name != "" {
		s.table = &lockTable{name: name, db: s.session.DynamoDB(func(o *dynamodb.Options) { o.Retryer = retryer })}
	}
}

func (c *Client) awsRetryer(config settings) aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.MaxBackoff = requestAttempts, c.longestPause()
		o.Backoff = retry.NewExponentialJitterBackoff(o.MaxBackoff)
		if retries, ok := config.count("max_retries"); ok {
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

// unless returns err, unless it has the code: that is how AWS says that something is not set, or is done already.
func unless(err error, code string) error {
	if errorCode(err) == code {
		return nil
	}
	return err
}

func (s *s3State) read(ctx context.Context) ([]byte, error) {
	state, etag, err := s.get(ctx, s.key)
	s.seen = etag
	if s.table == nil || err != nil && !errors.Is(err, ErrNoState) {
		return state, err
	}
	// The table remembers the last state that was written, so it tells a lost or stale object from none.
	expected, digestErr := s.table.digest(ctx, s.lockID())
	switch {
	case digestErr != nil: // The engines, too, read without it.
		s.client.log.Debug(fmt.Sprintf("Not checking the digest of %s: %v", s, digestErr))
	case !isDigest.MatchString(expected): // The engines ignore one that was mended by hand, and badly.
	case state == nil || !strings.EqualFold(expected, digest(state)):
		return nil, fmt.Errorf("%w: it does not match its digest in the table %s", errIncomplete, s.table.name)
	}
	return state, err
}

var isDigest = regexp.MustCompile(`^[0-9a-fA-F]{32}$`)

func digest(state []byte) string {
	sum := md5.Sum(state)
	return hex.EncodeToString(sum[:])
}

// get goes by the error's code and not by its status: a missing bucket, or a proxy, also answers 404. etag is as seen is.
func (s *s3State) get(ctx context.Context, key string) (content []byte, etag *string, _ error) {
	out, err := s.s3.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &s.bucket, Key: &key,
		SSECustomerAlgorithm: s.customerKey.algorithm, SSECustomerKey: s.customerKey.key, SSECustomerKeyMD5: s.customerKey.md5,
	})
	switch {
	case err == nil:
		content, err = readBody(out.Body)
		return content, out.ETag, err
	case errorCode(err) == "NoSuchKey":
		return nil, new(""), ErrNoState
	case errorCode(err) == "NoSuchBucket":
		// Some servers say this of a missing key. The engines tell the two apart by listing the workspaces.
		listing := &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: aws.String(s3Workspaces(s.config) + "/"), MaxKeys: aws.Int32(1)}
		if _, err := s.s3.ListObjectsV2(ctx, listing); err == nil {
			return nil, new(""), ErrNoState
		}
		return nil, nil, errNeedsBootstrap()
	}
	return nil, nil, err
}
