package files

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	vaultPrefix = "furrow-plan-"
	lockName    = "lock"
)

// Vault is a private directory for what must not outlive a run. It goes when it is closed, and at once if furrow is
// killed. If the machine itself stops, the next run removes it. The zero value is ready, and safe for concurrent use.
type Vault struct {
	// Parent is where the vault is made; empty for the system's temporary directory.
	Parent string

	open    sync.Once
	err     error
	root    string
	lock    *flock.Flock
	release func()
}

// IsVault reports whether a folder of this name is a vault.
func IsVault(name string) bool { return strings.HasPrefix(name, vaultPrefix) }

// Root returns the vault's own directory, which lies in Parent and has nothing but the vault's lock at first.
func (v *Vault) Root() (string, error) {
	v.open.Do(func() { v.err = v.create() })
	return v.root, v.err
}

// Dir makes a new, empty directory in the vault.
func (v *Vault) Dir() (string, error) {
	if _, err := v.Root(); err != nil {
		return "", err
	}
	return os.MkdirTemp(v.root, "")
}

// DirWith makes a new directory in the vault with one file at a relative path, and returns the folder of that file.
func (v *Vault) DirWith(name string, content []byte) (string, error) {
	dir, err := v.Dir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	return filepath.Dir(path), errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
}

func (v *Vault) create() error {
	if v.Parent != "" {
		_ = os.MkdirAll(v.Parent, 0o755) // the next call reports a failure
	}
	root, err := os.MkdirTemp(v.Parent, vaultPrefix)
	if err != nil {
		return err
	}
	if root, err = filepath.Abs(root); err != nil {
		return err
	}
	if v.root, err = filepath.EvalSymlinks(root); err != nil {
		return err
	}
	v.lock, v.release = flock.New(filepath.Join(v.root, lockName)), removeAtExit(v.root)
	_, _ = v.lock.TryLock() // where locks do not work, no sweep gets one either
	sweep(filepath.Dir(v.root))
	return nil
}

// Close removes the vault with all that is in it.
func (v *Vault) Close() error {
	if v.open.Do(func() { v.err = os.ErrClosed }); v.root == "" {
		return nil
	}
	defer v.release()
	return errors.Join(v.lock.Close(), os.RemoveAll(v.root))
}

// sweep removes the vaults that no process holds. A young one may be about to be locked.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if ours, _ := filepath.Match(vaultPrefix+"[0-9]*", entry.Name()); !ours || !entry.IsDir() {
			continue
		}
		path := filepath.Join(parent, entry.Name(), lockName)
		if info, err := os.Lstat(path); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		lock := flock.New(path)
		if free, _ := lock.TryLock(); free {
			_ = lock.Close()
			_ = os.RemoveAll(filepath.Dir(path))
		}
	}
}
