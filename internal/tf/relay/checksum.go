package relay

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/dirhash"

	"furrow/internal/tf/module"
)

// clockStep is the coarsest time stamp of a file system. A file that changed more recently than this can change again
// and keep its stamp.
const clockStep = 2 * time.Second

// verify checks an installed provider against the lock file. It returns the program as the engine would name it, and
// the package's checksum.
func (r *Relay) verify(root module.Root, pin module.Pin) (program, checksum string, _ error) {
	spelled := filepath.Join(root.DataDir(), "providers", pin.Source, pin.Version, runtime.GOOS+"_"+runtime.GOARCH)
	dir, err := filepath.EvalSymlinks(root.Path(spelled))
	if err != nil {
		return "", "", err
	}
	name, err := executableIn(dir, path.Base(pin.Source))
	if err != nil {
		return "", "", err
	}
	checksum, err = r.checksum(dir, pin.Hashes)
	if err == nil && !slices.Contains(pin.Hashes, checksum) {
		err = errors.New("its package has none of the lock file's checksums")
	}
	return filepath.Join(spelled, name), checksum, err
}

// executableIn picks a package's program by the engines' rule.
func executableIn(dir, providerType string) (string, error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		rest, found := strings.CutPrefix(entry.Name(), "terraform-provider-"+providerType)
		if found && !entry.IsDir() && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			return entry.Name(), nil
		}
	}
	return "", errors.Join(err, errors.New("its package has no program"))
}

// checksum returns a package's "h1:" checksum. It reads the files only if they have changed since they were last seen
// to have one of the expected checksums.
func (r *Relay) checksum(dir string, expected []string) (string, error) {
	stamp, changed, err := stampPackage(dir)
	if err != nil {
		return "", err
	}
	if time.Since(changed) < clockStep {
		return dirhash.HashDir(dir, "", dirhash.Hash1)
	}
	if i := slices.IndexFunc(expected, func(checksum string) bool { return r.cache.hasVerified(stamp, checksum) }); i >= 0 {
		return expected[i], nil
	}
	return r.checksums.Try(stamp, func() (string, error) {
		checksum, err := dirhash.HashDir(dir, "", dirhash.Hash1)
		if err == nil {
			r.cache.noteVerified(stamp, checksum)
		}
		return checksum, err
	})
}

// stampPackage is stampFile for all the files of a package.
func stampPackage(dir string) (stamp string, changed time.Time, _ error) {
	names, err := dirhash.DirFiles(dir, "")
	if err != nil {
		return "", changed, err
	}
	var stamps []string
	for _, name := range names {
		own, at, err := stampFile(filepath.Join(dir, name))
		if err != nil {
			return "", changed, err
		}
		if stamps = append(stamps, name, own); at.After(changed) {
			changed = at
		}
	}
	return strings.Join(stamps, "\x00"), changed, nil
}
