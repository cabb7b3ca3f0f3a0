package checkout

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"furrow/internal/proc"
)

// Pool keeps the checkouts of one machine. A run takes the first that is free, so that there are no more than ever ran
// at once, a fetch brings only what is new, and paths, which may end up in plans, stay the same from run to run.
type Pool struct {
	Dir string
	Env proc.Env
	Log *slog.Logger
}

// Copy is a checkout that no other run uses until it is released.
type Copy struct {
	Root string
	lock *flock.Flock
}

// Release lets another run have the checkout.
func (c *Copy) Release() { _ = c.lock.Close() }

var commitHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// Take returns a checkout of the commit. What the last run left in it, such as initialized working directories, stays
// only if that run had the same commit and purpose.
func (p Pool) Take(ctx context.Context, origin Origin, purpose string) (*Copy, error) {
	if !commitHash.MatchString(origin.Commit) || !filepath.IsLocal(origin.Folder) {
		return nil, fmt.Errorf("cannot check out %q into %q", origin.Commit, origin.Folder)
	}
	family := filepath.Join(p.Dir, fmt.Sprintf("%.6x", sha256.Sum256([]byte(origin.Remote+"\n"+origin.Folder))))
	stamp := fmt.Sprintf("1 %s %x\n", origin.Commit, sha256.Sum256([]byte(purpose)))
	for n := 1; ; n++ {
		slot := filepath.Join(family, strconv.Itoa(n))
		c := &Copy{Root: filepath.Join(slot, origin.Folder), lock: flock.New(filepath.Join(slot, ".furrow-lock"))}
		if err := os.MkdirAll(c.Root, 0o700); err != nil {
			return nil, err
		}
		if free, err := c.lock.TryLock(); err != nil {
			return nil, fmt.Errorf("locking %s: %w", slot, err)
		} else if !free {
			continue
		}
		err := repository{c.Root, p.Env}.update(ctx, origin, filepath.Join(slot, ".furrow-stamp"), stamp)
		if err == nil {
			return c, nil
		}
		if c.Release(); !errors.Is(err, errHoldsState) {
			return nil, fmt.Errorf("checking out commit %.12s of %s: %w", origin.Commit, origin.Remote, err)
		}
		p.Log.Warn(fmt.Sprintf("The checkout %s is set aside, because %v. Push or remove that file.", c.Root, err))
	}
}

var errHoldsState = errors.New("it holds a state that its backend may lack")

// update makes the checkout that of the commit. The stamp is absent for as long as it is neither that nor the last one.
func (r repository) update(ctx context.Context, origin Origin, stampFile, stamp string) error {
	create := []string{"init", "--quiet", "--template="}
	if len(origin.Commit) == 64 {
		create = append(create, "--object-format=sha256")
	}
	if _, err := r.git(ctx, create...); err != nil {
		return err
	}
	if err := r.checkNoState(ctx); err != nil {
		return err
	}
	last, _ := os.ReadFile(stampFile)
	if err := os.RemoveAll(stampFile); err != nil {
		return err
	}
	steps := [][]string{{"checkout", "--quiet", "--force", "--detach", origin.Commit}}
	if string(last) != stamp {
		if err := r.fetch(ctx, origin); err != nil {
			return err
		}
		steps = append(steps, []string{"clean", "-ffdxq"})
	}
	for _, step := range steps {
		if _, err := r.git(ctx, step...); err != nil {
			return err
		}
	}
	if err := r.updateSubmodules(ctx, string(last) != stamp); err != nil {
		return err
	}
	return os.WriteFile(stampFile, []byte(stamp), 0o600)
}

func (r repository) updateSubmodules(ctx context.Context, clean bool) error {
	if _, err := os.Stat(filepath.Join(r.dir, ".gitmodules")); err != nil {
		return nil
	}
	_, err := r.git(ctx, "submodule", "--quiet", "sync", "--recursive")
	if err == nil {
		_, err = r.git(ctx, "submodule", "--quiet", "update", "--init", "--recursive", "--force")
	}
	if err == nil && clean {
		_, err = r.git(ctx, "submodule", "--quiet", "foreach", "--recursive", "git clean -ffdxq")
	}
	return err
}

// checkNoState looks for the file that an engine leaves when it cannot reach its backend at the end of an apply.
func (r repository) checkNoState(ctx context.Context) error {
	return filepath.WalkDir(r.dir, func(path string, entry os.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".terraform"):
			return filepath.SkipDir
		case entry.Name() != "errored.tfstate" && entry.Name() != "terraform.tfstate":
			return nil
		}
		if tracked, _ := r.git(ctx, "--literal-pathspecs", "ls-files", "--", path); strings.TrimSpace(tracked) != "" {
			return nil
		}
		return fmt.Errorf("%w: %s", errHoldsState, path)
	})
}

// fetch gets the one commit if the server allows that, and otherwise all branches and tags.
func (r repository) fetch(ctx context.Context, origin Origin) error {
	if _, err := r.git(ctx, "config", "remote.origin.url", origin.Remote); err != nil {
		return err
	}
	if _, err := r.git(ctx, "fetch", "--quiet", "--no-tags", "--depth=1", "origin", origin.Commit); err == nil {
		return nil
	}
	const wholeHistory = "--depth=2147483647" // --unshallow, which git refuses for a repository that is not shallow
	if _, err := r.git(ctx, "fetch", "--quiet", "--tags", "--force", wholeHistory, "origin", "+refs/heads/*:refs/remotes/origin/*"); err != nil {
		return err
	}
	if _, err := r.git(ctx, "cat-file", "-e", origin.Commit); err != nil {
		return errors.New("the remote no longer has it: push it again")
	}
	return nil
}
