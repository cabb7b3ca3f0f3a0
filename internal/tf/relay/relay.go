// Package relay spares an engine the fixed cost of its providers.
//
// By itself, each engine call hashes a provider's package, starts it three or more times, and has it build the schemas
// of all its types. With the relay, the engine is told through TF_REATTACH_PROVIDERS to connect to a server instead. That
// server is a copy of this program, which runs for one call, in the engine's directory and environment. It answers the
// schema calls from a cache, trimmed to the types in use, and passes every other call to a real provider process.
//
// The engine skips its own checks of a reattached provider, so the relay makes them. It never reports a fault: in any
// doubt it leaves the call to the engine, which then refuses in its own words.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"furrow/internal/sys/memo"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
)

// variable tells an engine where its providers are running.
const variable = "TF_REATTACH_PROVIDERS"

// largeSchema is the size in bytes from which a schema is cached and trimmed. A smaller one costs a few milliseconds,
// which is less than reading the state to trim it.
const largeSchema = 256 << 10

// A Relay holds what the calls of one run share. It is safe for concurrent use.
type Relay struct {
	cache       cache
	largeSchema int

	engines   memo.Map[string, program] // by the file's stamp
	checksums memo.Map[string, string]  // by the package's stamp
}

// New returns a Relay that keeps schemas and checksums in dir.
func New(dir string) *Relay { return &Relay{cache: cache{dir}, largeSchema: largeSchema} }

// Route is the [engine.Route] through a Relay, for the calls of one unit.
type Route struct {
	Relay *Relay
	Files *module.Cache // may be nil
	// ReadState returns the state that a call will use. After an error, schemas are not trimmed.
	ReadState func(context.Context, engine.Invocation) (*state.File, error)
	Log       *slog.Logger
}

// Run makes the call, through the relay if that is certain to give the same result.
func (r Route) Run(ctx context.Context, call engine.Invocation, streams engine.Streams) error {
	if !usesProviders(call) {
		return call.Run(ctx, streams)
	}
	job, code, err := r.admit(call)
	var s *session
	if err == nil {
		s, err = startSession(ctx, call, job)
	}
	if err != nil {
		r.Log.Debug("The provider relay is left out, because " + err.Error())
		return call.Run(ctx, streams)
	}
	var keep selection
	if s.Large {
		if keep, err = r.selectTypes(ctx, call, code); err != nil {
			r.Log.Debug("The provider relay passes on whole schemas, because " + err.Error())
		}
	}
	r.Log.Debug("The provider relay serves this call")
	relayed := call
	relayed.Env = call.Env.With(proc.Env{variable: s.Reattach})
	s.begin(keep)
	err = relayed.Run(ctx, streams)
	report := s.end()
	if errors.Is(err, engine.ErrNoSchema) && keep.Trim && !report.Applied && ctx.Err() == nil {
		// Another run may have added a type to the state since it was read, perhaps while the engine waited for the lock.
		r.Log.Warn("The engine lacks the schema of a resource type. Running it again without the relay, which trims schemas.")
		return call.Run(ctx, streams)
	}
	return showCrashes(err, report.Crashes, streams.Stderr)
}

// selectTypes adds the types of the state to those that the code names.
func (r Route) selectTypes(ctx context.Context, call engine.Invocation, code *code) (selection, error) {
	states := code.states
	switch command := call.Args.Command(); {
	case code.opaque:
		return selection{}, errors.New("only the engine can read the file that it is given")
	case command == "import":
		return selection{}, errors.New("an import may bring in objects of other types")
	case states == nil && command != "validate":
		file, err := r.ReadState(ctx, call)
		if err != nil {
			return selection{}, fmt.Errorf("the state cannot be read: %w", err)
		}
		states = []*state.File{file}
	}
	return code.selection(states)
}

// showCrashes prints what the engine would after a failure, had it started the providers itself.
func showCrashes(err error, crashes []crash, stderr io.Writer) error {
	exit, failed := errors.AsType[*proc.ExitError](err)
	if !failed {
		return err
	}
	for _, c := range crashes {
		text := fmt.Sprintf("\nStack trace from the %[1]s plugin:\n\n%[2]s\n\nError: The %[1]s plugin crashed!\n\n"+
			"This is a bug in the provider. Its maintainers can find the cause from the trace above.\n", c.Program, c.Trace)
		if exit.Stderr += text; stderr != nil {
			_, _ = io.WriteString(stderr, text) // the call has failed already
		}
	}
	return err
}
