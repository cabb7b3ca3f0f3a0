package awsenv

import (
	"time"

	"furrow/internal/proc"
)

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
