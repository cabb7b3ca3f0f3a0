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
	"strings"
	"time"

	"furrow/internal/sys/files"
	"furrow/internal/sys/git"
	"furrow/internal/sys/proc"
)

// A remote is a git repository and the means to reach it. go-getter's own git support is not used: it runs git
// with the process's environment instead of the unit's, and cannot tell which commit a branch names.
type remote struct {
	url        string
	ref        string // as the user wrote it; empty for the default branch
	sshKey     string // base64
	env        proc.Env
	stallLimit time.Duration
	watchdog   *watchdog // set while git talks to the server
}

func (f *Fetcher) newRemote(u url.URL, env proc.Env) remote {
	query := u.Query()
	r := remote{ref: query.Get("ref"), sshKey: query.Get("sshkey"), env: env, stallLimit: f.stallLimit}
	for _, param := range []string{"ref", "sshkey", "depth"} { // every fetch is as shallow as the server allows
		query.Del(param)
	}
	u.RawQuery = query.Encode()
	r.url = u.String()
	return r
}

// checkout fills dir with the files of a revision, submodules included, and no history. It returns the commit.
func (r remote) checkout(ctx context.Context, rev revision, dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	create := []string{"init", "--quiet", "--template="}
	if len(rev.commit) == 64 {
		create = append(create, "--object-format=sha256")
	}
	if _, err := r.git(ctx, dir, create...); err != nil {
		return "", err
	}
	if _, err := r.git(ctx, dir, "remote", "add", "--", "origin", r.url); err != nil {
		return "", err
	}
	commit, err := r.fetch(ctx, rev, dir)
	if err != nil {
		return "", err
	}
	if _, err := r.git(ctx, dir, "checkout", "--quiet", "--detach", commit); err != nil {
		return "", err
	}
	if files.Exists(filepath.Join(dir, ".gitmodules")) {
		if _, err := r.transfer(ctx, dir, "submodule", "update", "--progress", "--init", "--recursive"); err != nil {
			return "", err
		}
	}
	return commit, os.RemoveAll(filepath.Join(dir, ".git"))
}

// fetch gets the one commit if the server allows it and the branch has not just moved, and otherwise everything.
func (r remote) fetch(ctx context.Context, rev revision, dir string) (commit string, err error) {
	find := func() string {
		out, _ := r.git(ctx, dir, "rev-parse", "--verify", "--quiet", "--end-of-options", rev.commit+"^{commit}")
		return strings.TrimSpace(out)
	}
	all := []string{"fetch", "--progress", "--tags", "origin"}
	if rev.name != "" {
		_, err := r.transfer(ctx, dir, "fetch", "--progress", "--no-tags", "--depth=1", "--", "origin", rev.name)
		if _, stalled := errors.AsType[stallError](err); stalled {
			return "", err
		} else if err == nil {
			if commit := find(); commit != "" {
				return commit, nil
			}
			all = append(all, "--unshallow")
		}
	}
	if _, err := r.transfer(ctx, dir, all...); err != nil {
		return "", err
	}
	if commit := find(); commit != "" {
		return commit, nil
	}
	return "", fmt.Errorf("the repository has no branch, tag or commit %q; check the source's ?ref=", cmp.Or(r.ref, "HEAD"))
}

// transfer runs a command of git that talks to the server, and ends it if the server falls silent. Where git may be
// waiting for the user to type a password, only its own limit for HTTP applies.
func (r remote) transfer(ctx context.Context, dir string, args ...string) (string, error) {
	// Maintenance would go on in the background, and write into a .git that is being deleted.
	args = append([]string{"-c", "maintenance.auto=false", "-c", "gc.auto=0"}, args...)
	if proc.CanPrompt() {
		r.env = proc.Env{"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": fmt.Sprint(int(r.stallLimit.Seconds()))}.With(r.env)
		return r.git(ctx, dir, args...)
	}
	r.watchdog = watch(ctx, r.stallLimit)
	defer r.watchdog.stop()
	// The trace shows the refs as they arrive. Without the setting, git receives a small pack without a meter.
	r.env = r.env.With(proc.Env{"GIT_TRACE_PACKET": "2"})
	out, err := r.git(r.watchdog.ctx, dir, append([]string{"-c", "fetch.unpackLimit=1"}, args...)...)
	return out, r.watchdog.explain(err)
}

// git runs git with the address's SSH key, if it has one.
func (r remote) git(ctx context.Context, dir string, args ...string) (string, error) {
	client := git.New(r.env)
	if r.watchdog != nil {
		client = client.Reporting(r.watchdog)
	}
	if r.sshKey == "" {
		return client.Run(ctx, dir, args...)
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
	return client.With(proc.Env{
		"GIT_SSH_COMMAND":     cmp.Or(r.env["GIT_SSH_COMMAND"], "ssh") + ` -i "$FURROW_SSH_KEY_FILE"`,
		"FURROW_SSH_KEY_FILE": filepath.ToSlash(file.Name()),
	}).Run(ctx, dir, args...)
}
