package temporal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"furrow/internal/stack"
	"furrow/internal/sys/console"
	"furrow/internal/sys/proc"
)

const (
	// lookInterval is how often a client asks what is running.
	lookInterval = time.Second
	// stallNotice is how long no unit may run before a client says so.
	stallNotice = time.Minute
	// closingGrace is how long a client waits for a cancelled run in which no unit runs. Only a worker can close it.
	closingGrace = 15 * time.Second
)

// Result is a run that has ended.
type Result struct {
	Ledger *stack.Ledger
	// Stopped says why it ended before every unit had its turn, or is nil.
	Stopped error
}

// Follow shows the run's output from its beginning until it ends, and writes its plans to the folders of saving.
//
// Ctrl-C, or ctx ending without a signal, cancels the run, and Follow waits for the engines to stop. After any other
// signal, as after any error, it returns and the run goes on: a terminal that closes must not interrupt an apply.
func (r *Run) Follow(ctx context.Context, out *console.Console, saving stack.Saving) (Result, error) {
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	v := newView(r, out, saving)
	defer v.close()

	var last finale
	var historyErr error
	endings := make(chan chan arrival, transfers) // in the history's order, though fetched side by side
	go func() {
		defer close(endings)
		last, historyErr = r.readHistory(following, func(e ending) {
			fetched := make(chan arrival, 1)
			select {
			case endings <- fetched:
				go func() { fetched <- r.fetch(following, e) }()
			case <-following.Done():
			}
		})
	}()

	looks := time.NewTicker(lookInterval)
	defer looks.Stop()
	for signalled := ctx.Done(); ; {
		var err error
		select {
		case fetched, more := <-endings:
			if more {
				err = v.finish(following, <-fetched)
			} else if err = historyErr; err == nil {
				return v.conclude(last), nil
			}
		case <-looks.C:
			if v.look(following); v.cancelled && time.Since(v.active) > closingGrace {
				err = fmt.Errorf("%w: the run is cancelled, and stays open until a worker closes it", context.Cause(ctx))
			}
		case <-signalled:
			signalled, err = nil, r.onSignal(following, context.Cause(ctx), out)
			v.cancelled, v.active = true, time.Now()
		}
		if err != nil {
			return Result{}, fmt.Errorf("%w\nThe run does not depend on this process. To follow it again: %s", err, r.AttachCommand())
		}
	}
}

func (r *Run) onSignal(ctx context.Context, cause error, out *console.Console) error {
	if interrupt, ok := errors.AsType[*proc.Interrupt](cause); ok && interrupt.Signal != os.Interrupt {
		return cause
	}
	if err := r.connection.client.CancelWorkflow(ctx, r.ID, ""); err != nil && !isGone(err) {
		return fmt.Errorf("the run was not cancelled: %w", r.connection.explain(err))
	}
	// The server hands out the units in its queue until a worker has acted on the cancellation.
	halting, cancel := context.WithTimeout(ctx, closingGrace)
	defer cancel()
	if err := save(halting, r.shelf, haltKey, true); err != nil {
		out.Log.Warn("A unit that waits for a worker may still begin: " + err.Error())
	}
	out.Log.Warn("Cancelling the run. Nothing more starts, and the engines that are running save their state.")
	return nil
}

// arrival is an ending with the worker's account of it.
type arrival struct {
	ending
	record endRecord
	err    error
}

func (r *Run) fetch(ctx context.Context, e ending) arrival {
	record, err := load[endRecord](ctx, r.shelf, e.endKey())
	return arrival{e, record, err}
}
