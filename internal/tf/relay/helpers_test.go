//go:build unix

package relay

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state"
)

// hostArgument has the test binary make one relayed call, as furrow would.
const hostArgument = "--host"

func TestMain(m *testing.M) {
	switch {
	case strings.HasPrefix(filepath.Base(os.Args[0]), "terraform-provider-"):
		serveAcme()
	case len(os.Args) > 2 && os.Args[1] == hostArgument:
		ctx, _ := proc.NotifyContext(context.Background())
		dir, _ := os.Getwd()
		call := engine.Invocation{Engine: engine.Assumed(os.Args[2]), Dir: dir, Env: proc.ParseEnv(os.Environ()), Args: engine.ParseArgs(os.Args[3:])}
		call.Route = newRoute(filepath.Join(dir, "cache"), slog.Default())
		os.Exit(proc.ExitCode(call.Run(ctx, engine.Streams{Stdout: os.Stdout, Stderr: os.Stderr})))
	default:
		m.Run()
	}
}

// newRoute returns a route that caches and trims even the smallest schema.
func newRoute(cacheDir string, log *slog.Logger) Route {
	r := New(cacheDir)
	r.largeSchema = 0
	return Route{Relay: r, Log: log, ReadState: func(_ context.Context, call engine.Invocation) (*state.File, error) {
		text, _ := os.ReadFile(filepath.Join(call.Dir, "terraform.tfstate"))
		return state.Parse(text)
	}}
}

func onBothEngines(t *testing.T, test func(*testing.T, string)) {
	t.Parallel()
	for _, name := range []string{"tofu", "terraform"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

// A unit is a root module with an engine and a route.
type unit struct {
	*testing.T
	call  engine.Invocation
	route Route
	log   *bytes.Buffer // the route's
}

const requireAcme = `terraform {
  required_providers {
    acme = { source = "` + acmeSource + `" }
  }
}
`

// newUnit writes files, given as a name and then its content, and runs init. The mirror has the toolchain's providers,
// and this program as acme.
func newUnit(t *testing.T, engineName string, files ...string) *unit {
	home := t.TempDir()
	temp, err := os.MkdirTemp("", "") // a socket's path has to be short
	u := &unit{T: t, log: &bytes.Buffer{}}
	u.check(err)
	t.Cleanup(func() { os.RemoveAll(temp) })
	u.route = newRoute(filepath.Join(home, "cache"), slog.New(slog.NewTextHandler(u.log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	u.call = engine.Invocation{Engine: engine.Assumed(engineName), Dir: filepath.Join(home, "unit"), Env: proc.Env{
		"PATH": os.Getenv("PATH"), "HOME": home, "TMPDIR": temp, "TF_CLI_CONFIG_FILE": filepath.Join(home, "cli.tfrc"),
		"CHECKPOINT_DISABLE": "1", "TF_CLI_ARGS": "-no-color", "ACME_LOG": filepath.Join(home, "acme.log"),
	}}
	toolchain, err := os.ReadFile(os.Getenv("TF_CLI_CONFIG_FILE"))
	u.check(err)
	u.write("../cli.tfrc", strings.Replace(string(toolchain), "{\n", fmt.Sprintf("{\n  filesystem_mirror { path = %q }\n", filepath.Join(home, "mirror")), 1))
	self, err := os.Executable()
	u.check(err)
	// The checksum of a script costs less than that of this program.
	u.write("../bin/README", "")
	u.check(os.Symlink(self, u.path("../bin/terraform-provider-acme")))
	u.write(acmeProgram, "#!/bin/sh\nexec \"$HOME/bin/terraform-provider-acme\"\n")
	u.write(files...)
	u.bare("init")
	return u
}

const acmeProgram = "../mirror/" + acmeSource + "/1.0.0/" + runtime.GOOS + "_" + runtime.GOARCH + "/terraform-provider-acme_v1.0.0"

func (u *unit) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *unit) path(name string) string { return filepath.Join(u.call.Dir, name) }

func (u *unit) write(files ...string) {
	u.Helper()
	for ; len(files) > 0; files = files[2:] {
		u.check(os.MkdirAll(filepath.Dir(u.path(files[0])), 0o755))
		u.check(os.WriteFile(u.path(files[0]), []byte(files[1]), 0o755))
	}
}

func (u *unit) read(name string) string {
	u.Helper()
	content, err := os.ReadFile(u.path(name))
	u.check(err)
	return string(content)
}

// try returns all that the engine printed. route may be nil.
func (u *unit) try(route engine.Route, args ...string) (string, error) {
	u.log.Reset()
	_ = os.Remove(u.call.Env["ACME_LOG"])
	call, err := u.call.Engine.Invoke(u.call.Dir, u.call.Env, engine.ParseArgs(args))
	u.check(err)
	var stdout, stderr bytes.Buffer
	call.Route = route
	err = call.Run(u.Context(), engine.Streams{Stdout: &stdout, Stderr: &stderr})
	return stdout.String() + stderr.String(), err
}

// bare makes a call that must succeed, without the relay.
func (u *unit) bare(args ...string) string {
	u.Helper()
	output, err := u.try(nil, args...)
	if err != nil {
		u.Fatalf("%q: %v\n%s", args, err, output)
	}
	return output
}

// relayed makes a call that must succeed, through the relay and at the first try.
func (u *unit) relayed(args ...string) string {
	u.Helper()
	output, err := u.try(u.route, args...)
	if log := u.log.String(); err != nil || !strings.Contains(log, "serves this call") || strings.Contains(log, "WARN") {
		u.Fatalf("%q: %v\n%s\n%s", args, err, output, log)
	}
	u.wantNothingLeft()
	return output
}

func (u *unit) want(text, pattern string) {
	u.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		u.Fatalf("%q is not in:\n%s", pattern, text)
	}
}

// events lists what acme's processes have done in the last call.
func (u *unit) events() (events []string) {
	log, _ := os.ReadFile(u.call.Env["ACME_LOG"])
	for line := range strings.Lines(string(log)) {
		events = append(events, strings.Fields(line)[0])
	}
	return events
}

func (u *unit) count(event string) int { return strings.Count(strings.Join(u.events(), " "), event) }

// leftovers describes the providers and sockets that remain.
func (u *unit) leftovers() string {
	sockets, _ := filepath.Glob(filepath.Join(u.call.Env["TMPDIR"], "*"))
	if running := u.count("start") - u.count("exit"); running > 0 || len(sockets) > 0 {
		return fmt.Sprintf("%d providers and %q", running, sockets)
	}
	return ""
}

func (u *unit) wantNothingLeft() {
	u.Helper()
	if left := u.leftovers(); left != "" {
		u.Fatal("left behind: " + left)
	}
}
