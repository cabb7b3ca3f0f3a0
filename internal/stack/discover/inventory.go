package discover

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/sys/files"
)

// An Inventory is all the units under a directory, for a question whose answer is wrong if it misses one.
type Inventory struct {
	// Units leaves out the generated ones that no stack declares any more.
	Units []*Component
	// Gaps are the reasons why there may be more.
	Gaps []error

	search *search
}

// TakeInventory lists what is under the query's directory, whatever its filters. It generates no stack.
func TakeInventory(ctx context.Context, loader *config.Loader, q Query) (*Inventory, error) {
	s := newSearch(loader, q)
	s.innerLinks = true // a unit can be run through a link, and may then have another state
	all, err := s.scan(ctx, s.checkout, s.Dir)
	if err != nil {
		return nil, err
	}
	s.markUndeclared(ctx, all)
	v := &Inventory{Units: keep(all, func(c *Component) bool { return isUnit(c) && !c.undeclared }), search: s}
	for _, c := range all {
		err := c.err
		if err == nil && c.Kind == Stack {
			err = s.checkGenerated(ctx, c)
		}
		if err != nil && !isUnit(c) {
			v.Gaps = append(v.Gaps, fmt.Errorf("%s may have more units: %w", c.Dir, err))
		}
	}
	return v, nil
}

var readsValues = regexp.MustCompile(`\bvalues\s*[.\[,)]`)

// checkGenerated fails if a stack that is in use declares something that is not there.
func (s *search) checkGenerated(ctx context.Context, c *Component) error {
	if declared, err := s.isDeclared(ctx, c.Dir, c.generated); !declared && err == nil || !c.generated && s.isCopied(ctx, c) {
		return nil
	}
	stack, err := s.stack(ctx, c.Dir)
	if err != nil {
		if text, _ := syntax.Read(c.File()); readsValues.Match(text) && !c.generated && !files.Exists(filepath.Join(c.Dir, config.ValuesFile)) {
			return nil // it is there for the stacks of other repositories to copy
		}
		return err
	}
	for _, e := range slices.Concat(stack.Units, stack.Stacks) {
		if !files.IsDir(e.Dir) {
			return fmt.Errorf("%q is not generated; run `furrow stack generate` there", e.Name)
		}
	}
	return nil
}

// IsNeverRun reports whether one of Units is only there for stacks to copy, or for other units to include.
func (v *Inventory) IsNeverRun(ctx context.Context, c *Component) bool {
	return v.search.isTemplate(ctx, c) || slices.ContainsFunc(v.Units, func(other *Component) bool {
		includes, _ := other.Unit.Includes(ctx) // a unit that cannot tell vouches for none
		return slices.Contains(slices.Collect(maps.Values(includes)), c.Unit.Path)
	})
}
