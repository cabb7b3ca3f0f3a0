package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/google/shlex"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// authLifetime is long enough for the several requests that one unit makes as it starts, and short
// enough that a unit found an hour before its turn gets fresh credentials.
const authLifetime = time.Minute

// authOutput is what --auth-provider-cmd prints.
type authOutput struct {
	Envs map[string]string `json:"envs"`
	Keys *struct {
		ID     string `json:"ACCESS_KEY_ID"`
		Secret string `json:"SECRET_ACCESS_KEY"`
		Token  string `json:"SESSION_TOKEN"`
	} `json:"awsCredentials"`
	Role *struct {
		ARN              string `json:"roleARN"`
		SessionName      string `json:"roleSessionName"`
		WebIdentityToken string `json:"webIdentityToken"`
		Duration         int64  `json:"duration"`
	} `json:"awsRole"`
}

// cachedAuth is the last answer in one directory. It holds for env, until the time given.
type cachedAuth struct {
	mu     sync.Mutex
	answer authOutput
	env    proc.Env
	until  time.Time
}

// Provided returns env with what --auth-provider-cmd, run in dir, provides. Without that flag it returns env.
func (b *Broker) Provided(ctx context.Context, dir string, env proc.Env) (proc.Env, error) {
	if b.authCommand == "" {
		return env, nil
	}
	given, err := b.authFor(ctx, dir, env)
	if err != nil {
		return nil, fmt.Errorf("--auth-provider-cmd in %s: %w", dir, err)
	}
	env = env.With(given.Envs)
	switch {
	case given.Keys != nil:
		return WithAWSKeys(env, given.Keys.ID, given.Keys.Secret, given.Keys.Token), nil
	case given.Role != nil:
		return b.assume(ctx, env, Role(*given.Role))
	}
	return env, nil
}

func (b *Broker) authFor(ctx context.Context, dir string, env proc.Env) (authOutput, error) {
	recent, _ := b.answers.Do(dir, func() (*cachedAuth, error) { return &cachedAuth{}, nil })
	recent.mu.Lock()
	defer recent.mu.Unlock()
	if time.Now().Before(recent.until) && maps.Equal(env, recent.env) {
		return recent.answer, nil
	}
	given, err := b.ask(ctx, dir, env)
	if err == nil {
		recent.answer, recent.env, recent.until = given, env, time.Now().Round(0).Add(authLifetime)
	}
	return given, err
}

func (b *Broker) ask(ctx context.Context, dir string, env proc.Env) (authOutput, error) {
	line := b.authCommand
	if runtime.GOOS == "windows" {
		line = strings.ReplaceAll(line, `\`, `\\`) // On Windows a backslash separates the parts of a path.
	}
	words, err := shlex.Split(line)
	if err != nil || len(words) == 0 {
		return authOutput{}, errors.New("the command is empty or has an unclosed quote")
	}
	var stdout bytes.Buffer
	err = proc.Run(ctx, proc.Command{Path: words[0], Args: words[1:], Dir: dir, Env: env, Stdout: &stdout, Stderr: b.stderr})
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		exit.Stdout = "" // It may hold a secret.
	}
	if err != nil {
		return authOutput{}, err
	}
	return parseAuth(stdout.Bytes())
}

// parseAuth never quotes the output in an error.
func parseAuth(output []byte) (authOutput, error) {
	var given authOutput
	err := json.Unmarshal(files.Decode(output), &given)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return authOutput{}, fmt.Errorf("%s must hold values of type %s", wrong.Field, wrong.Type.Kind())
	}
	switch {
	case err != nil:
		return authOutput{}, errors.New(`the command must print one JSON object, with any of "envs", "awsCredentials" and "awsRole"; send other text to standard error`)
	case given.Keys != nil && (given.Keys.ID == "" || given.Keys.Secret == ""):
		return authOutput{}, errors.New("awsCredentials needs both ACCESS_KEY_ID and SECRET_ACCESS_KEY")
	case given.Keys == nil && given.Role != nil && given.Role.ARN == "":
		return authOutput{}, errors.New("awsRole needs roleARN")
	}
	for name, value := range given.Envs {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return authOutput{}, errors.New(`envs holds an empty name, a name with "=", or a NUL character`)
		}
	}
	return given, nil
}
