// Package move renames a unit, or moves resources from the state of one unit to that of another.
//
// Both go the same way: lock the states, prove by plans that nothing would be created or destroyed, keep backups, write
// the destination, and only then take from the source. Each step looks at what is there and does what is left to do, so
// a move that was interrupted finishes when it is run again. A record in the units' folders keeps other runs out meanwhile.
package move

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"furrow/internal/stack"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
	"furrow/internal/unit/workdir"
)

// A Move is one command line.
type Move struct {
	Settings stack.Settings
	Console  *console.Console

	From, To  string     // the units' folders; absolute
	Resources []Resource // empty for a move of the whole unit
	DryRun    bool
	// Command is what a user is told to run if the move is interrupted.
	Command string
}

// A run is a Move under way.
type run struct {
	Move
	record  record
	opened  []*stack.Repository
	unlocks []func() error
	// staleLocks says that a killed run may have left locks of states which this one has not taken over yet.
	staleLocks bool
	backups    string // the folder of this run's backups; empty until there is one
}

// Run makes the move. After an error, either nothing has changed or the error says to run the command again.
func (m Move) Run(ctx context.Context) (err error) {
	if files.Within(m.From, m.To) && (len(m.Resources) == 0 || m.From == m.To) || files.Same(m.From, m.To) {
		return fmt.Errorf("%s is, or lies in, %s", m.name(m.To), m.name(m.From))
	}
	if len(m.Resources) == 0 {
		if err := os.MkdirAll(m.To, 0o777); err != nil { // to hold the lock and the record
			return err
		}
		defer removeEmpty(m.To)
	}
	env, release, err := unit.LockFolders(ctx, m.Settings.Env, m.Console.Log, slices.DeleteFunc([]string{m.From, m.To}, isAbsent)...)
	if err != nil {
		return err
	}
	defer release()
	r := &run{Move: m}
	r.Settings.Env = env
	if err := r.readRecord(); err != nil {
		return err
	}
	if len(m.Resources) == 0 {
		err = r.rename(ctx)
	} else {
		err = r.moveResources(ctx)
	}
	return r.end(err)
}

func isAbsent(path string) bool { return !files.Exists(path) }

// removeEmpty removes a folder, and those above it, for as long as they are empty.
func removeEmpty(dir string) {
	for files.IsDir(dir) && files.Resolve(dir) == filepath.Join(files.Resolve(filepath.Dir(dir)), filepath.Base(dir)) && os.Remove(dir) == nil {
		dir = filepath.Dir(dir)
	}
}

// end releases all that the run holds. It takes back what a move has prepared unless a state may have been written.
func (r *run) end(failure error) error {
	err := errors.Join(failure, r.unlock())
	for _, repository := range r.opened {
		repository.Close()
	}
	switch {
	case r.record.Writing && err != nil:
		return fmt.Errorf("%w\nThe move has not finished, and no resource is lost. Run the command again", err)
	case !r.record.Writing:
		if undoErr := r.undo(); undoErr != nil {
			return errors.Join(err, undoErr)
		}
	}
	if r.record.LockID != "" { // the next run needs that to release the locks
		return err
	}
	return errors.Join(err, r.removeRecord())
}

// name spells a path from the start directory.
func (m Move) name(path string) string { return files.Relative(m.Settings.Unit.StartDir, path) }

// say prints a line of the result.
func (r *run) say(line string) { fmt.Fprintln(r.Console.Stdout, line) }

// step logs what is about to be done.
func (r *run) step(what string) { r.Console.Log.Debug("Next step of the move: " + what) }

// open returns the repository as it is on disk now.
func (r *run) open() *stack.Repository {
	repository := stack.Open(r.Settings, r.Console, engine.ParseArgs([]string{"plan"}))
	r.opened = append(r.opened, repository)
	return repository
}

// lock takes the locks of some states. A dry run takes none.
func (r *run) lock(ctx context.Context, stores ...*unit.Store) error {
	if r.DryRun {
		return nil
	}
	if r.record.LockID == "" {
		r.record.LockID = uuid.NewString()
	}
	if err := r.writeRecord(); err != nil {
		return err
	}
	for _, store := range stores {
		r.step("lock " + store.String())
		unlock, err := store.Lock(ctx, "furrow move", r.record.LockID)
		if err != nil {
			return err
		}
		r.unlocks = append(r.unlocks, unlock)
	}
	r.staleLocks = false
	return nil
}

func (r *run) unlock() (err error) {
	for _, unlock := range slices.Backward(r.unlocks) {
		r.step("unlock a state")
		err = errors.Join(err, unlock())
	}
	if r.unlocks, r.staleLocks = nil, r.staleLocks || err != nil; !r.staleLocks {
		r.record.LockID = ""
	}
	return err
}

// backupDir makes the folder of this run's backups.
func (r *run) backupDir() (_ string, err error) {
	if r.backups == "" {
		parent := workdir.BackupDir(r.To)
		if err := os.MkdirAll(parent, 0o777); err != nil {
			return "", err
		}
		r.backups, err = os.MkdirTemp(parent, time.Now().UTC().Format("20060102T150405Z-"))
	}
	return r.backups, err
}

// backUp keeps a state as it was stored. end is "from" or "to".
func (r *run) backUp(end string, store *unit.Store, last unit.Snapshot) error {
	if last.Stored == nil {
		return nil
	}
	dir, err := r.backupDir()
	if err != nil {
		return err
	}
	return files.Write(filepath.Join(dir, end+"."+store.Location.WorkspaceName()+".backup"), last.Stored, 0o600)
}

// beginWriting notes that the move can no longer be taken back.
func (r *run) beginWriting() error {
	r.step("begin to write")
	r.record.Writing = true
	return r.writeRecord()
}

// keepDestination writes the destination again if taking from the source has changed it. Two addresses can lead to one
// state, as through a link or an access point.
func keepDestination(ctx context.Context, from, to *unit.Store, keys *unit.Scratch, written unit.Snapshot) error {
	present, err := to.Read(ctx, keys)
	if err != nil {
		return err
	}
	if kept, err := holdsAll(present, written, false); kept || err != nil {
		return err
	}
	return errors.Join(fmt.Errorf("%s and %s are one state, which has been put back", from, to), to.Replace(ctx, present, written))
}

// holdsAll reports whether a state has an object at each address at which another has one. With same they must be equal.
func holdsAll(holder, other unit.Snapshot, same bool) (bool, error) {
	held, heldErr := holder.Edit()
	wanted, wantedErr := other.Edit()
	if err := errors.Join(heldErr, wantedErr); err != nil {
		return false, err
	}
	for address, object := range wanted.Objects {
		if present, has := held.Objects[address]; !object.IsData() && (!has || same && !present.Same(object)) {
			return false, nil
		}
	}
	return true, nil
}

// sayDone ends the output of a move.
func (r *run) sayDone(result string) {
	if r.say(result); r.backups != "" {
		r.say("Backups are in " + r.name(r.backups) + ".")
	}
}
