package unit

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/render"
)

// This file reads the values that templates need from their own unit's resources, data sources and modules.
//
// A render that needs such values holds a scratch resource with them as its input. A probe is a plan of that resource
// alone. It is never applied.

// ProbeUnit is a rendered and initialized root module.
type ProbeUnit struct {
	// Args and Env are those of the engine call to come.
	Args engine.Args
	Env  proc.Env

	// Render brings the folder up to date with these answers, and initializes what that brought in.
	Render func(ctx context.Context, answers map[string]cty.Value) (render.Result, error)
	// Capture runs the engine in the folder with this environment, and returns its standard output.
	Capture func(ctx context.Context, args engine.Args, env proc.Env) ([]byte, error)
}

// Settled is a render that no probe can add to.
type Settled struct {
	render.Result
	// Moving are the addresses with pending moves that the engine had the probes target. A stage has to as well.
	Moving []string
}

// Settle probes and renders in turn, starting from a result that was rendered without answers.
func Settle(ctx context.Context, u ProbeUnit, result render.Result) (Settled, error) {
	settled, answers := Settled{Result: result}, map[string]cty.Value{}
	for len(settled.Probes) > 0 {
		args, err := u.Args.WithStanding(u.Env)
		if err != nil {
			return Settled{}, err
		}
		read, err := u.read(ctx, args, &settled)
		if err != nil {
			return Settled{}, fmt.Errorf("reading what %s needs from its own unit: %w", settled.Deferred[0].Address, err)
		}
		if !plansChanges(args) {
			read = render.Unchecked(read)
		}
		maps.Copy(answers, read)
		if settled.Result, err = u.Render(ctx, answers); err != nil {
			return Settled{}, err
		}
	}
	return settled, nil
}

// plansChanges reports whether a command sees the values that a probe does, rather than those in the state.
func plansChanges(args engine.Args) bool {
	return !args.Destroys() && !args.Has("-refresh-only") && !slices.Contains([]string{"refresh", "import", "console"}, args.Command())
}

// read answers the probes of settled, and adds to its Moving what the engine insists on.
func (u ProbeUnit) read(ctx context.Context, args engine.Args, settled *Settled) (map[string]cty.Value, error) {
	dir, err := os.MkdirTemp("", "furrow-probe-") // only its owner can read the plan, which may hold secrets
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, "plan")

	env := engine.WithoutStanding(u.Env, "plan", "show")
	plan := args.Only("-var", "-var-file", "-replace", "-refresh", "-lock", "-lock-timeout", "-parallelism", "-state").
		WithCommand("plan").
		With("-input=false", "-no-color", "-out="+file, "-var="+render.ProbeVariable+"=true", "-target="+render.ProbeAddress)
	for {
		_, err := u.Capture(ctx, plan.WithTargets(settled.Moving), env)
		if err == nil {
			break
		}
		moving := slices.DeleteFunc(pendingMoves(err), func(address string) bool { return slices.Contains(settled.Moving, address) })
		if len(moving) == 0 {
			return nil, err
		}
		settled.Moving = append(settled.Moving, moving...)
	}
	shown, err := u.Capture(ctx, engine.ParseArgs([]string{"show", "-json", file}), env)
	if err != nil {
		return nil, err
	}
	return answersIn(shown, settled.Probes)
}

var suggestedTarget = regexp.MustCompile(`(?m)^\s+-target="(.+)"\r?$`)

// pendingMoves reads the targets that the engine asks for when a plan leaves out something that has to be moved.
// Only the state tells which moves are pending, and they may be declared in any module, or be implied by a new count.
func pendingMoves(err error) (addresses []string) {
	stderr := proc.Stderr(err)
	if !strings.Contains(stderr, "excluded by targeting") {
		return nil
	}
	for _, found := range suggestedTarget.FindAllStringSubmatch(stderr, -1) {
		addresses = append(addresses, strings.ReplaceAll(found[1], `\"`, `"`))
	}
	return addresses
}
