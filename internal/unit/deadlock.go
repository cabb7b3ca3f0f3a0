package unit

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// This file finds processes on one machine that wait for each other's locks, and picks the one that goes first.
//
// Locks have ids of letters and digits. A waiter's held locks are those that stay taken until it ends.

// waitBoard is a directory in which waiters leave a file for each held lock. A file counts for as long as it is locked, so
// those of a process that was killed mislead nobody.
type waitBoard string

func waitPrefix(held string) string { return "furrow-wait-" + held + "-" }

// Announce tells others of a wait, until withdraw is called. Where that fails, the wait is merely not seen.
func (b waitBoard) Announce(wanted string, held []string) (withdraw func()) {
	var notes []*flock.Flock
	for _, id := range held {
		if file, err := os.CreateTemp(string(b), waitPrefix(id)+wanted+"-*"); err == nil {
			note := flock.New(file.Name())
			_, _ = file.Close(), note.Lock()
			notes = append(notes, note)
		}
	}
	return func() {
		for _, note := range notes {
			_, _ = note.Unlock(), os.Remove(note.Path())
		}
	}
}

// GoesFirst reports whether a wait closes a circle of waits, and is the one in it that wants the lowest id.
func (b waitBoard) GoesFirst(wanted string, held []string) bool {
	if len(held) == 0 {
		return false
	}
	reached := []string{wanted}
	for i := 0; i < len(reached); i++ {
		for _, next := range b.awaitedUnder(reached[i]) {
			if next > wanted && !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return slices.ContainsFunc(reached, func(id string) bool { return slices.Contains(held, id) })
}

// awaitedUnder lists the locks that must come free before a held one can.
func (b waitBoard) awaitedUnder(held string) (wanted []string) {
	names, _ := fs.Glob(os.DirFS(string(b)), waitPrefix(held)+"*")
	for _, name := range names {
		note := flock.New(filepath.Join(string(b), name), flock.SetFlag(os.O_RDONLY))
		if free, err := note.TryRLock(); err == nil && !free {
			id, _, _ := strings.Cut(strings.TrimPrefix(name, waitPrefix(held)), "-")
			wanted = append(wanted, id)
		}
		_ = note.Unlock()
	}
	return wanted
}
