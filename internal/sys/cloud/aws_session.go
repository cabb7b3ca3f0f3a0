package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"furrow/internal/sys/memo"
	"furrow/internal/sys/proc"
)

// errCredentials wraps every failure to find credentials or to assume a role.
var errCredentials = errors.New("getting AWS credentials")

// leastLife is the time that credentials which cannot be renewed must have left to be handed out.
const leastLife = 10 * time.Minute

// AWSSessions keeps one Session for each environment and Source. The zero value is ready for concurrent use.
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
// only minutes, they serve until leastLife before their end.
func (s *AWSSession) Retrieve(ctx context.Context) (aws.Credentials, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil && (!s.credentials.CanExpire || time.Now().Before(s.renewAt)) {
		return s.credentials, nil
	}
	found, err := resolveTask.Call(ctx, s.env, s.source)
	if err != nil && ctx.Err() == nil && time.Until(s.credentials.Expires) > leastLife {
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
		s.client = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	}
	s.credentials = found.Credentials
	// By the wall clock, as the monotonic one stands still while a laptop sleeps.
	s.renewAt = time.Now().Round(0).Add(time.Until(found.Credentials.Expires) / 2)
	return s.credentials, nil
}
