// Command dev does the jobs of furrow's developers. Run it from a checkout, as "go run ./internal/dev".
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

const usage = `usage: go run ./internal/dev COMMAND

  demo [BINARY]               apply an example stack and show what furrow rendered
  test [go test arguments]    install the test programs and run the tests
  race                        run a stack of many units under the race detector; needs a C compiler
  lint                        run go vet and golangci-lint
  bench [flags]               time furrow, Terragrunt and the bare engine side by side; -h lists the flags
  env                         install the test programs and print their environment for a POSIX shell
  release VERSION [OS/ARCH]   build archives and checksums into dist/`

func main() {
	ctx, stop := proc.NotifyContext(context.Background())
	err := run(ctx, os.Args[1:], proc.ParseEnv(os.Environ()))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, env proc.Env) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	c, err := openCheckout(env)
	if err != nil {
		return err
	}
	switch command, args := args[0], args[1:]; {
	case command == "demo" && len(args) <= 1:
		return c.demo(ctx, strings.Join(args, ""))
	case command == "test":
		return c.test(ctx, args)
	case command == "race" && len(args) == 0:
		return c.race(ctx)
	case command == "lint" && len(args) == 0:
		return c.lint(ctx)
	case command == "bench":
		return c.bench(ctx, args)
	case command == "env" && len(args) == 0:
		return c.printEnv(ctx)
	case command == "release" && len(args) > 0:
		return c.release(ctx, args[0], args[1:])
	}
	return errors.New(usage)
}

// A checkout is the repository, with the environment in which every command compiles it.
type checkout struct {
	dir            string
	env            proc.Env
	tools          toolchain
	stdout, stderr io.Writer
}

func openCheckout(env proc.Env) (checkout, error) {
	dir, err := os.Getwd()
	if err != nil {
		return checkout{}, err
	}
	for !files.Exists(filepath.Join(dir, "internal", "dev")) {
		if dir == filepath.Dir(dir) {
			return checkout{}, errors.New("run this command inside a checkout of furrow")
		}
		dir = filepath.Dir(dir)
	}
	tools, err := newToolchain(env, os.Stderr)
	// One set of flags, so that the libraries are compiled once for all commands.
	env = env.With(proc.Env{"CGO_ENABLED": "0", "GOFLAGS": strings.TrimSpace(env["GOFLAGS"] + " -trimpath")})
	return checkout{dir: dir, env: env, tools: tools, stdout: os.Stdout, stderr: os.Stderr}, err
}

// run shows a program's output, with the checkout as its folder.
func (c checkout) run(ctx context.Context, program string, args ...string) error {
	return proc.Run(ctx, proc.Command{Path: program, Args: args, Dir: c.dir, Env: c.env, Stdout: c.stdout, Stderr: c.stderr, Terminal: true})
}

func executable(name, goos string) string {
	if goos == "windows" {
		return name + ".exe"
	}
	return name
}
