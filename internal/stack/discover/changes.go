package discover

import (
	"context"
	"maps"
	"slices"
)

// A change is what a git range means for units.
type change struct {
	ref      string
	tree     *tree        // where the range's end is: the user's checkout if that holds the same files
	all      []*Component // those of tree, and the removed ones
	affected []*Component
}

// A comparison holds the two ends of a range while it is worked out.
type comparison struct {
	*search
	from, to revision
	files    map[string]fate // that differ, as git spells them
}

// A fate is what a range did to a file.
type fate int

const (
	written fate = iota + 1 // added or edited
	deleted
)

type revision struct{ ref, commit string }

// compare works out a git range, once however many queries name it.
func (s *search) compare(ctx context.Context, target Target) (*change, error) {
	key := [2]string{target.From, target.To}
	if known := s.changes[key]; known != nil {
		return known, nil
	}
	c, err := s.newComparison(ctx, target)
	if err != nil {
		return nil, err
	}
	s.changes[key], err = c.run(ctx)
	return s.changes[key], err
}

func (s *search) newComparison(ctx context.Context, target Target) (*comparison, error) {
	repo, err := s.repository(ctx)
	if err != nil {
		return nil, err
	}
	c := &comparison{search: s, from: revision{ref: target.From}, to: revision{ref: target.To}, files: map[string]fate{}}
	if c.from.ref == "" {
		if c.from.ref, err = repo.defaultBranch(ctx); err != nil {
			return nil, err
		}
	}
	for _, end := range []*revision{&c.from, &c.to} {
		if end.commit, err = repo.commit(ctx, end.ref); err != nil {
			return nil, err
		}
	}
	fields, err := repo.git.List(ctx, repo.root, "diff-tree", "-r", "-z", "--name-status", "--no-renames", c.from.commit, c.to.commit)
	for i := 0; i+1 < len(fields); i += 2 {
		status, file := fields[i], fields[i+1]
		c.files[file] = written
		if status == "D" {
			c.files[file] = deleted
		}
	}
	return c, err
}

func (c *comparison) run(ctx context.Context) (*change, error) {
	hasStacks, err := c.compareStacks(ctx)
	if err != nil {
		return nil, err
	}
	checkedOut, err := c.repo.isCheckedOut(ctx, c.to.commit)
	if err != nil {
		return nil, err
	}
	// The checkout's generated units may be absent or stale, so only a worktree can speak for stacks.
	newer := c.checkout
	if hasStacks || !checkedOut {
		if newer, err = c.repo.worktree(ctx, c.to.commit, c.to.ref); err != nil {
			return nil, err
		}
	}
	all, err := c.everything(ctx, newer)
	if err != nil {
		return nil, err
	}
	affected, removed, err := c.classify(ctx, all)
	if err != nil {
		return nil, err
	}
	if checkedOut && c.Purpose == Running && newer != c.checkout {
		newer = c.checkout
		own, err := c.everything(ctx, newer)
		if err != nil {
			return nil, err
		}
		all = distinct(slices.Concat(intersect(own, all), all))
	}
	return &change{ref: c.to.ref, tree: newer, all: slices.Concat(all, removed), affected: slices.Concat(affected, removed)}, nil
}

// classify returns the components of the newer commit that the changed files affect, and those that only the older has.
func (c *comparison) classify(ctx context.Context, newer []*Component) (affected, removed []*Component, _ error) {
	affected, unreadable := c.affected(ctx, newer)
	if !slices.Contains(slices.Collect(maps.Values(c.files)), deleted) && len(unreadable) == 0 {
		return affected, nil, nil
	}
	t, err := c.repo.worktree(ctx, c.from.commit, c.from.ref)
	if err != nil {
		return nil, nil, err
	}
	older, err := c.everything(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	// Only the older commit knows who read a deleted file, or what a unit read before the change broke it.
	before, _ := c.affected(ctx, older)
	affected = distinct(slices.Concat(affected, intersect(newer, before)))
	for _, unit := range unreadable {
		c.warn(ctx, unit.Component, unit.err)
	}
	removed = keep(subtract(older, newer), c.wasDeleted)
	c.markRemoved(ctx, removed, intersect(older, affected))
	return affected, removed, nil
}

// wasDeleted asks git, because a unit that a scan misses for any other reason must not be destroyed.
func (c *comparison) wasDeleted(old *Component) bool {
	return c.files[c.repo.name(old.File())] == deleted
}

// markRemoved also notes who used each removed unit. users are the older versions of the units that changed.
func (c *comparison) markRemoved(ctx context.Context, removed, users []*Component) {
	if len(removed) == 0 {
		return
	}
	for _, old := range removed {
		old.Removed, old.Ref = true, c.from.ref
	}
	for _, user := range c.link(ctx, slices.Concat(removed, users), 1) {
		for _, dependency := range user.Dependencies {
			if dependency.Removed {
				dependency.formerUsers = append(dependency.formerUsers, user.home)
			}
		}
	}
}
