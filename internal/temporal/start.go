package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"golang.org/x/sync/errgroup"

	"furrow/internal/artifact"
	"furrow/internal/engine"
	"furrow/internal/stack"
	"furrow/internal/stack/approval"
	"furrow/internal/stack/discovery"
	"furrow/internal/stack/preview"
	"furrow/internal/temporal/checkout"
)

const (
	// defaultParallelism and mostParallelism are well below the 2,000 activities that Temporal lets a workflow have pending.
	defaultParallelism = 500
	mostParallelism    = 1500
	// mostNumbers, of units and edges together, keeps the graph within a third of the 50 MB that a history may have.
	mostNumbers = 2_000_000

	defaultPatience = time.Minute
	// transfers is how many artifacts are read or written at once.
	transfers = 16
)

// Order is a run that a client asks for.
type Order struct {
	Schedule *stack.Schedule
	Saving   stack.Saving
	Checkout checkout.Local
	Settings Settings

	Parallelism int           // over all workers; 0 for the default
	Patience    time.Duration // after this long a silent worker counts as lost; 0 for the default
}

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
func (c *Connection) Start(ctx context.Context, store *artifact.Store, order Order) (*Run, error) {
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

// kindOf is the word for a command that may show in Temporal.
func kindOf(args engine.Args) string {
	if command := args.Command(); isRepeatable(args) || command == "apply" || command == "destroy" {
		return command
	}
	return "run"
}

// isRepeatable reports whether a command may be started again when nobody knows how far it came.
func isRepeatable(args engine.Args) bool {
	return slices.Contains([]string{"plan", "validate", "output", "show", "graph", "providers", "version"}, args.Command())
}

func (o Order) record() (*runRecord, error) {
	s := o.Schedule
	record := &runRecord{Origin: o.Checkout.Origin, Settings: o.Settings, Schedule: s.Record(), Saving: o.Saving, Jobs: map[int]job{}}
	// Stand-ins for the plans show which of them a task needs, and by what keys.
	standIns, positions := map[*discovery.Component]*preview.Result{}, map[*preview.Result]int{}
	for i, c := range s.Graph.Nodes() {
		if s.Runs(c) {
			standIns[c] = &preview.Result{}
			positions[standIns[c]] = i
		}
	}
	approved := stack.AppliesSet(s.Args, o.Saving.Plans) || s.Args.Command() == "show" && o.Saving.Plans != ""
	for _, c := range s.Units() {
		task := s.Task(c, func(dependency *discovery.Component) *preview.Result { return standIns[dependency] })
		if err := o.checkInside(c); err != nil {
			return nil, err
		}
		path, _ := o.Checkout.Relative(task.Path)
		upstream := map[string]int{}
		for key, standIn := range task.Upstream {
			upstream[key] = positions[standIn]
		}
		task.Path, task.Upstream = path, nil
		record.Jobs[positions[standIns[c]]] = job{Task: task, Upstream: upstream, Approved: approved}
	}
	return record, nil
}

// checkInside refuses a unit that workers would lack, or whose dependency they would: one in another repository, or in
// the worktree that a git filter made of another commit.
func (o Order) checkInside(c *discovery.Component) error {
	for _, needed := range append([]*discovery.Component{c}, c.Dependencies...) {
		if _, inside := o.Checkout.Relative(needed.Dir); !inside {
			return fmt.Errorf("workers cannot run %s, because they have only commit %.12s of %s, and %s is not in it: "+
				"leave the unit out with --filter, and run it without --temporal", c.Name, o.Checkout.Commit, o.Checkout.Root, needed.Name)
		}
	}
	return nil
}

// upload stores all that the workflow's input refers to.
func (o Order) upload(ctx context.Context, s shelf, record *runRecord) (runInput, error) {
	nodes := record.Schedule.Nodes
	in := runInput{
		reference: s.reference(), Policy: o.Schedule.Policy, Repeatable: isRepeatable(o.Schedule.Args), Left: newUnitSet(len(nodes)),
		Parallelism: min(cmp.Or(o.Parallelism, defaultParallelism), mostParallelism), Patience: cmp.Or(o.Patience, defaultPatience),
	}
	after := make([][]int, len(nodes))
	for i, node := range nodes {
		after[i] = node.After
	}
	numbers := encodeGraph(after)
	if len(numbers) > mostNumbers {
		return in, fmt.Errorf("the run has %d units and dependencies, and the limit is %d: split it with --filter", len(numbers), mostNumbers)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	group.Go(func() error { return save(ctx, s, runKey, record) })
	for page := range slices.Chunk(numbers, pageSize) {
		key := pageKey(in.Pages)
		in.Pages++
		group.Go(func() error { return save(ctx, s, key, page) })
	}
	for unit, job := range record.Jobs {
		if in.Left.add(unit); !job.Approved {
			continue
		}
		group.Go(func() error {
			files, err := approval.Set{Dir: o.Saving.Plans}.Export(job.Task.Name)
			if err != nil {
				return err
			}
			return save(ctx, s, approvedKey(unit), files)
		})
	}
	return in, group.Wait()
}

// Attach finds a run, whether it has ended or not. store, if not nil, stands for the artifacts that the run names.
func (c *Connection) Attach(ctx context.Context, id string, store *artifact.Store) (*Run, error) {
	first, err := c.firstEvent(ctx, id)
	if _, missing := errors.AsType[*serviceerror.NotFound](err); missing {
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
	if errors.Is(err, artifact.ErrNotFound) {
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
