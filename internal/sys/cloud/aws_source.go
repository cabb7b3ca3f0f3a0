package cloud

import (
	"time"

	"furrow/internal/sys/proc"
)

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
