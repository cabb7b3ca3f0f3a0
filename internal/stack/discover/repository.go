package discover

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/sys/git"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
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

// defaultBranch asks no remote. A clone made for CI often has the branch only as origin's.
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
