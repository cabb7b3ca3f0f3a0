package discover

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/sys/memo"
)

// A search is the state of one call of Select. One goroutine owns it, and only the evaluation of units runs in parallel.
type search struct {
	Query
	loader  *config.Loader
	filters Filters
	realDir string // Dir with its links resolved
	base    string // where names start

	innerLinks bool // as in Walker

	checkout   *tree
	repo       *repository           // nil until a filter needs it
	components map[string]*Component // by directory, in every tree
	scans      map[string][]*Component
	ranges     map[Target]*change
	stacks     memo.Map[string, *config.Stack] // by directory

	setAside []*Component // the generated units that a run skips, because no stack declares them

	assume   assumption
	failures map[*Component]error // the components to which a filter could not be applied

	// Under Explain, by home: how the query that is being evaluated has reached each component, and the finished queries.
	trail   map[string]Reason
	reasons map[string][]Reason

	warned sync.Map // of *Component
}

func newSearch(loader *config.Loader, q Query) *search {
	if q.Log == nil {
		q.Log = slog.New(slog.DiscardHandler)
	}
	q.Dir = filepath.Clean(q.Dir)
	return &search{
		Query: q, loader: loader, realDir: files.Resolve(q.Dir), base: q.Dir, checkout: &tree{},
		components: map[string]*Component{}, scans: map[string][]*Component{}, ranges: map[Target]*change{},
		failures: map[*Component]error{}, trail: map[string]Reason{}, reasons: map[string][]Reason{},
	}
}

func (s *search) walker() Walker {
	return Walker{ConfigName: s.ConfigName, NoHidden: s.NoHidden, Symlinks: s.Symlinks, innerLinks: s.innerLinks}
}

// scan returns the components under dir, which lies in t.
func (s *search) scan(ctx context.Context, t *tree, dir string) ([]*Component, error) {
	if found, ok := s.scans[dir]; ok {
		return found, nil
	}
	folders, err := s.walker().Walk(ctx, dir)
	if err != nil {
		return nil, err
	}
	found := make([]*Component, 0, len(folders))
	for _, folder := range folders {
		if dir != s.Dir {
			folder.Dir = s.unresolve(folder.Dir)
		}
		if c := s.add(t, folder); s.hasWork(ctx, c, folder) {
			found = append(found, c)
		}
	}
	if s.Symlinks {
		found = s.withoutAliases(ctx, found)
	}
	s.scans[dir] = found
	return found, nil
}

// withoutAliases drops each unit that is only a link to another of the units, so that no state is run twice.
func (s *search) withoutAliases(ctx context.Context, components []*Component) []*Component {
	homes := byHome(components)
	return keep(components, func(c *Component) bool {
		if c.Unit == nil {
			return true
		}
		canonical := s.loader.Canonical(ctx, c.Unit, s.Dir)
		return canonical == c.Unit || homes[s.repo.home(canonical.Dir)] == nil
	})
}

// hasWork applies the rule of Terragrunt 0.67 that a unit needs a source or Terraform files, which keeps a shared
// root file from being run.
func (s *search) hasWork(ctx context.Context, c *Component, folder Folder) bool {
	if c.Unit == nil || folder.hasModule || !s.Aliases.Legacy || s.Purpose == Naming {
		return true
	}
	source, err := c.Unit.Source(ctx)
	return source != "" || err != nil
}

// unresolve spells a path below the start directory the way the user reached that. Cache folders, and the local state
// in them, are named after this spelling.
func (s *search) unresolve(path string) string {
	if rest, ok := files.Below(s.realDir, path); ok && !files.Within(s.Dir, path) {
		return filepath.Join(s.Dir, rest)
	}
	return path
}

// add returns the component of a folder in t, and makes it if it is new.
func (s *search) add(t *tree, folder Folder) *Component {
	if c := s.components[folder.Dir]; c != nil {
		return c
	}
	c := &Component{Kind: Missing, Dir: folder.Dir, tree: t, home: s.repo.home(folder.Dir), onlyJSON: folder.onlyJSON, generated: folder.generated}
	c.Name = files.Relative(s.Dir, c.home)
	c.External = !filepath.IsLocal(c.Name)
	s.components[c.Dir] = c
	switch {
	case folder.err != nil:
		c.Kind, c.err = unreadable, folder.err
	case folder.UnitFile != "" && folder.Stack:
		c.Kind, c.err = Stack, fmt.Errorf("%s has both %s and %s; a directory is a unit or a stack, so move one of them",
			c.Dir, folder.UnitFile, config.StackFile)
	case folder.UnitFile != "":
		if c.Unit, c.err = s.loader.Unit(filepath.Join(c.Dir, folder.UnitFile)); c.err == nil {
			c.Kind = Unit
		}
	case folder.Stack:
		c.Kind = Stack
	}
	return c
}

// locate returns the component in dir, which no scan need have seen. A path that leads through a symbolic link
// to a unit under the start directory means that unit, or the order between the two would be lost.
func (s *search) locate(dir string) *Component {
	if c := s.components[dir]; c != nil {
		return c
	}
	if c := s.components[s.unresolve(files.Resolve(dir))]; c != nil && !c.External {
		return c
	}
	entries, _ := os.ReadDir(dir) // a directory that cannot be read is Missing
	t := s.checkout
	if worktree := s.repo.worktreeOf(dir); worktree != nil {
		t = worktree
	}
	return s.add(t, s.walker().classify(dir, entries))
}

// repository opens the git repository that holds the start directory.
func (s *search) repository(ctx context.Context) (_ *repository, err error) {
	if s.repo == nil {
		s.repo, err = openRepository(ctx, s.Dir, s.Env)
	}
	return s.repo, err
}

// everything returns the components of the whole repository in t, or those of the start directory if there is none.
func (s *search) everything(ctx context.Context, t *tree) ([]*Component, error) {
	if t != s.checkout {
		return s.scan(ctx, t, t.root)
	}
	own, err := s.scan(ctx, t, s.Dir)
	repo, repoErr := s.repository(ctx)
	if err != nil || repoErr != nil {
		return own, err
	}
	all, err := s.scan(ctx, t, repo.root)
	return distinct(slices.Concat(own, all)), err
}

// warn reports, once for each unit, that it cannot be evaluated.
func (s *search) warn(ctx context.Context, c *Component, err error) {
	if _, before := s.warned.LoadOrStore(c, true); !before && ctx.Err() == nil {
		if c.Kind == unreadable {
			s.Log.Warn(fmt.Sprintf("Cannot look for units in %s: %v", c.Name, err))
		} else {
			s.Log.Warn(fmt.Sprintf("Cannot evaluate %s, so what it depends on and reads is not known: %v", c.Name, err))
		}
	}
}
