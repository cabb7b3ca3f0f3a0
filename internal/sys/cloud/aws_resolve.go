package cloud

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// The SDK finds credentials and settings in the environment of its process, so resolve runs in a child that has the unit's.
const resolveTask proc.Isolated[AWSSource, resolved] = "aws"

func init() { resolveTask.Serve(resolve) }

const (
	fallbackRegion   = "us-east-1"
	identityAttempts = 5 // For requests to STS and IAM.
)

// resolved is what the SDK made of an environment and its shared files.
type resolved struct {
	Credentials aws.Credentials
	Region      string
	Endpoints   map[AWSService]string
	FIPS        aws.FIPSEndpointState
	DualStack   aws.DualStackEndpointState
	Authorities string
}

func resolve(ctx context.Context, source AWSSource) (resolved, error) {
	options := source.loadOptions()
	if source.EnvKeys {
		env, err := config.NewEnvConfig()
		if err != nil {
			return resolved{}, err
		}
		options = append(options, config.WithCredentialsProvider(credentials.StaticCredentialsProvider{Value: env.Credentials}))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return resolved{}, err
	}
	result, err := describe(ctx, cfg, source)
	if err != nil {
		return resolved{}, err
	}
	provider := cfg.Credentials
	client := sts.NewFromConfig(cfg, func(o *sts.Options) { o.BaseEndpoint = result.endpoint(STS) })
	for _, role := range source.Roles {
		provider = role.provider(sts.New(client.Options(), withCredentials(provider)))
	}
	result.Credentials, err = provider.Retrieve(ctx)
	return result, err
}

func withCredentials(provider aws.CredentialsProvider) func(*sts.Options) {
	return func(o *sts.Options) { o.Credentials = aws.NewCredentialsCache(provider) }
}

func (s AWSSource) loadOptions() []func(*config.LoadOptions) error {
	options := []func(*config.LoadOptions) error{
		config.WithDefaultRegion(fallbackRegion),
		config.WithRetryMaxAttempts(identityAttempts),
		config.WithSharedConfigProfile(s.Profile),
		config.WithSharedConfigFiles(s.ConfigFiles),
		config.WithSharedCredentialsFiles(s.CredentialsFiles),
	}
	if s.Insecure {
		options = append(options, config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.TLSClientConfig = &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS12}
		})))
	}
	return options
}

// describe reads the settings that clients in the parent process need. The environment beats the shared files.
func describe(ctx context.Context, cfg aws.Config, source AWSSource) (resolved, error) {
	var (
		env    config.EnvConfig
		shared config.SharedConfig
	)
	for _, from := range cfg.ConfigSources {
		switch from := from.(type) {
		case config.EnvConfig:
			env = from
		case config.SharedConfig:
			shared = from
		}
	}
	result := resolved{
		Region:    cfg.Region,
		Endpoints: map[AWSService]string{},
		FIPS:      cmp.Or(env.UseFIPSEndpoint, shared.UseFIPSEndpoint),
		DualStack: cmp.Or(env.UseDualStackEndpoint, shared.UseDualStackEndpoint),
	}
	ignore := aws.ToBool(cmp.Or(env.IgnoreConfiguredEndpoints, shared.IgnoreConfiguredEndpoints))
	for _, service := range []AWSService{S3, DynamoDB, STS, IAM} {
		result.Endpoints[service] = source.Endpoints[service]
		if !ignore {
			fromEnv, _, _ := env.GetServiceBaseEndpoint(ctx, string(service))
			fromFile, _, _ := shared.GetServiceBaseEndpoint(ctx, string(service))
			result.Endpoints[service] = cmp.Or(source.Endpoints[service], fromEnv, env.BaseEndpoint, fromFile, shared.BaseEndpoint)
		}
	}
	if bundle := cmp.Or(env.CustomCABundle, shared.CustomCABundle); bundle != "" {
		pem, err := os.ReadFile(bundle)
		if err != nil {
			return resolved{}, err
		}
		result.Authorities = string(pem)
	}
	return result, nil
}

func (r resolved) endpoint(service AWSService) *string { return optional(r.Endpoints[service]) }

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (r AWSRole) provider(client *sts.Client) aws.CredentialsProvider {
	// Trust policies may test the session's name, so it keeps the form that Terragrunt gives it.
	name := cmp.Or(r.SessionName, fmt.Sprintf("terragrunt-%d", time.Now().UnixNano()))
	var policies []types.PolicyDescriptorType
	for _, arn := range r.PolicyARNs {
		policies = append(policies, types.PolicyDescriptorType{Arn: &arn})
	}
	if r.WebIdentityToken != "" {
		return stscreds.NewWebIdentityRoleProvider(client, r.ARN, tokenOrFile(r.WebIdentityToken), func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName, o.Duration, o.Policy, o.PolicyARNs = name, r.Duration, optional(r.Policy), policies
		})
	}
	return stscreds.NewAssumeRoleProvider(client, r.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration, o.Policy, o.PolicyARNs = name, r.Duration, optional(r.Policy), policies
		o.ExternalID, o.SourceIdentity, o.TransitiveTagKeys = optional(r.ExternalID), optional(r.SourceIdentity), r.TransitiveTagKeys
		for key, value := range r.Tags {
			o.Tags = append(o.Tags, types.Tag{Key: &key, Value: &value})
		}
	})
}

// tokenOrFile is a web identity token, or the path of a file that holds one.
type tokenOrFile string

func (t tokenOrFile) GetIdentityToken() ([]byte, error) {
	if _, err := os.Stat(string(t)); err != nil {
		return []byte(t), nil //nolint:nilerr // Not a path, so it is the token.
	}
	token, err := os.ReadFile(string(t))
	return bytes.TrimSpace(files.Decode(token)), err
}
