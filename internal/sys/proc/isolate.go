package proc

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
)

// This file runs a function in a copy of this program that has another environment.
//
// The cloud SDKs and sops find credentials in the environment of the process, and offer no way to hand
// them another. Units run side by side with different environments, so that search happens in a child.

// Isolated names a function from In to Out. Both travel as JSON through pipes, so they may hold secrets.
type Isolated[In, Out any] string

type reply[Out any] struct {
	Value Out
	Error string
}

func (t Isolated[In, Out]) argument() string { return "--furrow-isolated=" + string(t) }

// Serve does the work and exits if this process was started by Call, and otherwise returns at once.
// It belongs in an init function: every program that can call the task, tests too, can then serve it.
func (t Isolated[In, Out]) Serve(work func(context.Context, In) (Out, error)) {
	if len(os.Args) != 2 || os.Args[1] != t.argument() {
		return
	}
	replies := json.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr // What a library prints must not enter the reply.

	var (
		in  In
		out reply[Out]
	)
	err := json.NewDecoder(os.Stdin).Decode(&in)
	if err == nil {
		out.Value, err = work(context.Background(), in)
	}
	if err != nil {
		out.Error = err.Error()
	}
	if replies.Encode(out) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// Call runs the task with env, less what describes one command, as its whole environment.
func (t Isolated[In, Out]) Call(ctx context.Context, env Env, in In) (Out, error) {
	var out reply[Out]
	self, err := os.Executable()
	if err != nil {
		return out.Value, err
	}
	request, err := json.Marshal(in)
	if err != nil {
		return out.Value, err
	}
	var stdout, stderr bytes.Buffer
	err = Run(ctx, Command{
		Path: self, Args: []string{t.argument()}, Env: ambient(env),
		Stdin: bytes.NewReader(request), Stdout: &stdout, Stderr: &stderr,
	})
	switch {
	case ctx.Err() != nil:
		return out.Value, ctx.Err()
	case err != nil: // Not wrapped: an ExitError keeps the reply, and would lend furrow its exit code.
		return out.Value, fmt.Errorf("the %s process failed with status %d: %s", t, ExitCode(err), bytes.TrimSpace(stderr.Bytes()))
	case json.Unmarshal(stdout.Bytes(), &out) != nil:
		return out.Value, fmt.Errorf("the %s process gave no answer", t)
	case out.Error != "": // A credential program says why on standard error.
		return out.Value, errors.New(strings.TrimSpace(out.Error + "\n" + stderr.String()))
	}
	return out.Value, nil
}

// CallKey is equal for two calls exactly when the child would be given the same.
type CallKey [sha256.Size]byte

// Key identifies a call, for keeping its answer. The whole environment counts, as a credential
// program may read any of it.
func (t Isolated[In, Out]) Key(env Env, in In) (CallKey, error) {
	call, err := json.Marshal(struct {
		Env Env
		In  In
	}{ambient(env), in})
	return sha256.Sum256(call), err
}

// ambient drops the variables that furrow sets anew for each command.
func ambient(env Env) Env {
	kept := Env{}
	maps.Copy(kept, env)
	maps.DeleteFunc(kept, func(name, _ string) bool {
		return strings.HasPrefix(name, "TF_VAR_") || strings.HasPrefix(name, "TG_CTX_") || name == "TRACEPARENT"
	})
	return kept
}
