package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"furrow/internal/proc"
)

var (
	fullCommit  = regexp.MustCompile(`^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$`)
	shortCommit = regexp.MustCompile(`^[0-9a-fA-F]{7,}$`)
)

// A remote is a git repository and the means to reach it. go-getter's own git support is not used: it runs git
// with the process's environment instead of the unit's, and cannot tell which commit a branch names.
type remote struct {
	url    string
	ref    string // as the user wrote it; empty for the default branch
	sshKey string // base64
	env    proc.Env
}

func newRemote(u url.URL, env proc.Env) remote {
	query := u.Query()
	r := remote{ref: query.Get("ref"), sshKey: query.Get("sshkey"), env: gitEnv(env)}
	for _, param := range []string{"ref", "sshkey", "depth"} { // every fetch is as shallow as the server allows
		query.Del(param)
	}
	u.RawQuery = query.Encode()
	r.url = u.String()
	return r
}

// A revision is what to check out.
type revision struct {
	name   string // a full ref name or commit hash that the server can send by itself; otherwise empty
	commit string // a hash, or an expression that needs the whole history
}

// gitRefs maps full ref names to commits.
type gitRefs map[string]string

func (f *Fetcher) fromGit(ctx context.Context, r request) (snapshot, error) {
	repo := newRemote(r.addr.root, r.env)
	rev, err := f.resolve(ctx, repo)
	if err != nil {
		return snapshot{}, err
	}
	key := ""
	if shortCommit.MatchString(rev.commit) {
		key = repo.key(rev.commit)
	}
	return f.obtain(ctx, r, key, func(dir string) error { return repo.checkout(ctx, rev, dir) })
}

func (r remote) key(rev string) string { return "git " + r.url + " " + rev }

// resolve asks the repository what a branch or tag means today. A commit needs no asking.
func (f *Fetcher) resolve(ctx context.Context, repo remote) (revision, error) {
	switch {
	case fullCommit.MatchString(repo.ref):
		return revision{name: repo.ref, commit: strings.ToLower(repo.ref)}, nil
	case shortCommit.MatchString(repo.ref) && f.store.has(repo.key(repo.ref)):
		return revision{commit: repo.ref}, nil
	}
	refs, err := f.listRefs(ctx, repo)
	if err != nil {
		// Tags are meant not to move, so a machine that is offline may go on with one. A branch has no such claim.
		if commit := f.store.recall(repo.key(repo.ref)); ctx.Err() == nil && fullCommit.MatchString(commit) && f.store.has(repo.key(commit)) {
			f.log.Warn(Redact(fmt.Sprintf("Cannot reach %s; taking the tag %s for commit %.12s, as in the last run: %v", repo.url, repo.ref, commit, err)))
			return revision{name: commit, commit: commit}, nil
		}
		return revision{}, err
	}
	ref := cmp.Or(repo.ref, "HEAD")
	for _, name := range []string{ref, "refs/" + ref, "refs/tags/" + ref, "refs/heads/" + ref, "refs/heads/" + strings.TrimPrefix(ref, "origin/")} {
		if commit, ok := refs[name]; ok {
			if strings.HasPrefix(name, "refs/tags/") {
				f.store.remember(repo.key(repo.ref), commit)
			}
			return revision{name: name, commit: commit}, nil
		}
	}
	return revision{commit: ref}, nil
}

func (f *Fetcher) listRefs(ctx context.Context, repo remote) (gitRefs, error) {
	return f.refs.do(repo.url+" "+repo.sshKey, repo.env, func() (gitRefs, error) {
		// Outside any repository, so that the settings of the user's checkout do not apply.
		listing, err := repo.git(ctx, os.TempDir(), "ls-remote", "--", repo.url)
		refs := gitRefs{}
		for line := range strings.Lines(listing) {
			commit, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
			refs[strings.TrimSuffix(name, "^{}")] = commit // an annotated tag's commit follows the tag
		}
		return refs, err
	})
}

// checkout fills dir with the files of a revision, submodules included, and no history.
func (r remote) checkout(ctx context.Context, rev revision, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	create := []string{"init", "--quiet", "--template="}
	if len(rev.commit) == 64 {
		create = append(create, "--object-format=sha256")
	}
	if _, err := r.git(ctx, dir, create...); err != nil {
		return err
	}
	if _, err := r.git(ctx, dir, "remote", "add", "--", "origin", r.url); err != nil {
		return err
	}
	commit, err := r.fetch(ctx, rev, dir)
	if err != nil {
		return err
	}
	if _, err := r.git(ctx, dir, "checkout", "--quiet", "--detach", commit); err != nil {
		return err
	}
	if exists(filepath.Join(dir, ".gitmodules")) {
		if _, err := r.git(ctx, dir, "submodule", "update", "--quiet", "--init", "--recursive"); err != nil {
			return err
		}
	}
	return os.RemoveAll(filepath.Join(dir, ".git"))
}

// fetch gets the one commit if the server allows it and the branch has not just moved, and otherwise everything.
func (r remote) fetch(ctx context.Context, rev revision, dir string) (commit string, err error) {
	find := func() string {
		out, _ := r.git(ctx, dir, "rev-parse", "--verify", "--quiet", "--end-of-options", rev.commit+"^{commit}")
		return strings.TrimSpace(out)
	}
	all := []string{"fetch", "--quiet", "--tags", "origin"}
	if rev.name != "" {
		if _, err := r.git(ctx, dir, "fetch", "--quiet", "--no-tags", "--depth=1", "--", "origin", rev.name); err == nil {
			if commit := find(); commit != "" {
				return commit, nil
			}
			all = append(all, "--unshallow")
		}
	}
	if _, err := r.git(ctx, dir, all...); err != nil {
		return "", err
	}
	if commit := find(); commit != "" {
		return commit, nil
	}
	return "", fmt.Errorf("the repository has no branch, tag or commit %q; check the source's ?ref=", cmp.Or(r.ref, "HEAD"))
}

// git runs git with the address's SSH key, if it has one.
func (r remote) git(ctx context.Context, dir string, args ...string) (string, error) {
	if r.sshKey == "" {
		return git(ctx, dir, r.env, args...)
	}
	// A "+" that the user did not escape was decoded as a space.
	key, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(r.sshKey, " ", "+"))
	if err != nil {
		return "", fmt.Errorf("the source's ?sshkey= is not base64: %w", err)
	}
	file, err := os.CreateTemp("", "furrow-ssh-key-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(key)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	return git(ctx, dir, r.env.With(proc.Env{
		"GIT_SSH_COMMAND":     cmp.Or(r.env["GIT_SSH_COMMAND"], "ssh") + ` -i "$FURROW_SSH_KEY_FILE"`,
		"FURROW_SSH_KEY_FILE": filepath.ToSlash(file.Name()),
	}), args...)
}

func git(ctx context.Context, dir string, env proc.Env, args ...string) (string, error) {
	out, err := proc.Output(ctx, proc.Command{Path: "git", Args: args, Dir: dir, Env: env})
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		// Not wrapped: git's exit code must not become furrow's.
		return "", fmt.Errorf("git %s failed: %s", args[0], strings.TrimSpace(exit.Stderr))
	}
	return string(out), err
}

// gitEnv drops the variables that would turn git on the user's own repository, as happens inside a git hook.
func gitEnv(env proc.Env) proc.Env {
	env = env.With(nil)
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_SHALLOW_FILE"} {
		delete(env, name)
	}
	return env
}
