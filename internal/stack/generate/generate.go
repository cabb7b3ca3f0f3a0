// Package generate writes the units that stack files describe, reads their outputs and removes them again.
// It never deletes or replaces state.
package generate

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"furrow/config"
	"furrow/internal/proc"
	"furrow/internal/source"
	"furrow/internal/stack/discovery"
	"furrow/internal/stack/filter"
)

// MaxDepth is how deep stacks may be nested.
const MaxDepth = 20

// A Generator generates stacks.
type Generator struct {
	Loader  *config.Loader
	Fetcher *source.Fetcher
	Env     proc.Env
	Log     *slog.Logger

	Walker      discovery.Walker
	Filters     filter.Set // only the queries with type=stack count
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
		waiting = slices.DeleteFunc(waiting, r.owns)
	}
	return len(r.claimed), nil
}

// Stack generates the stack in dir and those that it contains, whatever the filters say.
func (g Generator) Stack(ctx context.Context, dir string) error {
	g.Filters, g.Log = nil, slog.New(slog.DiscardHandler)
	return (&run{Generator: g, start: dir}).all(ctx, []string{dir})
}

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
	return g.Filters.ForStacks().Admits(start, filter.Place{Path: dir, Stack: true})
}

// outermost separates the directories that lie in none of the others from the rest.
func outermost(dirs []string) (outer, inner []string) {
	listed := map[string]bool{}
	for _, dir := range dirs {
		listed[dir] = true
	}
	for _, dir := range dirs {
		if anyAbove(dir, func(parent, _ string) bool { return listed[parent] }) {
			inner = append(inner, dir)
		} else {
			outer = append(outer, dir)
		}
	}
	return outer, inner
}

// anyAbove tests each directory above dir, with the name of its child on the way down to dir.
func anyAbove(dir string, test func(parent, child string) bool) bool {
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		if test(parent, filepath.Base(dir)) {
			return true
		}
	}
	return false
}

// A run generates each stack once.
type run struct {
	Generator
	start string
	group *errgroup.Group

	mu      sync.Mutex
	claimed map[string]bool // the directories of stacks
}

// An ancestor is a stack on the way to the one being generated.
type ancestor struct {
	name      string
	dir, from string // where it is, and where it was copied from
	added     string // the text of its values and autoinclude
}

func (r *run) all(ctx context.Context, dirs []string) error {
	r.group, ctx = errgroup.WithContext(ctx)
	if r.Parallelism == 0 {
		r.Parallelism = 2 * runtime.GOMAXPROCS(0)
	}
	r.group.SetLimit(r.Parallelism)
	for _, dir := range dirs {
		r.group.Go(func() error { return r.stack(ctx, dir, []ancestor{{name: filepath.Base(dir), dir: dir}}) })
	}
	return r.group.Wait()
}

func (r *run) claim(dir string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.claimed == nil {
		r.claimed = map[string]bool{}
	}
	first := !r.claimed[dir]
	r.claimed[dir] = true
	return first
}

// owns reports whether the stack in dir has been generated, or was left behind by one that has.
func (r *run) owns(dir string) bool {
	return r.claimed[dir] || anyAbove(dir, func(parent, child string) bool { return child == config.StackDir && r.claimed[parent] })
}

func (r *run) stack(ctx context.Context, dir string, above []ancestor) error {
	if !r.claim(dir) {
		return nil
	}
	stack, err := r.Loader.Stack(ctx, filepath.Join(dir, config.StackFile))
	if err != nil {
		return err
	}
	for i, e := range slices.Concat(stack.Units, stack.Stacks) {
		entry := entry{StackEntry: e, stack: stack, isUnit: i < len(stack.Units)}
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
	r.Log.Info(fmt.Sprintf("Generating %s from %s", e, name(r.start, e.stack.Path)))
	fail := func(err error) error { return fmt.Errorf("%s: %s: %w", e.stack.Path, e, err) }
	from, err := r.fetch(ctx, e)
	if err != nil {
		return fail(err)
	}
	self := ancestor{name: e.Name, dir: e.Dir, from: from, added: string(e.ValuesText) + string(e.Autoinclude)}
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
		if err := r.stack(ctx, dir, append(slices.Clip(above), self)); err != nil {
			return err
		}
	}
	return nil
}

// checkNesting refuses to copy a stack into itself, or a source below an equal copy of it. With other values a source
// may take another way, so only the depth tells.
func checkNesting(above []ancestor, self ancestor) error {
	first := slices.IndexFunc(above, func(a ancestor) bool { return a.dir == self.from || a.from == self.from && a.added == self.added })
	if first < 0 && len(above) <= MaxDepth {
		return nil
	}
	var names []string
	for _, a := range append(slices.Clip(above[max(first, 0):]), self) {
		names = append(names, a.name)
	}
	fault := "a stack includes itself"
	if first < 0 {
		fault = fmt.Sprintf("stacks are nested more than %d deep", MaxDepth)
	}
	return fmt.Errorf("%s: %s; change the source of one of these blocks, and then run stack clean", fault, strings.Join(names, " -> "))
}

// name spells a path for the log.
func name(start, file string) string {
	if relative, err := filepath.Rel(start, file); err == nil {
		return filepath.ToSlash(relative)
	}
	return file
}
