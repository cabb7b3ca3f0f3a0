package discover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/unit/workdir"
)

// A tree is the user's checkout, or a worktree of one commit.
type tree struct {
	root string // empty for the checkout
	ref  string
}

// worktree checks a commit out in a temporary directory, under the checkout's own name because state keys are
// often made of that.
func (r *repository) worktree(ctx context.Context, commit, ref string) (*tree, error) {
	if t := r.worktrees[commit]; t != nil {
		return t, nil
	}
	parent, err := os.MkdirTemp("", "furrow-worktree-")
	if err != nil {
		return nil, err
	}
	t := &tree{root: filepath.Join(files.Resolve(parent), filepath.Base(files.Resolve(r.root))), ref: ref}
	_, err = r.git.Run(ctx, r.root, "-c", "core.hooksPath="+os.DevNull, "worktree", "add", "--detach", "--quiet", t.root, commit)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("checking out %s: %w", ref, err), os.RemoveAll(parent))
	}
	r.worktrees[commit] = t
	return t, nil
}

// untracked lists the files of a worktree that are not in its commit.
func (r *repository) untracked(ctx context.Context, t *tree) ([]string, error) {
	return r.git.List(ctx, t.root, "ls-files", "-z", "--others")
}

func (r *repository) close() error {
	if r == nil {
		return nil
	}
	var errs []error
	for commit, t := range r.worktrees {
		errs = append(errs, r.remove(context.Background(), t)) // also after an interrupt
		delete(r.worktrees, commit)
	}
	return errors.Join(errs...)
}

func (r *repository) remove(ctx context.Context, t *tree) error {
	states, err := r.newStates(ctx, t)
	if err != nil {
		return err
	}
	if len(states) > 0 {
		return fmt.Errorf("state was written in the temporary worktree of %s, which is therefore kept:\n  %s\n"+
			"Move it to safety, and then run: git worktree remove --force %s", t.ref, strings.Join(states, "\n  "), t.root)
	}
	_, err = r.git.Run(ctx, r.root, "worktree", "remove", "--force", t.root)
	return errors.Join(err, os.RemoveAll(filepath.Dir(t.root)))
}

// newStates returns the state files in a worktree that its commit does not have, or has with other content.
func (r *repository) newStates(ctx context.Context, t *tree) ([]string, error) {
	states, err := workdir.States(t.root)
	if err != nil || len(states) == 0 {
		return nil, err
	}
	tracked, err := r.git.List(ctx, t.root, "ls-files", "-z")
	if err != nil {
		return nil, err
	}
	edited, err := r.git.List(ctx, t.root, "ls-files", "-z", "--modified")
	return slices.DeleteFunc(states, func(file string) bool {
		name := files.Relative(t.root, file)
		return slices.Contains(tracked, name) && !slices.Contains(edited, name)
	}), err
}

func (r *repository) worktreeOf(path string) *tree {
	if r == nil {
		return nil
	}
	for _, t := range r.worktrees {
		if files.Within(t.root, path) {
			return t
		}
	}
	return nil
}

// home returns the place in the user's checkout that corresponds to a path in any tree.
func (r *repository) home(path string) string {
	t := r.worktreeOf(path)
	if t == nil {
		return path
	}
	rest, _ := files.Below(t.root, path)
	return r.homeOf(rest)
}

// homeOf returns the place in the user's checkout of a path as git spells it.
func (r *repository) homeOf(name string) string {
	name = filepath.FromSlash(name)
	if rest, ok := files.Below(r.prefix, name); ok && r.prefix != "" {
		return filepath.Join(r.start, rest)
	}
	return filepath.Join(r.root, name)
}

// name is the reverse of homeOf, for a path in any tree. One outside the repository starts with "..".
func (r *repository) name(file string) string {
	file = r.home(file)
	if rest, ok := files.Below(r.start, file); ok {
		return filepath.ToSlash(filepath.Join(r.prefix, rest))
	}
	if !files.Within(r.root, file) {
		return files.Relative(files.Resolve(r.root), file)
	}
	return files.Relative(r.root, file)
}

// in is the reverse of home.
func (r *repository) in(t *tree, home string) string {
	if t.root == "" {
		return home
	}
	return filepath.Join(t.root, r.name(home))
}
