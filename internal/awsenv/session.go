// Package awsenv turns an environment into AWS clients. It never reads the process's own environment.
package awsenv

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

	"furrow/internal/httpenv"
	"furrow/internal/isolate"
	"furrow/internal/memo"
	"furrow/internal/proc"
)

// ErrCredentials wraps every failure to find credentials or to assume a role.
var ErrCredentials = errors.New("getting AWS credentials")

// lastUse is the least life with which credentials that cannot be renewed are handed out.
const lastUse = 10 * time.Minute

// Service is an AWS service, by its SDK identifier.
type Service string

// The services that furrow calls.
const (
	S3       Service = "S3"
	DynamoDB Service = "DynamoDB"
	STS      Service = "STS"
	IAM      Service = "IAM"
)

// Source holds the choices that no environment variable can express. They beat the environment.
type Source struct {
	Profile                       string
	ConfigFiles, CredentialsFiles []string
	Endpoints                     map[Service]string
	Insecure                      bool
	Roles                         []Role // Assumed in turn.
}

// Role is a role to assume: with WebIdentityToken if there is one, else with the credentials at hand.
type Role struct {
	ARN, SessionName                   string
	Duration                           time.Duration
	WebIdentityToken                   string // The token, or a file that holds it.
	ExternalID, SourceIdentity, Policy string
	PolicyARNs, TransitiveTagKeys      []string
	Tags                               map[string]string
}

// Sessions keeps one Session for each environment and Source. The zero value is ready for concurrent use.
type Sessions struct {
	sessions   memo.Map[isolate.Key, *Session]
	transports httpenv.Pool
}

// Open returns a session whose credentials have been found. A failure is not remembered.
func (s *Sessions) Open(ctx context.Context, env proc.Env, source Source) (*Session, error) {
	key, err := resolveTask.Key(env, source)
	if err != nil {
		return nil, err
	}
	session, _ := s.sessions.Do(key, func() (*Session, error) {
		return &Session{env: env.With(nil), source: source, transports: &s.transports}, nil
	})
	if _, err := session.Retrieve(ctx); err != nil {
		return nil, err
	}
	return session, nil
}

// Session is one identity. It is an aws.CredentialsProvider, safe for concurrent use.
type Session struct {
	env        proc.Env
	source     Source
	transports *httpenv.Pool

	// Set by the first Retrieve that succeeds, and constant afterwards.
	settings resolved
	client   *http.Client

	mu          sync.Mutex
	credentials aws.Credentials
	renewAt     time.Time

	callerMu sync.Mutex
	caller   *Caller
}

// Retrieve returns credentials that have at least half of their life left: an engine gets them in
// its environment and cannot renew them. If they cannot be renewed, as when a CI job's token lasted
// only minutes, they serve until lastUse before their end.
func (s *Session) Retrieve(ctx context.Context) (aws.Credentials, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil && (!s.credentials.CanExpire || time.Now().Before(s.renewAt)) {
		return s.credentials, nil
	}
	found, err := resolveTask.Call(ctx, s.env, s.source)
	if err != nil && ctx.Err() == nil && time.Until(s.credentials.Expires) > lastUse {
		s.renewAt = time.Now().Round(0).Add(time.Minute)
		return s.credentials, nil
	} else if err != nil {
		return aws.Credentials{}, fmt.Errorf("%w: %w", ErrCredentials, err)
	}
	if s.client == nil {
		transport, err := s.transports.Transport(s.env, httpenv.TLS{Authorities: found.Authorities, Insecure: s.source.Insecure})
		if err != nil {
			return aws.Credentials{}, err
		}
		s.settings = found
		s.client = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	}
	s.credentials = found.Credentials
	// By the wall clock, as the monotonic one stands still while a laptop sleeps.
	s.renewAt = time.Now().Round(0).Add(time.Until(found.Credentials.Expires) / 2)
	return s.credentials, nil
}

// Region is the region of the session's clients.
func (s *Session) Region() string { return s.settings.Region }

// Endpoint is the address that was chosen for a service, or "" for AWS's own.
func (s *Session) Endpoint(service Service) string { return s.settings.Endpoints[service] }

// S3 returns a client. Like the others it is built from options, as NewFromConfig reads the process's environment.
func (s *Session) S3(adjust ...func(*s3.Options)) *s3.Client {
	return s3.New(s3.Options{
		Region: s.Region(), Credentials: s, HTTPClient: s.client, BaseEndpoint: s.settings.endpoint(S3),
		EndpointOptions: s3.EndpointResolverOptions{UseFIPSEndpoint: s.settings.FIPS, UseDualStackEndpoint: s.settings.DualStack},
	}, adjust...)
}

// DynamoDB returns a client.
func (s *Session) DynamoDB(adjust ...func(*dynamodb.Options)) *dynamodb.Client {
	return dynamodb.New(dynamodb.Options{
		Region: s.Region(), Credentials: s, HTTPClient: s.client, BaseEndpoint: s.settings.endpoint(DynamoDB),
		EndpointOptions: dynamodb.EndpointResolverOptions{UseFIPSEndpoint: s.settings.FIPS, UseDualStackEndpoint: s.settings.DualStack},
	}, adjust...)
}

// Caller is who AWS takes a session for.
type Caller struct{ Account, ARN, UserID string }

// Caller asks STS, once.
func (s *Session) Caller(ctx context.Context) (Caller, error) {
	s.callerMu.Lock()
	defer s.callerMu.Unlock()
	if s.caller == nil {
		out, err := sts.New(sts.Options{
			Region: s.Region(), Credentials: s, HTTPClient: s.client, BaseEndpoint: s.settings.endpoint(STS), RetryMaxAttempts: stsAttempts,
			EndpointOptions: sts.EndpointResolverOptions{UseFIPSEndpoint: s.settings.FIPS, UseDualStackEndpoint: s.settings.DualStack},
		}).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
		if err != nil {
			return Caller{}, err
		}
		s.caller = &Caller{Account: aws.ToString(out.Account), ARN: aws.ToString(out.Arn), UserID: aws.ToString(out.UserId)}
	}
	return *s.caller, nil
}

// AccountAlias returns the account's alias, or "" if it has none. An account has at most one.
func (s *Session) AccountAlias(ctx context.Context) (string, error) {
	out, err := iam.New(iam.Options{
		Region: s.Region(), Credentials: s, HTTPClient: s.client, BaseEndpoint: s.settings.endpoint(IAM), RetryMaxAttempts: stsAttempts,
		EndpointOptions: iam.EndpointResolverOptions{UseFIPSEndpoint: s.settings.FIPS, UseDualStackEndpoint: s.settings.DualStack},
	}).ListAccountAliases(ctx, &iam.ListAccountAliasesInput{})
	if err != nil || len(out.AccountAliases) == 0 {
		return "", err
	}
	return out.AccountAliases[0], nil
}

// WithKeys returns env with these keys in place of its own. No earlier session token survives.
func WithKeys(env proc.Env, id, secret, token string) proc.Env {
	env = env.With(map[string]string{"AWS_ACCESS_KEY_ID": id, "AWS_SECRET_ACCESS_KEY": secret})
	for _, name := range []string{"AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"} {
		delete(env, name)
		if token != "" {
			env[name] = token
		}
	}
	return env
}
