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

// peekState reads the state that a call in an initialized directory will use, if that needs no engine.
func (r *Runner) peekState(ctx context.Context, call engine.Invocation) (*state.File, error) {
	if !r.settings.NoStateReads {
		if file, done, err := (stateReader{runner: r, engine: call.Engine}).readDirectly(ctx, lastUsed(call)); done {
			return file, err
		}
	}
	return nil, errors.New("only the engine reads this state")
}
