package unit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"furrow/config"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
)

// A Store is the place of one state of a unit, for a command that rewrites states. It reaches the state directly where
// it can, and otherwise through the engine. It no longer needs the unit's folder once it is open.
type Store struct {
	Location state.Location

	reader stateReader
	direct *backend.Store     // nil if it takes the engine
	module *engine.Invocation // in an initialized module that has only the backend; nil until it is needed
}

// A Snapshot is a state at one moment.
type Snapshot struct {
	*state.File        // decrypted
	Stored      []byte // as the unit's engine stores it; nil if there is no state
}

// OpenStore opens the state that a unit's applies use. A working directory that was initialized for another state is
// refused, unless leaving reports that the state at that address is being moved to the unit. leaving may be nil.
func (r *Runner) OpenStore(ctx context.Context, u *config.Unit, leaving func(address string) bool) (*Store, error) {
	s, err := r.readAnyBackend(ctx, u)
	if err != nil {
		return nil, err
	}
	l := r.Locate(ctx, s.job)
	if l.Former != "" && leaving != nil && leaving(l.Former) {
		l.Why = ""
	}
	if l.Former != "" && l.Why != "" {
		return nil, fmt.Errorf("%w; run `furrow init` in the unit", l.Err())
	} else if l.Why != "" {
		return nil, l.Err()
	}
	return s.openStore(ctx, l)
}

// OpenToMove is OpenStore for a state that is to be rewritten.
func (r *Runner) OpenToMove(ctx context.Context, u *config.Unit, leaving func(address string) bool) (*Store, error) {
	store, err := r.OpenStore(ctx, u, leaving)
	if err == nil && module.IsHosted(store.Location.Backend) {
		return nil, fmt.Errorf("furrow does not rewrite a state of the %s backend: rename its workspace in that service, "+
			"or move resources with removed and import blocks", store.Location.Backend)
	}
	return store, err
}

// openStore opens a state with the unit's credentials and engine.
func (u *unprepared) openStore(ctx context.Context, l state.Location) (*Store, error) {
	reader, err := u.reader(ctx, &l, false)
	if err != nil {
		return nil, err
	}
	if reader.engine, err = u.runner.chooseEngine(ctx, u.config.Path, u.config.Settings, l.Env); err != nil {
		return nil, err
	}
	return (&Store{reader: reader}).At(ctx, l)
}

// At opens another state with the same engine, such as that of another workspace.
func (s *Store) At(ctx context.Context, l state.Location) (_ *Store, err error) {
	other := &Store{Location: l, reader: s.reader}
	if s.reader.mayUseAnotherServer(ctx, l) {
		return other, nil
	}
	other.direct, err = s.reader.runner.services.Backends.OpenStore(ctx, l)
	if errors.Is(err, backend.ErrUseEngine) || err != nil && engine.IsWrapper(s.reader.engine.Path) {
		err = nil
	}
	return other, err
}

func (s *Store) String() string {
	if s.direct != nil {
		return s.direct.String()
	}
	return s.Location.Address()
}

// Bootstrap creates the bucket and table of the unit's remote_state, if the invocation asks for that.
func (s *Store) Bootstrap(ctx context.Context) error {
	r := s.reader.runner
	return r.bootstrap(ctx, s.reader.remote, engine.Invocation{Dir: s.Location.Dir, Env: s.Location.Env}, r.services.Console.Confirm)
}

// call is a call of the engine on the state.
func (s *Store) call(ctx context.Context, commandLine ...string) (engine.Invocation, error) {
	if s.module == nil {
		// The workspace may not exist yet, which init would refuse.
		l := s.Location
		if l.Kind() == state.Remote {
			l.Workspace = state.DefaultWorkspace
		}
		call, err := s.reader.initModule(ctx, l, s.reader.runner.services.Vault)
		if err != nil {
			return call, err
		}
		if l.Kind() == state.Remote {
			call.Env = call.Env.With(map[string]string{"TF_WORKSPACE": s.Location.WorkspaceName()})
		}
		s.module = &call
	}
	return s.module.Own(commandLine...), nil
}

// Lock is as in backend.Store. Where it takes the engine, that locks the state for each write, and refuses to write over
// a state that has changed.
func (s *Store) Lock(ctx context.Context, operation, id string) (unlock func() error, _ error) {
	if s.direct == nil {
		return func() error { return nil }, nil
	}
	return s.direct.Lock(ctx, operation, id)
}

// Workspaces lists those of the unit that may have a state.
func (s *Store) Workspaces(ctx context.Context) ([]string, error) {
	if s.direct != nil {
		return s.direct.Workspaces(ctx)
	}
	if s.Location.Backend == "http" { // it has no others, and refuses the question
		return []string{state.DefaultWorkspace}, nil
	}
	call, err := s.call(ctx, "workspace", "list")
	if err != nil {
		return nil, err
	}
	listing, err := call.Output(ctx)
	var names []string
	for line := range strings.Lines(engine.WithoutColor(string(listing))) {
		if words := strings.Fields(strings.TrimPrefix(line, "*")); len(words) == 1 {
			names = append(names, words[0])
		}
	}
	return names, err
}

// Peek returns the state as it is, which may be opaque.
func (s *Store) Peek(ctx context.Context) (*state.File, error) {
	if s.direct != nil {
		return s.direct.Read(ctx)
	}
	call, err := s.call(ctx, "state", "pull")
	if err != nil {
		return nil, err
	}
	return s.reader.decode(call.Output(ctx))
}

// Read returns the state. keys is the unit whose encryption it has.
func (s *Store) Read(ctx context.Context, keys *Scratch) (snapshot Snapshot, err error) {
	if snapshot.File, err = s.Peek(ctx); err != nil {
		return snapshot, err
	}
	switch snapshot.Stored = snapshot.Raw; {
	case snapshot.Opaque():
		snapshot.File, err = keys.Unseal(ctx, snapshot.Stored)
	case s.direct == nil && snapshot.Lineage != "": // the engine may have decrypted it
		snapshot.Stored, err = keys.Seal(ctx, snapshot.File)
	}
	return snapshot, err
}

// CheckWrite refuses a state that would lose its encryption here.
func (s *Store) CheckWrite(next Snapshot) error {
	stored, err := state.Parse(next.Stored)
	if err == nil && stored.Opaque() && s.direct == nil && s.Location.Env["TF_ENCRYPTION"] == "" && (s.reader.remote == nil || len(s.reader.remote.Encryption) == 0) {
		return fmt.Errorf("furrow cannot write an encrypted state to %s with the module's own encryption block: "+
			"give its settings in remote_state.encryption or TF_ENCRYPTION", s)
	}
	return err
}

// Replace writes next in the place of last, and reads it back. It fails if the state is no longer last.
func (s *Store) Replace(ctx context.Context, last, next Snapshot) error {
	if s.direct == nil {
		call, err := s.call(ctx, "state", "push", "-")
		if err == nil {
			err = call.Run(ctx, engine.Streams{Stdin: bytes.NewReader(next.Raw)})
		}
		return err
	}
	if err := s.expect(ctx, last); err != nil {
		return err
	}
	if err := s.direct.Replace(ctx, next.Stored); err != nil {
		return err
	}
	return s.expect(ctx, next)
}

// Remove deletes the state, unless it is no longer last. The engines cannot delete a state, so they leave an empty one.
func (s *Store) Remove(ctx context.Context, last Snapshot) error {
	if s.direct != nil {
		if err := s.expect(ctx, last); err != nil {
			return err
		}
		return s.direct.Remove(ctx)
	}
	draft, err := last.Edit()
	if err != nil || last.IsEmpty() {
		return err
	}
	draft.Clear()
	empty, err := draft.File()
	if err != nil {
		return err
	}
	return s.Replace(ctx, last, Snapshot{File: empty})
}

// expect fails unless the stored state is the wanted one. That guards the backends which have no lock.
func (s *Store) expect(ctx context.Context, wanted Snapshot) error {
	present, err := s.direct.Read(ctx)
	if err == nil && !bytes.Equal(present.Raw, wanted.Stored) {
		return fmt.Errorf("another run has changed the state at %s meanwhile", s)
	}
	return err
}

// Sync fills a unit's working directory, and so brings its local state to where its next run uses it. With init it also
// initializes the directory.
func (r *Runner) Sync(ctx context.Context, u *config.Unit, init bool) error {
	job := Job{Unit: u, Args: engine.ParseArgs([]string{"plan", "-input=false"}), Out: r.services.Console.Unit(u.Dir), Many: true}
	defer job.Out.Close()
	return r.onState(ctx, job, func(p *Prepared) error {
		if !init {
			return nil
		}
		return p.withHooks(ctx, func() error { return nil })
	})
}
