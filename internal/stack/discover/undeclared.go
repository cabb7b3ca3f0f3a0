package discover

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/unit/workdir"
)

// setAsideUndeclared handles the generated units that no stack declares any more. Generating leaves such a unit where it
// is, since it may hold state. A destroy still takes it, --filter-allow-destroy treats it as removed, and any other
// run skips it.
func (s *search) setAsideUndeclared(ctx context.Context, selected []*Component) []*Component {
	s.markUndeclared(ctx, selected)
	remaining := keep(selected, func(c *Component) bool { return !c.undeclared && !c.Removed })
	command := s.Args.Command()
	selected = keep(selected, func(c *Component) bool {
		switch {
		case !c.undeclared || s.Args.Destroys():
		case s.AllowDestroy && (command == "plan" || command == "apply"):
			// What used to depend on it is not known any more, so it is destroyed after all that stays.
			c.Removed, c.formerUsers = true, homesOf(remaining)
		default:
			s.Log.Warn(c.Name + " is left out, because its stack no longer declares it. To destroy it, apply with --filter-allow-destroy; then delete its folder.")
			s.setAside = append(s.setAside, c)
			return false
		}
		return true
	})
	dropped := keep(selected, func(c *Component) bool { return c.undeclared && c.Removed })
	s.noteFormerUsers(ctx, dropped)
	return selected
}

// markUndeclared sets the field undeclared. A unit whose stack cannot be evaluated gets that error.
func (s *search) markUndeclared(ctx context.Context, components []*Component) {
	for _, c := range components {
		if c.Unit == nil || c.Removed || !c.generated && !inStackDir(c.Dir) {
			continue
		}
		declared, err := s.isDeclared(ctx, c.Dir, c.generated)
		if c.undeclared = !declared && err == nil; err != nil {
			c.err, c.linked = fmt.Errorf("it is not known whether its stack still declares it: %w", err), true
		}
	}
}

func inStackDir(dir string) bool {
	return slices.Contains(strings.Split(filepath.ToSlash(dir), "/"), config.StackDir)
}

// isDeclared reports whether a directory is the user's own, or comes from a block of a stack that is declared itself.
// isEntry says that the directory was the path of a block, and not just part of a block's source.
func (s *search) isDeclared(ctx context.Context, dir string, isEntry bool) (bool, error) {
	if !isEntry && !inStackDir(dir) {
		return true, nil
	}
	var failed error
	belowStack := false
	for above := filepath.Dir(dir); ; above = filepath.Dir(above) {
		if files.Exists(filepath.Join(above, config.StackFile)) {
			belowStack = true
			if declared, err := s.isDeclared(ctx, above, files.Exists(filepath.Join(above, workdir.StackManifest))); err != nil {
				failed = err
			} else if declared {
				if stack, err := s.stack(ctx, above); err != nil {
					failed = err
				} else if declares(stack, dir, isEntry) {
					return true, nil
				}
			}
		}
		if above == filepath.Dir(above) {
			// Outside a stack's directory, a folder that has no stack file above it has become the user's own.
			return !belowStack && !inStackDir(dir), failed
		}
	}
}

func declares(stack *config.Stack, dir string, isEntry bool) bool {
	return slices.ContainsFunc(slices.Concat(stack.Units, stack.Stacks), func(e config.StackEntry) bool {
		rest, within := files.Below(e.Dir, dir)
		return e.Dir == dir || within && !isEntry && !inStackDir(rest)
	})
}

// stack evaluates the stack file in dir, once.
func (s *search) stack(ctx context.Context, dir string) (*config.Stack, error) {
	return s.stacks.Do(dir, func() (*config.Stack, error) { return s.loader.Stack(ctx, filepath.Join(dir, config.StackFile)) })
}
