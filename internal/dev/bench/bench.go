// Package bench times furrow, Terragrunt and the bare engine on one generated repository, and checks that they agree.
package bench

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"furrow/internal/sys/proc"
)

// Options choose what is measured.
type Options struct {
	Furrow                               string // the program; empty if it is still to be built
	Units, PlainUnits, Parallelism, Runs int
	Engines, Providers, Tools, Scenarios []string
	// Peer lists the scenarios in which Terragrunt runs. With a real provider it takes as long as the bare engine.
	Peer []string
}

// ParseOptions reads the command's arguments.
func ParseOptions(args []string, usage io.Writer) (Options, error) {
	var o Options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.StringVar(&o.Furrow, "bin", "", "the furrow to measure, instead of one built from this checkout")
	flags.IntVar(&o.Units, "units", 12, "how many units a repository with a provider has")
	flags.IntVar(&o.PlainUnits, "plain-units", 60, "how many one without has; find gets 20 times as many")
	flags.IntVar(&o.Parallelism, "parallelism", 2, "how many of them run at once")
	flags.IntVar(&o.Runs, "runs", 1, "how often each scenario is run at least; the run with the median wall time is shown")
	list := func(target *[]string, name string, all ...string) {
		if *target == nil {
			*target = all
		}
		flags.Func(name, fmt.Sprintf("some of %s (default %s)", strings.Join(all, ","), strings.Join(*target, ",")), func(text string) error {
			if *target = strings.Split(text, ","); slices.ContainsFunc(*target, func(item string) bool { return !slices.Contains(all, item) }) {
				return errors.New("choose from " + strings.Join(all, ","))
			}
			return nil
		})
	}
	list(&o.Engines, "engines", "tofu", "terraform")
	list(&o.Providers, "providers", "aws", "google", "none")
	list(&o.Tools, "tools", bareTool, peerTool, furrowTool)
	var names []string
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	list(&o.Scenarios, "scenarios", names...)
	o.Peer = []string{"warm", "one", "output", "find"}
	list(&o.Peer, "terragrunt-in", slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "review" })...) // it cannot plan a new stack
	err := flags.Parse(args)
	if err == nil && (flags.NArg() > 0 || min(o.Units, o.PlainUnits, o.Parallelism, o.Runs) < 1) {
		err = errors.New("bench takes only flags, and each number must be at least 1")
	}
	return o, err
}

// A scenario is one line of the table.
type scenario struct {
	name             string
	command          string // plan, apply, output or find
	caches, checkout bool   // are kept from an earlier run
	reviews, oneUnit bool
	providers        string // those that it is measured with
}

func scenarios() []scenario {
	return []scenario{
		{name: "first", command: "plan", providers: "aws"},
		{name: "fresh", command: "plan", caches: true, providers: "aws none"},
		{name: "warm", command: "plan", caches: true, checkout: true, providers: "aws google none"},
		{name: "one", command: "plan", caches: true, checkout: true, oneUnit: true, providers: "aws google none"},
		{name: "output", command: "output", caches: true, checkout: true, providers: "none"},
		{name: "apply", command: "apply", caches: true, providers: "aws none"},
		{name: "review", command: "apply", caches: true, reviews: true, providers: "aws"},
		{name: "find", command: "find", caches: true, providers: "none"},
	}
}

func (s scenario) applies() bool { return s.command == "apply" }

// Run prints a table in Markdown, line by line. env has the toolchain's programs and providers.
func Run(ctx context.Context, o Options, env proc.Env, out io.Writer) error {
	scratch, err := os.MkdirTemp("", "furrow-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	cloud, err := startCloud(ctx, env, slices.Contains(o.Providers, "aws"))
	if err != nil {
		return err
	}
	defer cloud.stop()
	_, _ = fmt.Fprintf(out, "Parallelism %d. A cost is wall seconds/CPU seconds/peak MB, and a speed is furrow's by wall/CPU.\n\n"+
		"| Provider | Engine | Scenario | Units | Bare | Terragrunt | furrow | Against bare | Against Terragrunt |\n|---|---|---|---|---|---|---|---|---|\n", o.Parallelism)
	for _, provider := range o.Providers {
		for _, engine := range o.Engines {
			dir := filepath.Join(scratch, provider+"-"+engine)
			units := o.Units
			if provider == "none" {
				units = o.PlainUnits
			}
			b := &bench{Options: o, cloud: cloud, dir: dir, engine: engine, repository: newRepository(provider, units, filepath.Join(dir, "state"))}
			if err := b.run(ctx, out); err != nil {
				return fmt.Errorf("%s on %s: %w", provider, engine, err)
			}
		}
	}
	return nil
}

// A bench measures one provider on one engine.
type bench struct {
	Options
	cloud      *cloud
	dir        string
	engine     string
	repository *repository
}

func (b *bench) run(ctx context.Context, out io.Writer) error {
	chosen := slices.DeleteFunc(scenarios(), func(s scenario) bool {
		return !slices.Contains(b.Scenarios, s.name) || !strings.Contains(s.providers, b.repository.provider) ||
			s.command == "find" && b.engine != b.Engines[0] // it starts no engine
	})
	if len(chosen) == 0 {
		return nil
	}
	if err := b.prepare(ctx); err != nil {
		return err
	}
	var tools []*tool
	for _, name := range b.Tools {
		tools = append(tools, b.newTool(name, name))
	}
	var last row
	for _, s := range chosen {
		if s.command == "find" {
			b.repository = newRepository(b.repository.provider, 20*b.PlainUnits, b.repository.stateDir)
		}
		results, err := b.compare(ctx, tools, s, last)
		if err != nil {
			return err
		}
		last = results
		_, _ = fmt.Fprintf(out, "| %s | %s | %s | %d | %s |\n", b.repository.provider, b.engine, s.name, len(b.repository.unitsOf(s)), results)
	}
	return nil
}

// compare measures one scenario with each tool, and checks that they agree. last is the row before.
func (b *bench) compare(ctx context.Context, tools []*tool, s scenario, last row) (row, error) {
	results := row{}
	var first *result
	for _, t := range tools {
		var err error
		switch {
		case t.name == peerTool && !slices.Contains(b.Peer, s.name), t.name == bareTool && s.command == "find":
			continue
		case t.name == bareTool && s.name == "fresh" && last[bareTool] != nil: // it has no caches, so that was the same run
			results[t.name] = last[bareTool]
		default:
			results[t.name], err = b.median(ctx, t, s)
		}
		if first = cmp.Or(first, results[t.name]); err == nil {
			err = results[t.name].agreesWith(first)
		}
		if err != nil {
			return nil, fmt.Errorf("%s with %s: %w", s.name, t.name, err)
		}
	}
	return results, nil
}

// prepare makes the lock file, and applies the revision that the plans then change. All tools plan against that state.
func (b *bench) prepare(ctx context.Context) error {
	setup := b.newTool(furrowTool, "setup")
	if err := errors.Join(b.forgetState(ctx), setup.checkOut(applied)); err != nil {
		return err
	}
	if err := setup.makeLockFile(ctx); err != nil || !b.repository.canApply() {
		return err
	}
	if err := setup.checkOut(applied); err != nil {
		return err
	}
	if _, err := setup.measure(ctx, scenario{command: "apply"}); err != nil {
		return err
	}
	return setup.readIDs(ctx)
}

func (b *bench) forgetState(ctx context.Context) error {
	return errors.Join(os.RemoveAll(b.repository.stateDir), b.cloud.reset(ctx))
}

// leastTime is how long a scenario is repeated for, since one short run says little.
const leastTime = 2 * time.Second

func (b *bench) median(ctx context.Context, t *tool, s scenario) (*result, error) {
	var results []*result
	for start := time.Now(); len(results) < b.Runs || time.Since(start) < leastTime; {
		if err := b.arrange(ctx, t, s); err != nil {
			return nil, err
		}
		r, err := t.measure(ctx, s)
		if err != nil {
			return nil, err
		}
		results = append(results, r)
	}
	slices.SortFunc(results, func(a, b *result) int { return cmp.Compare(a.wall, b.wall) })
	return results[len(results)/2], nil
}

// arrange brings about what a scenario starts from. Where earlier scenarios were not chosen, it makes up for them.
func (b *bench) arrange(ctx context.Context, t *tool, s scenario) error {
	if s.applies() {
		if err := b.forgetState(ctx); err != nil {
			return err
		}
	}
	if !s.caches {
		if err := os.RemoveAll(t.home()); err != nil {
			return err
		}
	}
	fillsCaches := s.caches && !t.used && t.name != bareTool && s.command != "find"
	if fillsCaches || s.checkout && !t.initialized {
		if err := t.checkOut(planned); err != nil {
			return err
		}
		if err := t.warmUp(ctx, s); err != nil {
			return err
		}
	}
	if s.checkout {
		return nil
	}
	return t.checkOut(planned)
}
