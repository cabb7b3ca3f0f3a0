package discover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/sys/git"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
)

// A repository is the user's git checkout, with the worktrees that were made of it. The methods that only
// translate paths, and close, accept a nil one.
type repository struct {
	root   string
	start  string // the start directory
	prefix string // the way from the root to it; empty if git spells the root so that there is none
	git    git.Client

	worktrees map[string]*tree // by commit
}

func openRepository(ctx context.Context, start string, env proc.Env) (*repository, error) {
	r := &repository{start: start, git: git.New(env), worktrees: map[string]*tree{}}
	top, err := r.git.Run(ctx, start, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("a git filter needs a git repository at %s: %w", start, err)
	}
	top = filepath.FromSlash(top)
	if prefix, ok := files.Below(top, files.Resolve(start)); ok {
		r.prefix = prefix
	}
	r.root = start
	for rest := r.prefix; rest != "." && rest != ""; rest = filepath.Dir(rest) {
		r.root = filepath.Dir(r.root)
	}
	if files.Resolve(r.root) != top {
		r.root = top
	}
	return r, nil
}

func (r *repository) commit(ctx context.Context, ref string) (string, error) {
	commit, err := r.git.Run(ctx, r.root, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("git has no commit %q in %s; check the name, or fetch it if the clone is shallow", ref, r.root)
	}
	return commit, nil
}

// mergeBase returns the commit at which the end of a range left its start. It refuses where that would hide changes.
func (r *repository) mergeBase(ctx context.Context, from, to revision) (string, error) {
	direct := fmt.Sprintf("use [%s..%s] to compare the two commits directly", from.ref, to.ref)
	base, err := r.git.Run(ctx, r.root, "merge-base", from.commit, to.commit)
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return "", fmt.Errorf("git finds no merge base of %s and %s; if the clone is shallow, fetch more history, or %s", from.ref, to.ref, direct)
	case base == to.commit && base != from.commit:
		return "", fmt.Errorf("%s is behind %s, so it has no changes since their merge base; for a rollback, %s", to.ref, from.ref, direct)
	}
	return base, nil
}

// isAncestor reports whether a commit is known to be another, or in its history.
func (r *repository) isAncestor(ctx context.Context, older, newer string) bool {
	_, err := r.git.Run(ctx, r.root, "merge-base", "--is-ancestor", older, newer)
	return err == nil
}

// defaultBranch finds the name of the default branch without asking a remote. A clone made for CI often has the branch only as origin's.
func (r *repository) defaultBranch(ctx context.Context) (string, error) {
	remote, _ := r.git.Run(ctx, r.root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
	configured, _ := r.git.Run(ctx, r.root, "config", "init.defaultBranch")
	for _, name := range []string{strings.TrimPrefix(remote, "origin/"), configured, "main", "master"} {
		for _, ref := range []string{name, "origin/" + name} {
			if _, err := r.commit(ctx, ref); name != "" && err == nil {
				return ref, nil
			}
		}
	}
	return "", errors.New("cannot tell the repository's default branch; name it, as in --filter '[trunk]'")
}

var configuration = regexp.MustCompile(`\.(hcl|tf|tofu|tfvars)(\.json)?$`)

// isCheckedOut reports whether the user's files are those of a commit. Untracked files count only if they are
// configuration, and not of the kind that a run leaves behind.
func (r *repository) isCheckedOut(ctx context.Context, commit string) (bool, error) {
	edited, err := r.git.List(ctx, r.root, "diff", "--name-only", "-z", "--no-relative", commit, "--")
	if err != nil || slices.ContainsFunc(edited, func(file string) bool { return !isLockFile(file) }) {
		return false, err
	}
	untracked, err := r.git.List(ctx, r.root, "ls-files", "-z", "--others", "--exclude-standard",
		"--exclude=.terragrunt-cache", "--exclude=.terragrunt-stack", "--exclude=.terraform", "--exclude=*.furrow.tf", "--exclude=.furrow*")
	return !slices.ContainsFunc(untracked, func(file string) bool { return configuration.MatchString(file) && !isLockFile(file) }), err
}

// isLockFile matches the file that init rewrites in a unit's directory.
func isLockFile(file string) bool { return path.Base(file) == module.LockFile }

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

// name spells a path in any tree as git does. A path outside the repository starts with "..".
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

// in returns the place in a tree that corresponds to a path in the user's checkout.
func (r *repository) in(t *tree, home string) string {
	if t.root == "" {
		return home
	}
	return filepath.Join(t.root, r.name(home))
}

// Root returns the top of the git repository that holds dir, spelled through the same symbolic links where that is
// possible. Outside a repository it returns dir.
func Root(ctx context.Context, dir string, env proc.Env) string {
	repo, err := openRepository(ctx, dir, env)
	if err != nil {
		return dir
	}
	return repo.root
}

// RootOf is Root for a unit. Outside a repository, the outermost directory of the files that it includes stands in.
func RootOf(ctx context.Context, unit *config.Unit, env proc.Env) string {
	if repo, err := openRepository(ctx, unit.Dir, env); err == nil {
		return repo.root
	}
	root := unit.Dir
	includes, _ := unit.Includes(ctx) // a faulty include is reported when the unit runs
	for _, file := range includes {
		if dir := filepath.Dir(file); files.Within(dir, root) {
			root = dir
		}
	}
	return root
}
