// Package cloud finds the credentials and connections with which each unit reaches a cloud, from that unit's environment.
package cloud

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"furrow/internal/sys/memo"
	"furrow/internal/sys/proc"
)

const defaultSessionSeconds = 3600

// Role is an IAM role to assume. The zero value is no role.
type Role struct {
	ARN, SessionName, WebIdentityToken string
	Duration                           int64 // Seconds.
}

// Broker serves all units of one run, and is safe for concurrent use. It never changes an
// environment that it is given.
type Broker struct {
	authCommand string
	flagRole    Role
	stderr      io.Writer

	sessions AWSSessions
	answers  memo.Map[string, *cachedAuth] // By directory.
}

// NewBroker returns a Broker. Each field that flagRole sets beats that of a unit's role.
// What authCommand writes to its standard error goes to stderr.
func NewBroker(authCommand string, flagRole Role, stderr io.Writer) *Broker {
	return &Broker{authCommand: authCommand, flagRole: flagRole, stderr: stderr}
}

// Assume returns env with the credentials of role, or env itself if there is no role. Units with
// the same role and environment share a session. Give it an env that has not been through Assume.
func (b *Broker) Assume(ctx context.Context, env proc.Env, role Role) (proc.Env, error) {
	return b.assume(ctx, env, b.withFlags(role))
}

func (b *Broker) withFlags(role Role) Role {
	return Role{
		ARN:              cmp.Or(b.flagRole.ARN, role.ARN),
		SessionName:      cmp.Or(b.flagRole.SessionName, role.SessionName),
		WebIdentityToken: cmp.Or(b.flagRole.WebIdentityToken, role.WebIdentityToken),
		Duration:         cmp.Or(b.flagRole.Duration, role.Duration),
	}
}

func (b *Broker) assume(ctx context.Context, env proc.Env, role Role) (proc.Env, error) {
	if role.ARN == "" {
		return env, nil
	}
	session, err := b.open(ctx, env, role)
	if err != nil {
		return nil, err
	}
	keys, err := session.Retrieve(ctx)
	if err != nil {
		return nil, fmt.Errorf("assuming the role %s: %w", role.ARN, err)
	}
	return WithAWSKeys(env, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken), nil
}

func (b *Broker) open(ctx context.Context, env proc.Env, role Role) (*AWSSession, error) {
	if role.ARN == "" {
		return b.sessions.Open(ctx, env, AWSSource{})
	}
	session, err := b.sessions.Open(ctx, env, AWSSource{Roles: []AWSRole{{
		ARN: role.ARN, SessionName: role.SessionName, WebIdentityToken: role.WebIdentityToken,
		Duration: time.Duration(cmp.Or(role.Duration, defaultSessionSeconds)) * time.Second,
	}}})
	if err != nil {
		return nil, fmt.Errorf("assuming the role %s: %w", role.ARN, err)
	}
	return session, nil
}

// Identity returns one field of the AWS identity that env has after assuming role, to which
// the flags are not applied: "account", "arn", "user_id" or "alias".
func (b *Broker) Identity(ctx context.Context, env proc.Env, role Role, field string) (string, error) {
	session, err := b.open(ctx, env, role)
	if err != nil {
		return "", err
	}
	if field == "alias" {
		return session.AccountAlias(ctx)
	}
	caller, err := session.Caller(ctx)
	if err != nil {
		return "", err
	}
	switch field {
	case "account":
		return caller.Account, nil
	case "arn":
		return caller.ARN, nil
	case "user_id":
		return caller.UserID, nil
	}
	return "", fmt.Errorf("an AWS identity has no field %q", field)
}
