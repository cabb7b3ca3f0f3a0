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

	"furrow/internal/sys/proc"
)

// Options choose what is measured.
type Options struct {
	Furrow                               string // the program; empty if it is still to be built
	Units, Parallelism, Runs             int
	Engines, Providers, Tools, Scenarios []string
}

// ParseOptions reads the command's arguments.
func ParseOptions(args []string, usage io.Writer) (Options, error) {
	var o Options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.StringVar(&o.Furrow, "bin", "", "the furrow to measure, instead of one built from this checkout")
	flags.IntVar(&o.Units, "units", 12, "how many units the repository has")
	flags.IntVar(&o.Parallelism, "parallelism", 2, "how many of them run at once")
	flags.IntVar(&o.Runs, "runs", 1, "how often each scenario is run; the run with the median CPU time is shown")
	list := func(target *[]string, name string, all ...string) {
		*target = all
		flags.Func(name, "some of "+strings.Join(all, ","), func(text string) error {
			if *target = strings.Split(text, ","); slices.ContainsFunc(*target, func(item string) bool { return !slices.Contains(all, item) }) {
				return errors.New("choose from " + strings.Join(all, ","))
			}
			return nil
		})
	}
	list(&o.Engines, "engines", "tofu", "terraform")
	list(&o.Providers, "providers", "aws", "google", "none")
	list(&o.Tools, "tools", bareTool, "furrow", "terragrunt")
	var names []string
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	list(&o.Scenarios, "scenarios", names...)
	err := flags.Parse(args)
	if err == nil && (flags.NArg() > 0 || min(o.Units, o.Parallelism, o.Runs) < 1) {
		err = errors.New("bench takes only flags, and each number must be at least 1")
	}
	return o, err
}

// A scenario is one line of the table.
type scenario struct {
	name             string
	caches, checkout bool // are kept from an earlier run
	applies, reviews bool
	oneUnit          bool
}

func scenarios() []scenario {
	return []scenario{
		{name: "first"},
		{name: "fresh", caches: true},
		{name: "warm", caches: true, checkout: true},
		{name: "one", caches: true, checkout: true, oneUnit: true},
		{name: "apply", caches: true, applies: true},
		{name: "review", caches: true, applies: true, reviews: true},
	}
}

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
	_, _ = fmt.Fprintf(out, "%d units, parallelism %d. Speed is against the bare engine.\n\n"+
		"| Provider | Engine | Scenario | Tool | Wall | CPU | Memory | Speed by wall | Speed by CPU |\n|---|---|---|---|---|---|---|---|---|\n", o.Units, o.Parallelism)
	for _, provider := range o.Providers {
		for _, engine := range o.Engines {
			dir := filepath.Join(scratch, provider+"-"+engine)
			b := &bench{Options: o, cloud: cloud, dir: dir, engine: engine, repository: newRepository(provider, o.Units, filepath.Join(dir, "state"))}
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
	if err := b.prepare(ctx); err != nil {
		return err
	}
	var tools []*tool
	for _, name := range b.Tools {
		tools = append(tools, b.newTool(name, name))
	}
	for _, s := range scenarios() {
		if !slices.Contains(b.Scenarios, s.name) || s.applies && !b.repository.canApply() {
			continue
		}
		var first, bare *result
		for _, t := range tools {
			if s.reviews && t.name == "terragrunt" { // it cannot plan a stack that does not exist
				continue
			}
			r, err := b.median(ctx, t, s)
			if first = cmp.Or(first, r); err == nil {
				err = r.agreesWith(first)
			}
			if err != nil {
				return fmt.Errorf("%s with %s: %w", s.name, t.name, err)
			}
			if t.name == bareTool {
				bare = r
			}
			_, _ = fmt.Fprintf(out, "| %s | %s | %s | %s | %s |\n", b.repository.provider, b.engine, s.name, t.name, r.cells(bare))
		}
	}
	return nil
}

// prepare makes the lock file, and applies the revision that the plans then change. All tools plan against that state.
func (b *bench) prepare(ctx context.Context) error {
	setup := b.newTool("furrow", "setup")
	if err := errors.Join(b.forgetState(ctx), setup.checkOut(applied)); err != nil {
		return err
	}
	if err := setup.makeLockFile(ctx); err != nil || !b.repository.canApply() {
		return err
	}
	if err := setup.checkOut(applied); err != nil {
		return err
	}
	if _, err := setup.measure(ctx, scenario{applies: true}); err != nil {
		return err
	}
	return setup.readIDs(ctx)
}

func (b *bench) forgetState(ctx context.Context) error {
	return errors.Join(os.RemoveAll(b.repository.stateDir), b.cloud.reset(ctx))
}

func (b *bench) median(ctx context.Context, t *tool, s scenario) (*result, error) {
	var results []*result
	for range b.Runs {
		if err := b.arrange(ctx, t, s); err != nil {
			return nil, err
		}
		r, err := t.measure(ctx, s)
		if err != nil {
			return nil, err
		}
		results = append(results, r)
	}
	slices.SortFunc(results, func(a, b *result) int { return cmp.Compare(a.cpu, b.cpu) })
	return results[len(results)/2], nil
}

// arrange brings about what a scenario starts from. Where earlier scenarios were not chosen, it makes up for them.
func (b *bench) arrange(ctx context.Context, t *tool, s scenario) error {
	if s.applies {
		if err := b.forgetState(ctx); err != nil {
			return err
		}
	}
	if !s.caches {
		if err := os.RemoveAll(t.home()); err != nil {
			return err
		}
	}
	if s.checkout && !t.initialized || s.caches && !t.used && t.name != bareTool {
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
