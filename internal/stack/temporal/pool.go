package temporal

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
	"time"

	"github.com/gofrs/flock"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// checkoutPool keeps the checkouts of one machine. A run takes the first that is free, so that there are no more than ever ran
// at once, a fetch brings only what is new, and paths, which may end up in plans, stay the same from run to run.
type checkoutPool struct {
	Dir string
	Env proc.Env
	Log *slog.Logger
}

// pooledCheckout is a checkout that no other run uses until it is released.
type pooledCheckout struct {
	Root string
	slot string // the folder around Root, for the pool's own files
	lock *flock.Flock
}

// The pool's files in a slot.
const (
	lockFile     = ".furrow-lock"
	stampFile    = ".furrow-stamp"    // the commit and purpose of the checkout
	guardFile    = ".furrow-guard"    // an engine may be changing infrastructure from here
	orphanedFile = ".furrow-orphaned" // as old as the discovery that a guard had outlived its worker
)

// orphanLife is how long an interrupted engine may take to finish what it had begun.
const orphanLife = 24 * time.Hour

// Guard keeps the checkout from other runs even if this process dies. Its lock ends with it, but its engines go on, and
// may still need their directory to save a state in.
func (c *pooledCheckout) Guard() error {
	return os.WriteFile(filepath.Join(c.slot, guardFile), nil, 0o600)
}

// Release lets another run have the checkout.
func (c *pooledCheckout) Release() {
	_ = os.Remove(filepath.Join(c.slot, guardFile)) // one that stays only sets the checkout aside
	_ = c.lock.Close()
}

// setAside is why a checkout that is not locked must be left as it is, and what ends that.
type setAside string

func (s setAside) Error() string { return string(s) }

// checkNoOrphan fails while an engine may live on in the checkout of a worker that died.
func (c *pooledCheckout) checkNoOrphan() error {
	guard, orphaned := filepath.Join(c.slot, guardFile), filepath.Join(c.slot, orphanedFile)
	if files.Exists(guard) {
		if err := files.Write(orphaned, nil, 0o600); err != nil {
			return err
		}
		if err := os.Remove(guard); err != nil {
			return err
		}
	}
	if info, err := os.Stat(orphaned); err == nil && time.Since(info.ModTime()) < orphanLife {
		return setAside("its last worker died, and an engine may still be running there. That ends after a day, or when you delete " + orphaned)
	}
	return os.RemoveAll(orphaned)
}

var commitHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// Take returns a checkout of the commit. What the last run left in it, such as initialized working directories, stays
// only if that run had the same commit and purpose.
func (p checkoutPool) Take(ctx context.Context, from Origin, purpose string) (*pooledCheckout, error) {
	if !commitHash.MatchString(from.Commit) || !filepath.IsLocal(from.Folder) {
		return nil, fmt.Errorf("cannot check out %q into %q", from.Commit, from.Folder)
	}
	family := filepath.Join(p.Dir, fmt.Sprintf("%.6x", sha256.Sum256([]byte(from.Remote+"\n"+from.Folder))))
	stamp := fmt.Sprintf("1 %s %x\n", from.Commit, sha256.Sum256([]byte(purpose)))
	for n := 1; ; n++ {
		slot := filepath.Join(family, strconv.Itoa(n))
		c := &pooledCheckout{Root: filepath.Join(slot, from.Folder), slot: slot, lock: flock.New(filepath.Join(slot, lockFile))}
		if err := os.MkdirAll(c.Root, 0o700); err != nil {
			return nil, err
		}
		if free, err := c.lock.TryLock(); err != nil {
			return nil, fmt.Errorf("locking %s: %w", slot, err)
		} else if !free {
			continue
		}
		err := c.checkNoOrphan()
		if err == nil {
			err = repository{c.Root, p.Env}.update(ctx, from, filepath.Join(slot, stampFile), stamp)
		}
		if err == nil {
			return c, nil
		}
		_ = c.lock.Close()
		if _, aside := errors.AsType[setAside](err); !aside {
			return nil, fmt.Errorf("checking out commit %.12s of %s: %w", from.Commit, from.Remote, err)
		}
		p.Log.Warn(fmt.Sprintf("The checkout %s is set aside, because %v", c.Root, err))
	}
}

// update makes the checkout that of the commit. The stamp is absent for as long as it is neither that nor the last one.
func (r repository) update(ctx context.Context, from Origin, stampPath, stamp string) error {
	if err := r.checkNoState(ctx); err != nil {
		return err
	}
	last, _ := os.ReadFile(stampPath)
	if err := os.RemoveAll(stampPath); err != nil {
		return err
	}
	// Without a .git of its own, git would work on a repository further up.
	anew := len(last) == 0 || !files.IsDir(filepath.Join(r.dir, ".git"))
	changed := anew || string(last) != stamp
	if anew {
		if err := r.create(ctx, from); err != nil {
			return err
		}
	}
	steps := [][]string{{"checkout", "--quiet", "--force", "--detach", from.Commit}}
	if changed {
		if err := r.fetch(ctx, from); err != nil {
			return err
		}
		steps = append(steps, []string{"clean", "-ffdxq"})
	}
	for _, step := range steps {
		if _, err := r.git(ctx, step...); err != nil {
			return err
		}
	}
	if err := r.updateSubmodules(ctx, changed); err != nil {
		return err
	}
	return os.WriteFile(stampPath, []byte(stamp), 0o600)
}

// create starts from nothing, since an update that was cut short may have left git's own locks behind.
func (r repository) create(ctx context.Context, from Origin) error {
	if err := errors.Join(os.RemoveAll(r.dir), os.Mkdir(r.dir, 0o700)); err != nil {
		return err
	}
	args := []string{"init", "--quiet", "--template="}
	if len(from.Commit) == 64 {
		args = append(args, "--object-format=sha256")
	}
	_, err := r.git(ctx, args...)
	return err
}

func (r repository) updateSubmodules(ctx context.Context, clean bool) error {
	if !files.Exists(filepath.Join(r.dir, ".gitmodules")) {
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

// checkNoState polls for the file that an engine leaves when it cannot reach its backend at the end of an apply.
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
		return setAside("it holds a state that its backend may lack. Push or remove " + path)
	})
}

// fetch gets the one commit if the server allows that, and otherwise all branches and tags.
func (r repository) fetch(ctx context.Context, from Origin) error {
	if _, err := r.git(ctx, "config", "remote.origin.url", from.Remote); err != nil {
		return err
	}
	if _, err := r.git(ctx, "fetch", "--quiet", "--no-tags", "--depth=1", "origin", from.Commit); err == nil {
		return nil
	}
	const wholeHistory = "--depth=2147483647" // --unshallow, which git refuses for a repository that is not shallow
	if _, err := r.git(ctx, "fetch", "--quiet", "--tags", "--force", wholeHistory, "origin", "+refs/heads/*:refs/remotes/origin/*"); err != nil {
		return err
	}
	if _, err := r.git(ctx, "cat-file", "-e", from.Commit); err != nil {
		return errors.New("the remote no longer has it: push it again")
	}
	return nil
}
