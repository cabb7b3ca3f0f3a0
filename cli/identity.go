package cli

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"furrow/config"
	"furrow/internal/sys/cloud"
)

// awsIdentity answers the get_aws_ functions. They often name the state's bucket, so the answer
// must be the one that Terragrunt gives: 1.0 ignores the role when the environment has keys.
type awsIdentity struct {
	broker *cloud.Broker
	legacy bool
	log    *slog.Logger
	warned sync.Once
}

func (a *awsIdentity) field(ctx context.Context, env map[string]string, role config.Role, field string) (string, error) {
	if a.legacy || role.ARN == "" || env["AWS_ACCESS_KEY_ID"] == "" || env["AWS_SECRET_ACCESS_KEY"] == "" {
		return a.broker.Identity(ctx, env, cloud.Role(role), field)
	}
	answer, err := a.broker.Identity(ctx, env, cloud.Role{}, field)
	if err == nil && field == "account" && !strings.Contains(role.ARN, ":"+answer+":") {
		a.warned.Do(func() {
			a.log.Warn(fmt.Sprintf("get_aws_account_id() is %s, the account of the keys in the environment and not of the role %s, "+
				"as in Terragrunt 1.0. For the role's account, as in 0.67, pass --compat 0.67.", answer, role.ARN))
		})
	}
	return answer, err
}
