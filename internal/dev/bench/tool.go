package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"furrow/internal/sys/proc"
)

const (
	bareTool   = "bare" // the engine calls that someone would make by hand, with nothing around them
	peerTool   = "terragrunt"
	furrowTool = "furrow"
)

// A tool is one way to run the repository, with a checkout and a home directory of its own.
type tool struct {
	*bench
	name, dir string

	used        bool // its caches are filled
	initialized bool // so is its checkout

	mu     sync.Mutex
	result *result // of the scenario that is running
}

func (b *bench) newTool(name, folder string) *tool {
	return &tool{bench: b, name: name, dir: filepath.Join(b.dir, folder), result: &result{}}
}

func (t *tool) home() string { return filepath.Join(t.dir, "home") }

func (t *tool) unitDir(name string) string { return filepath.Join(t.dir, "checkout", "live", name) }

// checkOut replaces the checkout by a new one.
func (t *tool) checkOut(revision string) error {
	contents, root := t.repository.files(revision), filepath.Join(t.dir, "checkout")
	if t.name == bareTool {
		contents = t.repository.bareFiles(revision)
	}
	t.initialized = false
	err := errors.Join(os.RemoveAll(root), os.MkdirAll(t.home(), 0o777))
	for name, content := range contents {
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666))
	}
	return err
}

func (t *tool) makeLockFile(ctx context.Context) error {
	first := t.repository.units[0].name
	if _, err := t.call(ctx, first, "", "init"); err != nil {
		return err
	}
	content, err := os.ReadFile(filepath.Join(t.unitDir(first), ".terraform.lock.hcl"))
	if t.repository.lockFile = string(content); errors.Is(err, fs.ErrNotExist) { // there is no provider
		return nil
	}
	return err
}

// readIDs notes the outputs that the bare plans are given, at no cost to them.
func (t *tool) readIDs(ctx context.Context) (err error) {
	for _, u := range t.repository.units {
		if u.network == "" && err == nil {
			t.repository.ids[u.name], err = t.call(ctx, u.name, "", "output", "-raw", "id")
		}
	}
	return err
}

// warmUp fills the caches, and the checkout too if the scenario keeps that.
func (t *tool) warmUp(ctx context.Context, s scenario) (err error) {
	if s.checkout {
		err = t.runUnits(ctx, scenario{command: "init"})
	}
	if err == nil && t.name != bareTool && !t.used {
		_, err = t.call(ctx, t.repository.units[0].name, "", "plan")
	}
	t.used, t.initialized = true, s.checkout
	return err
}

// measure runs a scenario as it is arranged.
func (t *tool) measure(ctx context.Context, s scenario) (*result, error) {
	t.result = &result{}
	stopSampling, start := sampleMemory(t.cloud.pid()), time.Now()
	err := t.runUnits(ctx, s)
	t.result.wall, t.result.memory = time.Since(start), stopSampling()
	if t.used, t.initialized = true, true; err != nil {
		return nil, err
	}
	return t.result, t.result.summarize(s, len(t.repository.unitsOf(s)))
}

func (t *tool) runUnits(ctx context.Context, s scenario) (err error) {
	all := []string{"run", "--all", "--parallelism", strconv.Itoa(t.Parallelism)}
	switch units := t.repository.unitsOf(s); {
	case t.name == bareTool:
		err = t.runByHand(ctx, s, units)
	case s.command == "find":
		_, err = t.call(ctx, ".", "", "find", "--dag", "--dependencies", "--json")
	case s.oneUnit:
		_, err = t.call(ctx, units[0].name, "", s.command)
	case s.reviews:
		_, err = t.call(ctx, ".", "y\n", append(all, "--review", "--", s.command)...)
	case s.command == "output":
		_, err = t.call(ctx, ".", "", append(all, "--non-interactive", "--", "output", "-json")...)
	default:
		_, err = t.call(ctx, ".", "", append(all, "--non-interactive", "--", s.command)...)
	}
	return err
}

// runByHand makes only the calls that cannot be avoided. An apply takes the networks first; plans need no order.
func (t *tool) runByHand(ctx context.Context, s scenario, units []unit) error {
	var ids sync.Map
	for name, id := range t.repository.ids {
		ids.Store(name, id)
	}
	for _, later := range []bool{false, true} {
		var group errgroup.Group
		group.SetLimit(t.Parallelism)
		for _, u := range units {
			if later == (s.applies() && u.network != "") {
				group.Go(func() error { return t.runUnitByHand(ctx, s, u, &ids) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (t *tool) runUnitByHand(ctx context.Context, s scenario, u unit, ids *sync.Map) error {
	var calls [][]string
	var variables []string
	if id, found := ids.Load(u.network); found {
		variables = []string{"-var=network=" + id.(string)}
	}
	if !t.initialized {
		calls = append(calls, []string{"init"})
	}
	switch {
	case s.reviews:
		calls = append(calls, append([]string{"plan", "-out=tfplan"}, variables...), []string{"apply", "tfplan"})
	case s.applies():
		calls = append(calls, append([]string{"apply", "-auto-approve"}, variables...))
	case s.command == "output":
		calls = append(calls, []string{"output", "-json"})
	case s.command == "plan":
		calls = append(calls, append([]string{"plan"}, variables...))
	}
	for _, args := range calls {
		stdout, err := t.call(ctx, u.name, "", args...)
		if err != nil {
			return err
		}
		if id := regexp.MustCompile(`(?m)^id = "(.*)"`).FindStringSubmatch(stdout); id != nil {
			ids.Store(u.name, id[1])
		}
	}
	return nil
}

// call runs the tool's program in a unit's folder, and adds its cost and its output to the result.
func (t *tool) call(ctx context.Context, unit, stdin string, args ...string) (string, error) {
	env := t.cloud.env.With(proc.Env{
		"HOME": t.home(), "XDG_CACHE_HOME": filepath.Join(t.home(), "cache"), "FURROW_CACHE_DIR": "",
		"TG_TF_PATH": t.engine, "TG_NO_COLOR": "true", "TF_CLI_ARGS": "-no-color", "PWD": t.unitDir(unit),
	})
	program, err := proc.LookPath(map[string]string{bareTool: t.engine, furrowTool: t.Furrow, peerTool: peerTool}[t.name], ".", env)
	if err != nil {
		return "", err
	}
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env = t.unitDir(unit), env.List()
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, &stdout, &stderr)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.result.cpu += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	if args[0] != "init" {
		t.result.add(stdout.String())
	}
	return stdout.String(), nil
}
