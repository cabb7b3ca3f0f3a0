package discovery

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

	"furrow/internal/proc"
)

// A repository is the user's git checkout, with the worktrees that were made of it. The methods that only
// translate paths, and close, accept a nil one.
type repository struct {
	root   string
	start  string // the start directory
	prefix string // the way from the root to it
	env    proc.Env

	worktrees map[string]*tree // by commit
}

func openRepository(ctx context.Context, start string, env proc.Env) (*repository, error) {
	// In a git hook these name the user's own index and files, which a new worktree must not write to.
	env = env.With(nil)
	for _, name := range []string{"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"} {
		delete(env, name)
	}
	r := &repository{start: start, env: env, worktrees: map[string]*tree{}}
	top, err := r.git(ctx, start, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("a git filter needs a git repository at %s: %w", start, err)
	}
	top = filepath.FromSlash(top)
	r.prefix, _ = below(top, resolve(start))
	r.root = start
	for rest := r.prefix; rest != "." && rest != ""; rest = filepath.Dir(rest) {
		r.root = filepath.Dir(r.root)
	}
	if resolve(r.root) != top {
		r.root = top
	}
	return r, nil
}

func (r *repository) git(ctx context.Context, dir string, args ...string) (string, error) {
	program, err := proc.LookPath("git", dir, r.env)
	if err != nil {
		return "", err
	}
	out, err := proc.Output(ctx, proc.Command{Path: program, Args: args, Dir: dir, Env: r.env})
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		// git's own exit code must not become furrow's.
		err = fmt.Errorf("git failed: %s", strings.TrimSpace(exit.Stderr))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// list runs a git command that prints fields which end in NUL.
func (r *repository) list(ctx context.Context, dir string, args ...string) ([]string, error) {
	out, err := r.git(ctx, dir, args...)
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

func (r *repository) commit(ctx context.Context, ref string) (string, error) {
	commit, err := r.git(ctx, r.root, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("git has no commit %q in %s; check the name, or fetch it if the clone is shallow", ref, r.root)
	}
	return commit, nil
}

// defaultBranch asks no remote. A clone made for CI often has the branch only as origin's.
func (r *repository) defaultBranch(ctx context.Context) (string, error) {
	remote, _ := r.git(ctx, r.root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
	configured, _ := r.git(ctx, r.root, "config", "init.defaultBranch")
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
	edited, err := r.list(ctx, r.root, "diff", "--name-only", "-z", "--no-relative", commit, "--")
	if err != nil || slices.ContainsFunc(edited, func(file string) bool { return !isLockFile(file) }) {
		return false, err
	}
	untracked, err := r.list(ctx, r.root, "ls-files", "-z", "--others", "--exclude-standard",
		"--exclude=.terragrunt-cache", "--exclude=.terragrunt-stack", "--exclude=.terraform", "--exclude=*.furrow.tf", "--exclude=.furrow*")
	return !slices.ContainsFunc(untracked, func(file string) bool { return configuration.MatchString(file) && !isLockFile(file) }), err
}

// isLockFile matches the file that init rewrites in a unit's directory.
func isLockFile(file string) bool { return path.Base(file) == ".terraform.lock.hcl" }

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
	t := &tree{root: filepath.Join(resolve(parent), filepath.Base(resolve(r.root))), ref: ref}
	_, err = r.git(ctx, r.root, "-c", "core.hooksPath="+os.DevNull, "worktree", "add", "--detach", "--quiet", t.root, commit)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("checking out %s: %w", ref, err), os.RemoveAll(parent))
	}
	r.worktrees[commit] = t
	return t, nil
}

// untracked lists the files of a worktree that are not in its commit.
func (r *repository) untracked(ctx context.Context, t *tree) ([]string, error) {
	return r.list(ctx, t.root, "ls-files", "-z", "--others")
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
	states, err := newStates(ctx, r, t)
	if err != nil {
		return err
	}
	if len(states) > 0 {
		return fmt.Errorf("state was written in the temporary worktree of %s, which is therefore kept:\n  %s\n"+
			"Move it to safety, and then run: git worktree remove --force %s", t.ref, strings.Join(states, "\n  "), t.root)
	}
	_, err = r.git(ctx, r.root, "worktree", "remove", "--force", t.root)
	return errors.Join(err, os.RemoveAll(filepath.Dir(t.root)))
}

func (r *repository) worktreeOf(path string) *tree {
	if r == nil {
		return nil
	}
	for _, t := range r.worktrees {
		if within(t.root, path) {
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
	rest, _ := below(t.root, path)
	return r.homeOf(rest)
}

// homeOf returns the place in the user's checkout of a path as git spells it.
func (r *repository) homeOf(name string) string {
	name = filepath.FromSlash(name)
	if rest, ok := below(r.prefix, name); ok {
		return filepath.Join(r.start, rest)
	}
	return filepath.Join(r.root, name)
}

// name is the reverse of homeOf, for a path in any tree. One outside the repository starts with "..".
func (r *repository) name(file string) string {
	file = r.home(file)
	if rest, ok := below(r.start, file); ok {
		return filepath.ToSlash(filepath.Join(r.prefix, rest))
	}
	if !within(r.root, file) {
		return relative(resolve(r.root), file)
	}
	return relative(r.root, file)
}

// in is the reverse of home.
func (r *repository) in(t *tree, home string) string {
	if t.root == "" {
		return home
	}
	return filepath.Join(t.root, r.name(home))
}
