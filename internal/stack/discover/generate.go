package discover

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/unit/workdir"
)

// A Generator writes the units that stack files describe, and reads their outputs. It never deletes or replaces state.
type Generator struct {
	Loader  *config.Loader
	Fetcher *source.Fetcher
	Env     proc.Env
	Log     *slog.Logger

	Walker      Walker
	Filters     Filters // only the queries with type=stack count, and boundaries
	Boundary    string  // --discovery-boundary; absolute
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
	r := &generatorRun{Generator: g, start: dir}
	// A stack may rewrite the stack files below it, so those wait for it.
	for len(waiting) > 0 {
		var ready []string
		ready, waiting = outermost(waiting)
		if err := r.all(ctx, ready); err != nil {
			return 0, err
		}
		waiting = slices.DeleteFunc(waiting, r.visited.cover)
	}
	return len(r.visited.dirs), nil
}

// Stack generates the stack in dir and those that it contains, whatever the filters say.
func (g Generator) Stack(ctx context.Context, dir string) error {
	g.Filters, g.Boundary, g.Log = nil, "", slog.New(slog.DiscardHandler)
	return (&generatorRun{Generator: g, start: dir}).all(ctx, []string{dir})
}

func (g Generator) workers() int { return cmp.Or(g.Parallelism, 2*runtime.GOMAXPROCS(0)) }

// find returns the directories of the stack files under dir that the filters admit.
func (g Generator) find(ctx context.Context, dir string) ([]string, error) {
	folders, err := g.Walker.Walk(ctx, dir)
	var dirs []string
	for _, folder := range folders {
		if folder.err != nil {
			g.Log.Warn("Cannot look for stacks: " + folder.err.Error())
		} else if folder.Stack && g.admits(dir, folder.Dir) {
			dirs = append(dirs, folder.Dir)
		}
	}
	return dirs, err
}

func (g Generator) admits(start, dir string) bool {
	return g.Filters.ForStacks().Admits(start, Place{Path: dir, Stack: true}) && g.Filters.Encloses(g.Boundary, dir)
}

// A generatorRun is one call of a Generator, and generates each stack once.
type generatorRun struct {
	Generator
	start   string
	group   *errgroup.Group
	visited visitedStacks
}

func (r *generatorRun) all(ctx context.Context, dirs []string) error {
	r.group, ctx = errgroup.WithContext(ctx)
	r.group.SetLimit(r.workers())
	for _, dir := range dirs {
		r.group.Go(func() error { return r.stack(ctx, dir, "", []ancestor{{name: filepath.Base(dir), dir: dir}}) })
	}
	return r.group.Wait()
}

// stack generates the entries of the stack file in dir, which is a copy of the one in origin if that is set.
func (r *generatorRun) stack(ctx context.Context, dir, origin string, above []ancestor) error {
	if !r.visited.add(dir) {
		return nil
	}
	stack, err := r.Loader.Stack(ctx, filepath.Join(dir, config.StackFile))
	if err != nil {
		return err
	}
	for i, e := range slices.Concat(stack.Units, stack.Stacks) {
		entry := entry{StackEntry: e, stack: stack, origin: origin, isUnit: i < len(stack.Units)}
		generate := func() error { return r.entry(ctx, entry, above) }
		// If no worker is free, this goroutine generates the entry itself. That goes depth first, so endless nesting
		// soon reaches the limit.
		if r.group.TryGo(generate) {
			continue
		}
		if err := generate(); err != nil {
			return err
		}
	}
	return nil
}

func (r *generatorRun) entry(ctx context.Context, e entry, above []ancestor) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.Log.Info(fmt.Sprintf("Generating %s from %s", e, files.Relative(r.start, e.stack.Path)))
	fail := func(err error) error { return fmt.Errorf("%s: %s: %w", e.stack.Path, e, err) }
	from, rewritten, err := r.fetch(ctx, e)
	if err != nil {
		return fail(err)
	}
	self := ancestor{name: e.Name, dir: e.Dir, from: from, added: e.added()}
	if err := checkNesting(above, self); err != nil {
		return fail(err)
	}
	copied, err := r.write(ctx, e, from, rewritten)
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

// An entry is a unit or stack block.
type entry struct {
	config.StackEntry
	stack  *config.Stack
	origin string // the directory from which the stack file was copied; empty unless it is nested
	isUnit bool
}

func (e entry) String() string {
	if e.isUnit {
		return fmt.Sprintf("unit %q", e.Name)
	}
	return fmt.Sprintf("stack %q", e.Name)
}

// fetch returns the directory that holds an entry's source, and those of its files that are not to be copied as they are.
func (g Generator) fetch(ctx context.Context, e entry) (from string, rewritten map[string][]byte, _ error) {
	address, err := source.Overrides{Map: g.SourceMap}.Apply(e.Source, true)
	if err != nil {
		return "", nil, err
	}
	base, err := g.base(e, address)
	if err != nil {
		return "", nil, err
	}
	root, subdir, err := g.Fetcher.FetchWhole(ctx, address, base, g.Env)
	if err != nil {
		return "", nil, err
	}
	from = filepath.Join(root.Dir, subdir)
	if err := g.validate(e, from); err != nil {
		return "", nil, err
	}
	rewritten, err = sourceRewriter{g.Fetcher, root, e.Dir, g.Loader.IsStrict(insideControl)}.rewritten(ctx, subdir, nil)
	return from, rewritten, err
}

// base returns the directory at which a source starts. For a nested stack Terragrunt 1.0 takes the generated directory,
// and its experiment stack-dependencies the one from which the stack was copied. Either works here, in that order.
func (g Generator) base(e entry, address string) (string, error) {
	here, original := source.LocalDir(address, e.stack.Dir), ""
	if e.origin != "" && here != "" {
		original = source.LocalDir(address, e.origin)
	}
	switch {
	case here == "":
	case files.IsDir(here):
		// What lies in the stack's own directory was copied with it.
		if original != here && files.IsDir(original) && !files.Within(e.origin, original) {
			g.Log.Warn(fmt.Sprintf("The source of %s in %s can mean two directories. It is taken from %s, not from %s.",
				e, e.stack.Path, here, original))
		}
	case files.IsDir(original):
		return e.origin, nil
	case original != "" && original != here:
		return "", fmt.Errorf("its source is not a directory, neither as %s nor as %s", here, original)
	default:
		return "", fmt.Errorf("its source, %s, is not a directory; a relative source starts at %s", here, e.stack.Dir)
	}
	return e.stack.Dir, nil
}

// write copies an entry's source, with the files that its block adds, and returns the names in the source.
func (g Generator) write(ctx context.Context, e entry, from string, rewritten map[string][]byte) ([]string, error) {
	mirror := workdir.Mirror{From: from, To: e.Dir, Added: map[string]workdir.AddedFile{}, Log: g.Log}
	for name, content := range rewritten {
		mirror.Added[name] = workdir.AddedFile{Content: content, Mode: 0o644}
	}
	for _, file := range e.Files {
		mode := fs.FileMode(0o644)
		if file.Secret {
			mode = 0o600
		}
		if file.Content != nil {
			mirror.Added[file.Name] = workdir.AddedFile{Content: file.Content, Mode: mode}
		} else if err := removeIfGenerated(filepath.Join(e.Dir, file.Name), filepath.Join(from, file.Name)); err != nil {
			return nil, err
		}
	}
	return mirror.Update(ctx)
}

// added is the text of the files that the block adds to its source.
func (e entry) added() string {
	var text []byte
	for _, file := range e.Files {
		text = append(text, file.Content...)
	}
	return string(text)
}

// removeIfGenerated deletes a file that Terragrunt wrote for a block, since its manifests leave those out.
// It spares one that a person wrote, and one that the source is about to replace.
func removeIfGenerated(file, original string) error {
	content, _ := os.ReadFile(file)
	header, _, _ := bytes.Cut(bytes.ToLower(content), []byte("\n"))
	if !bytes.HasPrefix(header, []byte("#")) || !bytes.Contains(header, []byte("generated")) || files.Exists(original) {
		return nil
	}
	return os.Remove(file)
}

func (g Generator) validate(e entry, from string) error {
	if !files.IsDir(from) {
		return errors.New("its source is not a directory")
	}
	if e.Dir == e.stack.Dir && files.Exists(filepath.Join(from, config.StackFile)) {
		return errors.New("it would overwrite the stack file itself; give it another path")
	}
	wanted, valid := config.StackFile, files.Exists(filepath.Join(from, config.StackFile))
	if e.isUnit {
		wanted, valid = config.UnitFile, g.holdsUnit(from)
	}
	if valid || g.NoValidate || e.NoValidation || e.NoDotTerragruntStack {
		return nil
	}
	return fmt.Errorf("its source has no %s; correct the source, or set no_validation = true", wanted)
}

func (g Generator) holdsUnit(dir string) bool {
	names := []string{config.UnitFile, config.UnitFileJSON, g.Walker.ConfigName}
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && files.Exists(filepath.Join(dir, name)) })
}

// maxDepth is how deep stacks may be nested.
const maxDepth = 20

// An ancestor is a stack on the way to the one being generated.
type ancestor struct {
	name      string
	dir, from string // where it is, and where it was copied from
	added     string // the text of its values and autoinclude
}

// checkNesting refuses a stack that includes itself. A source may be nested in a copy of itself if its values differ,
// since the nesting may then end, so in that case only the depth is limited.
func checkNesting(above []ancestor, self ancestor) error {
	first := slices.IndexFunc(above, func(a ancestor) bool { return a.dir == self.from || a.from == self.from && a.added == self.added })
	if first < 0 && len(above) <= maxDepth {
		return nil
	}
	var names []string
	for _, a := range append(slices.Clip(above[max(first, 0):]), self) {
		names = append(names, a.name)
	}
	fault := "a stack includes itself"
	if first < 0 {
		fault = fmt.Sprintf("stacks are nested more than %d deep", maxDepth)
	}
	return fmt.Errorf("%s: %s; change the source of one of these blocks, and then run stack clean", fault, strings.Join(names, " -> "))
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

// visitedStacks are the directories of the stacks that have been visited. The zero value is ready, and safe for concurrent use.
type visitedStacks struct {
	mu   sync.Mutex
	dirs map[string]bool
}

// add reports whether this is the first visit of dir.
func (c *visitedStacks) add(dir string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dirs == nil {
		c.dirs = map[string]bool{}
	}
	first := !c.dirs[dir]
	c.dirs[dir] = true
	return first
}

// cover reports whether the stack in dir has been visited, or was left behind by one that has.
func (c *visitedStacks) cover(dir string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dirs[dir] || anyAbove(dir, func(parent, child string) bool { return child == config.StackDir && c.dirs[parent] })
}

// CleanStacks deletes the generated stack directories under dir. It keeps state files and selected workspaces where they
// are, so that the units find them when they are generated again, and warns of each.
func CleanStacks(ctx context.Context, dir string, log *slog.Logger) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("looking for generated stacks in %s: %w", dir, err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !d.IsDir():
			return nil
		case IsToolDir(d.Name()):
			return fs.SkipDir
		case d.Name() != config.StackDir:
			return nil
		}
		log.Info("Deleting " + path)
		states, err := workdir.RemoveAllButState(filepath.Join(dir, path))
		if err != nil {
			return err
		}
		for i, state := range states {
			states[i] = files.Relative(dir, state)
		}
		if len(states) > 0 {
			log.Warn("These state files were kept, with the files that select workspaces. Delete them yourself if nothing that they describe exists:\n  " + strings.Join(states, "\n  "))
		}
		return fs.SkipDir
	})
}
