package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"furrow/internal/stack"
)

// Run is a run that has been started, by this process or another.
type Run struct {
	ID       string
	Schedule *stack.Schedule // as recorded: its units have no configuration
	Settings Settings
	Saving   stack.Saving // with the folders of the client that started it

	connection *Connection
	shelf      shelf
	execution  string // the first of the workflow
}

// Start hands a run to the server. From then on it does not need this process.
func (c *Connection) Start(ctx context.Context, store *Store, order Order) (*Run, error) {
	s := shelf{store, newID(kindOf(order.Schedule.Args))}
	record, err := order.record()
	if err != nil {
		return nil, err
	}
	in, err := order.upload(ctx, s, record)
	if err != nil || ctx.Err() != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	// A Ctrl-C from here on is for Follow, as the server may start the run without the answer arriving.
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
	s := shelf{store, in.Run}
	record, err := load[runRecord](ctx, s, runKey)
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("%w\nIf this machine has the artifacts in another place, name it with --artifacts", err)
	} else if err != nil {
		return nil, err
	}
	return c.newRun(s, &record, started.GetFirstExecutionRunId())
}

func (c *Connection) newRun(s shelf, record *runRecord, execution string) (*Run, error) {
	schedule, err := record.Schedule.Schedule()
	if err != nil {
		return nil, fmt.Errorf("the record of the run %s is damaged: %w", s.run, err)
	}
	return &Run{
		ID: s.run, Schedule: schedule, Settings: record.Settings, Saving: record.Saving,
		connection: c, shelf: s, execution: execution,
	}, nil
}

// AttachCommand is the command line that follows the run.
func (r *Run) AttachCommand() string {
	return fmt.Sprintf("furrow attach --temporal %s %s", r.connection.Address, r.ID)
}
