package discover

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// This file writes the units that stack files describe, reads their outputs and removes them again.
// It never deletes or replaces state.

// A Generator generates stacks.
type Generator struct {
	Loader  *config.Loader
	Fetcher *source.Fetcher
	Env     proc.Env
	Log     *slog.Logger

	Walker      Walker
	Filters     Filters // only the queries with type=stack count
	SourceMap   map[string]string
	NoValidate  bool
	Parallelism int // 0: what suits the machine
}

// Stacks generates every stack under dir that the filters admit, and returns how many there were.
func (g Generator) Stacks(ctx context.Context, dir string) (int, error) {
	waiting, err := g.find(ctx, dir)
	if err != nil {
		return 0, err
	}
	r := &run{Generator: g, start: dir}
	// A stack may rewrite the stack files below it, so those wait for it.
	for len(waiting) > 0 {
		var ready []string
		ready, waiting = outermost(waiting)
		if err := r.all(ctx, ready); err != nil {
			return 0, err
		}
		waiting = slices.DeleteFunc(waiting, r.claims.cover)
	}
	return len(r.claims.dirs), nil
}

// Stack generates the stack in dir and those that it contains, whatever the filters say.
func (g Generator) Stack(ctx context.Context, dir string) error {
	g.Filters, g.Log = nil, slog.New(slog.DiscardHandler)
	return (&run{Generator: g, start: dir}).all(ctx, []string{dir})
}

func (g Generator) workers() int { return cmp.Or(g.Parallelism, 2*runtime.GOMAXPROCS(0)) }

// find returns the directories of the stack files under dir that the filters admit.
func (g Generator) find(ctx context.Context, dir string) ([]string, error) {
	folders, err := g.Walker.Walk(ctx, dir)
	var dirs []string
	for _, folder := range folders {
		if folder.Stack && g.admits(dir, folder.Dir) {
			dirs = append(dirs, folder.Dir)
		}
	}
	return dirs, err
}

func (g Generator) admits(start, dir string) bool {
	return g.Filters.ForStacks().Admits(start, Place{Path: dir, Stack: true})
}

// A run generates each stack once.
type run struct {
	Generator
	start  string
	group  *errgroup.Group
	claims claims
}

func (r *run) all(ctx context.Context, dirs []string) error {
	r.group, ctx = errgroup.WithContext(ctx)
	r.group.SetLimit(r.workers())
	for _, dir := range dirs {
		r.group.Go(func() error { return r.stack(ctx, dir, "", []ancestor{{name: filepath.Base(dir), dir: dir}}) })
	}
	return r.group.Wait()
}

// stack generates the entries of the stack file in dir, which is a copy of the one in origin if that is set.
func (r *run) stack(ctx context.Context, dir, origin string, above []ancestor) error {
	if !r.claims.claim(dir) {
		return nil
	}
	stack, err := r.Loader.Stack(ctx, filepath.Join(dir, config.StackFile))
	if err != nil {
		return err
	}
	for i, e := range slices.Concat(stack.Units, stack.Stacks) {
		entry := entry{StackEntry: e, stack: stack, origin: origin, isUnit: i < len(stack.Units)}
		generate := func() error { return r.entry(ctx, entry, above) }
		// With no worker free this one goes on by itself, depth first, so endless nesting soon meets the limit.
		if r.group.TryGo(generate) {
			continue
		}
		if err := generate(); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) entry(ctx context.Context, e entry, above []ancestor) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.Log.Info(fmt.Sprintf("Generating %s from %s", e, files.Relative(r.start, e.stack.Path)))
	fail := func(err error) error { return fmt.Errorf("%s: %s: %w", e.stack.Path, e, err) }
	from, err := r.fetch(ctx, e)
	if err != nil {
		return fail(err)
	}
	self := ancestor{name: e.Name, dir: e.Dir, from: from, added: e.added()}
	if err := checkNesting(above, self); err != nil {
		return fail(err)
	}
	copied, err := r.write(ctx, e, from)
	if err != nil {
		return fail(err)
	}
	for _, file := range copied {
		dir := filepath.Join(e.Dir, path.Dir(file))
		if path.Base(file) != config.StackFile || !r.admits(r.start, dir) {
			continue
		}
		if err := r.stack(ctx, dir, filepath.Join(from, path.Dir(file)), append(slices.Clip(above), self)); err != nil {
			return err
		}
	}
	return nil
}
