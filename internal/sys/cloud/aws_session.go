package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"furrow/internal/sys/memo"
	"furrow/internal/sys/proc"
)

// errCredentials wraps every failure to find credentials or to assume a role.
var errCredentials = errors.New("getting AWS credentials")

// minLifetime is the time that credentials which cannot be renewed must have left to be handed out.
const minLifetime = 10 * time.Minute

// AWSSessions keeps one AWSSession for each environment and AWSSource. The zero value is ready for concurrent use.
type AWSSessions struct {
	sessions   memo.Map[proc.CallKey, *AWSSession]
	transports Transports
}

// Open returns a session whose credentials have been found. A failure is not remembered.
func (s *AWSSessions) Open(ctx context.Context, env proc.Env, source AWSSource) (*AWSSession, error) {
	key, err := resolveTask.Key(env, source)
	if err != nil {
		return nil, err
	}
	session, _ := s.sessions.Do(key, func() (*AWSSession, error) {
		return &AWSSession{env: env.With(nil), source: source, transports: &s.transports}, nil
	})
	if _, err := session.Retrieve(ctx); err != nil {
		return nil, err
	}
	return session, nil
}

// AWSSession is one identity. It is an aws.CredentialsProvider, safe for concurrent use.
type AWSSession struct {
	env        proc.Env
	source     AWSSource
	transports *Transports

	// Set by the first Retrieve that succeeds, and constant afterwards.
	settings resolved
	client   *http.Client

	mu          sync.Mutex
	credentials aws.Credentials
	renewAt     time.Time

	caller memo.Map[struct{}, Caller]
	alias  memo.Map[struct{}, string]
}

// Retrieve returns credentials that have at least half of their life left: an engine gets them in
// its environment and cannot renew them. If they cannot be renewed, as when a CI job's token lasted
// only minutes, they serve until minLifetime before their end.
func (s *AWSSession) Retrieve(ctx context.Context) (aws.Credentials, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil && (!s.credentials.CanExpire || time.Now().Before(s.renewAt)) {
		return s.credentials, nil
	}
	found, err := resolveTask.Call(ctx, s.env, s.source)
	if err != nil && ctx.Err() == nil && time.Until(s.credentials.Expires) > minLifetime {
		s.renewAt = time.Now().Round(0).Add(time.Minute)
		return s.credentials, nil
	} else if err != nil {
		return aws.Credentials{}, fmt.Errorf("%w: %w", errCredentials, err)
	}
	if s.client == nil {
		transport, err := s.transports.Transport(s.env, TLS{Authorities: found.Authorities, Insecure: s.source.Insecure})
		if err != nil {
			return aws.Credentials{}, err
		}
		s.settings = found
		s.client = &http.Client{Transport: transport, CheckRedirect: followTemporary}
	}
	s.credentials = found.Credentials
	// By the wall clock, as the monotonic one stands still while a laptop sleeps.
	s.renewAt = time.Now().Round(0).Add(time.Until(found.Credentials.Expires) / 2)
	return s.credentials, nil
}

// followTemporary redirects as the SDK's own client does: only where the method stays, and without the session's token
// if the host changes.
func followTemporary(next *http.Request, earlier []*http.Request) error {
	if status := next.Response.StatusCode; status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect || len(earlier) >= 10 {
		return http.ErrUseLastResponse
	}
	if next.URL.Host != earlier[0].URL.Host {
		next.Header.Del("X-Amz-Security-Token")
	}
	return nil
}

// AWSService is an AWS service, by its SDK identifier.
type AWSService string

// The services that furrow calls.
const (
	S3       AWSService = "S3"
	DynamoDB AWSService = "DynamoDB"
	STS      AWSService = "STS"
	IAM      AWSService = "IAM"
)

// AWSSource holds the choices that no environment variable can express. They beat the environment.
type AWSSource struct {
	Profile                       string
	ConfigFiles, CredentialsFiles []string
	Endpoints                     map[AWSService]string
	Insecure                      bool
	EnvKeys                       bool      // The environment's keys beat those of Profile, which still gives its settings.
	Roles                         []AWSRole // Assumed in turn.
}

// AWSRole is a role to assume: with WebIdentityToken if there is one, else with the credentials at hand.
type AWSRole struct {
	ARN, SessionName                   string
	Duration                           time.Duration
	WebIdentityToken                   string // The token, or a file that holds it.
	ExternalID, SourceIdentity, Policy string
	PolicyARNs, TransitiveTagKeys      []string
	Tags                               map[string]string
}

// WithAWSKeys returns env with these keys in place of its own. No earlier session token survives.
func WithAWSKeys(env proc.Env, id, secret, token string) proc.Env {
	env = env.With(map[string]string{"AWS_ACCESS_KEY_ID": id, "AWS_SECRET_ACCESS_KEY": secret})
	for _, name := range []string{"AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"} {
		delete(env, name)
		if token != "" {
			env[name] = token
		}
	}
	return env
}

// Region is the region of the session's clients.
func (s *AWSSession) Region() string { return s.settings.Region }

// Endpoint is the address that was chosen for a service, or "" for AWS's own.
func (s *AWSSession) Endpoint(service AWSService) string { return s.settings.Endpoints[service] }

// S3 returns a client with the session's credentials, region and endpoint. Like the others it is built from options,
// as NewFromConfig reads the process's environment.
func (s *AWSSession) S3(adjust ...func(*s3.Options)) *s3.Client {
	return s3.New(s3.Options{
		Region: s.Region(), Credentials: s, HTTPClient: s.client, BaseEndpoint: s.settings.endpoint(S3),
		EndpointOptions: s3.EndpointResolverOptions{UseFIPSEndpoint: s.settings.FIPS, UseDualStackEndpoint: s.settings.DualStack},
	}, adjust...)
}

// DynamoDB returns a client with the session's credentials, region and endpoint.
func (s *AWSSession) DynamoDB(adjust ...func(*dynamodb.Options)) *dynamodb.Client {
	return dynamodb.New(dynamodb.Options{
		Region: s.Region(), Credentials: s, HTTPClient: s.client, BaseEndpoint: s.settings.endpoint(DynamoDB),
		EndpointOptions: dynamodb.EndpointResolverOptions{UseFIPSEndpoint: s.settings.FIPS, UseDualStackEndpoint: s.settings.DualStack},
	}, adjust...)
}

// Caller is who AWS takes a session for.
type Caller struct{ Account, ARN, UserID string }

// Caller asks STS, and keeps its first answer.
func (s *AWSSession) Caller(ctx context.Context) (Caller, error) {
	return s.caller.Try(struct{}{}, func() (Caller, error) {
		out, err := sts.New(sts.Options{
			Region: s.Region(), Credentials: s, HTTPClient: s.client, BaseEndpoint: s.settings.endpoint(STS), RetryMaxAttempts: identityAttempts,
			EndpointOptions: sts.EndpointResolverOptions{UseFIPSEndpoint: s.settings.FIPS, UseDualStackEndpoint: s.settings.DualStack},
		}).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
		if err != nil {
			return Caller{}, err
		}
		return Caller{Account: aws.ToString(out.Account), ARN: aws.ToString(out.Arn), UserID: aws.ToString(out.UserId)}, nil
	})
}

// AccountAlias asks IAM for the account's one alias, which is "" if it has none, and keeps its first answer.
func (s *AWSSession) AccountAlias(ctx context.Context) (string, error) {
	return s.alias.Try(struct{}{}, func() (string, error) {
		out, err := iam.New(iam.Options{
			Region: s.Region(), Credentials: s, HTTPClient: s.client, BaseEndpoint: s.settings.endpoint(IAM), RetryMaxAttempts: identityAttempts,
			EndpointOptions: iam.EndpointResolverOptions{UseFIPSEndpoint: s.settings.FIPS, UseDualStackEndpoint: s.settings.DualStack},
		}).ListAccountAliases(ctx, &iam.ListAccountAliasesInput{})
		if err != nil || len(out.AccountAliases) == 0 {
			return "", err
		}
		return out.AccountAliases[0], nil
	})
}
