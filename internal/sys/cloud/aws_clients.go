package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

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
