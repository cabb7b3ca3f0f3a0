package unit

import (
	"context"
	"errors"

	"furrow/internal/tf/engine"
	"furrow/internal/tf/relay"
	"furrow/internal/tf/state"
)

// route is the way that the unit's engine calls take: through the provider relay, unless that is off.
func (p *Prepared) route() engine.Route {
	if p.runner.relay == nil {
		return nil
	}
	return relay.Route{Relay: p.runner.relay, Files: p.files, ReadState: p.runner.peekState, Log: p.log()}
}

// Relays reports whether the provider relay serves the engine that units use unless they name another.
func (r *Runner) Relays(ctx context.Context) bool {
	found, err := r.engines.Locate(ctx, r.settings.Engine, r.settings.StartDir, r.services.Env)
	return err == nil && r.relay != nil && r.relay.Serves(engine.Invocation{Engine: found, Dir: r.settings.StartDir, Env: r.services.Env})
}

// peekState reads the state that a call in an initialized directory will use, if that needs no engine.
func (r *Runner) peekState(ctx context.Context, call engine.Invocation) (*state.File, error) {
	if !r.settings.NoStateReads {
		if file, done, err := (stateReader{runner: r, engine: call.Engine}).readDirectly(ctx, state.LastUsed(call)); done {
			return file, err
		}
	}
	return nil, errors.New("only the engine reads this state")
}
