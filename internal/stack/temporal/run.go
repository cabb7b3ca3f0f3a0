package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/console"
	"furrow/internal/sys/proc"
	"furrow/internal/unit/approval"
)

// Run is a run that has been started, by this process or another.
type Run struct {
	ID       string
	Schedule *stack.Schedule // as recorded: its units have no configuration
	Settings Settings

	saving     stack.Saving // with the folders of the client that started it
	connection *Connection
	artifacts  artifacts
	execution  string // the first of the workflow
}

// start hands a run to the server. From then on it does not need this process.
func (c *Connection) start(ctx context.Context, s artifacts, order submission, record *runRecord) (*Run, error) {
	in, err := order.upload(ctx, s, record)
	if err != nil || ctx.Err() != nil {
		c.release(ctx, s)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	// A Ctrl-C from here on is for follow, as the server may start the run without the answer arriving.
	options := client.StartWorkflowOptions{ID: s.run, TaskQueue: c.Queue, WorkflowTaskTimeout: 30 * time.Second}
	started, err := c.client.ExecuteWorkflow(context.WithoutCancel(ctx), options, runWorkflow, in)
	if err != nil {
		return nil, fmt.Errorf("%w\nThe run may have started all the same: `furrow attach %s` tells", c.explain(err), s.run)
	}
	return c.newRun(s, record, started.GetRunID())
}

// Attach finds a run, whether it has ended or not. store, if not nil, stands for the artifacts that the run names.
func (c *Connection) Attach(ctx context.Context, id string, store *Store) (*Run, error) {
	first, err := c.firstEvent(ctx, id)
	if isGone(err) {
		return nil, fmt.Errorf("the namespace %s at %s has no run %s: check the name, which `temporal workflow list` shows", c.namespace, c.Address, id)
	} else if err != nil {
		return nil, c.explain(err)
	}
	var in runInput
	started := first.GetWorkflowExecutionStartedEventAttributes()
	if started.GetWorkflowType().GetName() != runWorkflow || converter.GetDefaultDataConverter().FromPayloads(started.GetInput(), &in) != nil {
		return nil, fmt.Errorf("the workflow %s is not a run of furrow", id)
	}
	if store == nil {
		if store, err = c.Store(ctx, in.Artifacts, ""); err != nil {
			return nil, err
		}
	}
	s := artifacts{store, in.Run, in.Version}
	record, err := load[runRecord](ctx, s, runKey)
	if errors.Is(err, errNotFound) {
		return nil, fmt.Errorf("%w\nIf this machine has the artifacts in another place, name it with --artifacts", err)
	} else if err != nil {
		return nil, err
	}
	return c.newRun(s, &record, started.GetFirstExecutionRunId())
}

func (c *Connection) newRun(s artifacts, record *runRecord, execution string) (*Run, error) {
	schedule, err := record.Schedule.Schedule()
	if err != nil {
		return nil, fmt.Errorf("the record of the run %s is damaged: %w", s.run, err)
	}
	return &Run{
		ID: s.run, Schedule: schedule, Settings: record.Settings, saving: record.Saving,
		connection: c, artifacts: s, execution: execution,
	}, nil
}

// Resume follows a run that Attach found, and writes its plans to the folders of saving. The run's own folders are those
// of another machine, so nothing is written there.
func (r *Run) Resume(ctx context.Context, out *console.Console, saving stack.Saving) (*stack.Results, error) {
	plans := r.Schedule.Args.Command() == "plan"
	handsOver := plans && r.saving.Temporary && saving.Plans != ""
	switch {
	case saving.Plans != "" && (r.saving.Plans == "" || r.saving.Temporary && !plans), saving.JSON != "" && r.saving.JSON == "":
		return nil, fmt.Errorf("the run %s saves no such plans: it was started without that flag", r.ID)
	case handsOver:
		if _, err := r.artifacts.lease(ctx); errors.Is(err, errNotFound) {
			return nil, errPlansGone
		}
	case plans && r.saving.Temporary:
		out.Log.Warn("This run is the plan of a --review, and applies nothing. If its client has died, attach with --out-dir to " +
			"keep its plans, and apply them with the same --out-dir.")
	case plans && r.saving.Plans != "" && saving.Plans == "":
		out.Log.Info("The run saves plans. To get them, attach with --out-dir.")
	}
	if plans {
		if err := saving.Clear(discover.Names(r.Schedule.Units())); err != nil {
			return nil, err
		}
	}
	results, err := r.follow(ctx, out, saving)
	if handsOver && err == nil {
		r.connection.releaseIfAbandoned(ctx, r.artifacts)
	}
	return results, err
}

// attachCommand is the command line that follows the run.
func (r *Run) attachCommand() string {
	return fmt.Sprintf("furrow attach --temporal %s %s", r.connection.Address, r.ID)
}

const (
	// pollInterval is how often a client asks what is running.
	pollInterval = time.Second
	// stallNotice is how long no unit may run before a client says so.
	stallNotice = time.Minute
	// closingGrace is how long a client waits for a cancelled run in which no unit runs. Only a worker can close it.
	closingGrace = 15 * time.Second
)

// follow shows the run's output from its beginning until it ends, and writes its plans to the folders of saving.
//
// Ctrl-C, or ctx ending without a signal, cancels the run, and follow waits for the engines to stop. After any other
// signal, as after any error, it returns and the run goes on: a terminal that closes must not interrupt an apply.
func (r *Run) follow(ctx context.Context, out *console.Console, saving stack.Saving) (*stack.Results, error) {
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	v := newView(r, out, saving)
	defer v.close()

	var last runEnd
	var historyErr error
	endings := make(chan chan fetchedEnd, transfers) // in the history's order, though fetched side by side
	go func() {
		defer close(endings)
		last, historyErr = r.readHistory(following, func(e unitEnd) {
			fetched := make(chan fetchedEnd, 1)
			select {
			case endings <- fetched:
				go func() { fetched <- r.fetch(following, e, saving.Plans != "") }()
			case <-following.Done():
			}
		})
	}()

	polls := time.NewTicker(pollInterval)
	defer polls.Stop()
	for signalled := ctx.Done(); ; {
		var err error
		select {
		case fetched, more := <-endings:
			if more {
				err = v.finish(following, <-fetched)
			} else if err = historyErr; err == nil {
				return v.conclude(last), nil
			}
		case <-polls.C:
			if v.poll(following); v.cancelled && time.Since(v.active) > closingGrace {
				err = fmt.Errorf("%w: the run is cancelled, and stays open until a worker closes it", context.Cause(ctx))
			}
		case <-signalled:
			signalled, err = nil, r.onSignal(following, context.Cause(ctx), out)
			v.cancelled, v.active = true, time.Now()
		}
		if err != nil {
			return nil, fmt.Errorf("%w\nThe run does not depend on this process. To follow it again: %s", err, r.attachCommand())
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
	if err := save(halting, r.artifacts, haltKey, true); err != nil {
		out.Log.Warn("A unit that waits for a worker may still begin: " + err.Error())
	}
	out.Log.Warn("Cancelling the run. Nothing more starts, and the engines that are running save their state.")
	return nil
}

// fetchedEnd is a unitEnd with the worker's record of it.
type fetchedEnd struct {
	unitEnd
	record endRecord
	err    error
}

func (r *Run) fetch(ctx context.Context, e unitEnd, withPlans bool) fetchedEnd {
	record, err := load[endRecord](ctx, r.artifacts, e.endKey())
	if err == nil && record.PlansApart && withPlans {
		if record.Plans, err = load[approval.Files](ctx, r.artifacts, e.plansKey()); errors.Is(err, errNotFound) {
			err = errPlansGone
		}
	}
	return fetchedEnd{e, record, err}
}
