package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
)

const (
	storeFormat = "v1"
	// abandonedAfter is the age at which a scratch folder is taken for that of a killed run.
	abandonedAfter = 7 * 24 * time.Hour
)

// A store holds downloads for all runs on the machine. An entry is a folder named by the hash of its key, with the
// files in "tree" and their digest in "digest". It appears whole, by one rename, and is checked before each use.
type store struct {
	dir string
	log *slog.Logger

	mu      sync.Mutex
	scratch string // this run's own folder, once made
}

func newStore(cacheDir string, log *slog.Logger) *store {
	return &store{dir: filepath.Join(cacheDir, "sources", storeFormat), log: log}
}

// open makes the store's folders at the first download. Without a usable cache the store lasts for one run.
func (s *store) open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scratch != "" {
		return nil
	}
	scratch, err := "", errors.New("there is no cache directory")
	if filepath.IsAbs(s.dir) {
		scratch, err = newScratch(filepath.Join(s.dir, "scratch"))
	}
	if err != nil {
		s.log.Debug("Downloads are not kept: " + err.Error())
		if scratch, err = os.MkdirTemp("", "furrow-sources-"); err != nil {
			return err
		}
		s.dir = scratch
	}
	s.scratch = scratch
	return nil
}

func newScratch(parent string) (string, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	others, _ := os.ReadDir(parent) // tidying is optional
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(filepath.Join(parent, other.Name()))
		}
	}
	return os.MkdirTemp(parent, "")
}

func (s *store) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return os.RemoveAll(s.scratch)
}

// temporary returns what fill writes to a folder that does not exist yet and lasts until close.
func (s *store) temporary(fill func(dir string) error) (Snapshot, error) {
	if err := s.open(); err != nil {
		return Snapshot{}, err
	}
	entry, err := os.MkdirTemp(s.scratch, "")
	if err != nil {
		return Snapshot{}, err
	}
	dir := filepath.Join(entry, "tree")
	if err := fill(dir); err != nil {
		return Snapshot{}, errors.Join(err, os.RemoveAll(entry))
	}
	listed, err := scanDownload(dir)
	return Snapshot{Dir: dir, Files: listed}, err
}

// permanent returns the entry for key, which one process fills if it is missing or damaged, or if update is set.
func (s *store) permanent(ctx context.Context, key string, update bool, fill func(dir string) error) (Snapshot, error) {
	entry, err := s.path(key)
	if err != nil {
		return Snapshot{}, err
	}
	done := console.WaitingFor(s.log, "another run that is downloading the same source, and holds "+entry+".lock")
	unlock, err := files.Lock(ctx, entry+".lock")
	if done(); err != nil {
		return Snapshot{}, err
	}
	defer unlock()
	held, intact := readEntry(entry)
	if intact && !update {
		return held, nil
	}
	if !intact && files.Exists(entry) {
		s.log.Warn("The download in " + entry + " is damaged; fetching it again")
	}
	fresh, err := s.temporary(fill)
	if err != nil {
		return Snapshot{}, err
	}
	if intact && Digest(held.Files) == Digest(fresh.Files) {
		return held, nil // other runs may be reading it
	}
	return publish(fresh, entry)
}

// has reports whether the key has an entry, intact or not.
func (s *store) has(key string) bool {
	entry, err := s.path(key)
	return err == nil && files.Exists(entry)
}

// remember stores a short text, which recall returns in later runs. Losing it does no harm.
func (s *store) remember(key, text string) {
	if file, err := s.path(key); err == nil {
		_ = files.UpdateUnsynced(file+".note", []byte(text), 0o600)
	}
}

func (s *store) recall(key string) string {
	file, err := s.path(key)
	if err != nil {
		return ""
	}
	text, _ := os.ReadFile(file + ".note")
	return string(text)
}

// path hashes the key, which may hold credentials.
func (s *store) path(key string) (string, error) {
	if err := s.open(); err != nil {
		return "", err
	}
	return filepath.Join(s.dir, checksum([]byte(key))[:40]), nil
}

func readEntry(entry string) (held Snapshot, intact bool) {
	digest, err := os.ReadFile(filepath.Join(entry, "digest"))
	if err != nil {
		return Snapshot{}, false
	}
	held.Dir = filepath.Join(entry, "tree")
	held.Files, err = scanDownload(held.Dir)
	return held, err == nil && Digest(held.Files) == string(digest)
}

func publish(fresh Snapshot, entry string) (Snapshot, error) {
	staged := filepath.Dir(fresh.Dir)
	if err := os.WriteFile(filepath.Join(staged, "digest"), []byte(Digest(fresh.Files)), 0o600); err != nil {
		return Snapshot{}, err
	}
	if err := os.RemoveAll(entry); err != nil {
		return Snapshot{}, err
	}
	if err := os.Rename(staged, entry); err != nil {
		return Snapshot{}, err
	}
	fresh.Dir = filepath.Join(entry, "tree")
	for i, e := range fresh.Files {
		fresh.Files[i].Path = filepath.Join(fresh.Dir, e.Name)
	}
	return fresh, nil
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
