package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/source"
	"furrow/internal/sys/files"
)

// A failure is a component to which a filter cannot be applied, because it cannot be evaluated.
type failure struct {
	*Component
	err error
}

// An assumption says how a search treats a component to which a filter cannot be applied.
type assumption int

const (
	notMatching assumption = iota // it is no target of the term; this gives the selection that is used
	matching                      // it goes the way that selects more
	sparing                       // it goes the way that selects less
)

// undecided notes that a term cannot be applied to a component, and reports whether to treat it as a match.
func (s *search) undecided(ctx context.Context, c *Component, err error, term Term) bool {
	if s.assume == notMatching {
		s.failures[c] = err
		return false
	}
	return (s.assume == matching) != term.Negated && !s.isTemplate(ctx, c)
}

// checkChoice refuses a command that changes things if a unit that cannot be evaluated could change the selection. It
// applies the filters twice more, with every such unit going one way and then the other, and compares the results. So a
// broken unit that another term rules out blocks nothing. Any other command goes on with a warning.
func (s *search) checkChoice(ctx context.Context) error {
	failed := slices.SortedFunc(maps.Keys(s.failures), func(a, b *Component) int { return cmp.Compare(a.Name, b.Name) })
	if len(failed) > 0 && s.changes() {
		defer func() { s.assume = notMatching }()
		s.assume = matching
		most, mostErr := s.choose(ctx)
		s.assume = sparing
		least, leastErr := s.choose(ctx)
		if err := cmp.Or(mostErr, leastErr); err != nil {
			return err
		}
		if doubtful := keep(subtract(most, least), func(c *Component) bool { return c.Kind != Stack }); len(doubtful) > 0 {
			return s.uncertainChoice(ctx, failed, doubtful)
		}
	}
	for _, c := range failed {
		s.warn(ctx, c, s.failures[c])
	}
	return nil
}

func (s *search) uncertainChoice(ctx context.Context, failed, doubtful []*Component) error {
	causes := intersect(failed, doubtful)
	if len(causes) == 0 {
		causes = keep(failed, func(c *Component) bool { return !s.isTemplate(ctx, c) })
	}
	errs := []error{fmt.Errorf("nothing was changed, because it is not certain whether %s is selected; mend what follows, or leave it out with %s",
		doubtful[0].Name, s.excluding(doubtful[0]))}
	for _, c := range causes {
		errs = append(errs, fmt.Errorf("%s: %w", c.Name, s.failures[c]))
	}
	return errors.Join(errs...)
}

// excluding spells the flag that takes a component out of the selection.
func (s *search) excluding(c *Component) string {
	path := files.Relative(s.Dir, c.home)
	if !strings.HasPrefix(path, "../") {
		path = "./" + path
	}
	if c.Kind == unreadable {
		path += "/**"
	}
	return fmt.Sprintf("--filter '!%s'", path)
}

// isTemplate reports whether a unit is only there to be copied by a stack. It cannot be evaluated where it is, has no
// state, and is no reason to refuse anything.
func (s *search) isTemplate(ctx context.Context, c *Component) bool {
	if c.Unit == nil || c.generated {
		return false
	}
	return c.Unit.NeedsValues(ctx) || s.isCopied(ctx, c)
}

// isCopied reports whether a component is the source of a block in a stack file.
func (s *search) isCopied(ctx context.Context, c *Component) bool {
	all, _ := s.everything(ctx, c.tree) // the search has got this far, so the tree can be read
	for _, candidate := range keep(all, func(other *Component) bool { return other.Kind == Stack }) {
		stack, err := s.stack(ctx, candidate.Dir)
		if err != nil {
			continue
		}
		for _, e := range slices.Concat(stack.Units, stack.Stacks) {
			if from := source.LocalDir(e.Source, stack.Dir); from != "" && filepath.Clean(from) == c.Dir {
				return true
			}
		}
	}
	return false
}
