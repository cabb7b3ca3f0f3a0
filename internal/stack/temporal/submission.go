package temporal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
)

const (
	// defaultParallelism and mostParallelism are well below the 2,000 activities that Temporal lets a workflow have pending.
	defaultParallelism = 500
	mostParallelism    = 1500
	// mostNumbers, of units and edges together, keeps the graph within a third of the 50 MB that a history may have.
	mostNumbers = 2_000_000

	defaultHeartbeatTimeout = time.Minute
	defaultDrain            = time.Minute
	// transfers is how many artifacts are read or written at once.
	transfers = 16
)

// submission is a run that a client asks for.
type submission struct {
	Schedule *stack.Schedule
	Saving   stack.Saving
	Checkout clientCheckout
	Settings Settings

	Parallelism      int           // over all workers; 0 for the default
	HeartbeatTimeout time.Duration // after this long a silent worker counts as lost; 0 for the default
}

// record spells the submission without this machine's paths of units.
func (o submission) record() (*runRecord, error) {
	s := o.Schedule
	record := &runRecord{Origin: o.Checkout.Origin, Settings: o.Settings, Schedule: s.Record(), Saving: o.Saving, Jobs: map[int]job{}}
	// Stand-ins for the plans show which of them a task needs, and by what keys.
	standIns, positions := map[*discover.Component]*preview.Result{}, map[*preview.Result]int{}
	for i, c := range s.Graph.Nodes() {
		if s.Runs(c) {
			standIns[c] = &preview.Result{}
			positions[standIns[c]] = i
		}
	}
	approved := stack.AppliesSet(s.Args, o.Saving.Plans) || s.Args.Command() == "show" && o.Saving.Plans != ""
	for _, c := range s.Units() {
		task := s.Task(c, func(dependency *discover.Component) *preview.Result { return standIns[dependency] })
		if err := o.checkInside(c); err != nil {
			return nil, err
		}
		path, _ := o.Checkout.Relative(task.Path)
		upstream := map[string]int{}
		for key, standIn := range task.Upstream {
			upstream[key] = positions[standIn]
		}
		task.Path, task.Upstream = path, nil
		record.Jobs[positions[standIns[c]]] = job{Task: task, Upstream: upstream, Approved: approved, Scope: s.Scope(c)}
	}
	return record, nil
}

// checkInside refuses a unit that workers would lack, or whose dependency they would: one in another repository, or in
// the worktree that a git filter made of another commit.
func (o submission) checkInside(c *discover.Component) error {
	for _, needed := range append([]*discover.Component{c}, c.Dependencies...) {
		if _, inside := o.Checkout.Relative(needed.Dir); !inside {
			return fmt.Errorf("workers cannot run %s, because they have only commit %.12s of %s, and %s is not in it: "+
				"leave the unit out with --filter, and run it without --temporal", c.Name, o.Checkout.Commit, o.Checkout.Root, needed.Name)
		}
	}
	return nil
}

// upload stores all that the workflow's input refers to.
func (o submission) upload(ctx context.Context, s artifacts, record *runRecord) (runInput, error) {
	nodes := record.Schedule.Nodes
	in := runInput{
		reference: s.reference(), Policy: o.Schedule.Policy, Repeatable: isRepeatable(o.Schedule.Args), Left: newUnitSet(len(nodes)),
		Parallelism:      min(cmp.Or(o.Parallelism, defaultParallelism), mostParallelism),
		HeartbeatTimeout: cmp.Or(o.HeartbeatTimeout, defaultHeartbeatTimeout), Drain: defaultDrain,
	}
	numbers := encodeGraph(nodes)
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
	inRun := map[string]bool{}
	for _, job := range record.Jobs {
		inRun[job.Task.Name] = true
	}
	for unit, job := range record.Jobs {
		if in.Left.add(unit); !job.Approved {
			continue
		}
		group.Go(func() error {
			files, err := approval.Set{Dir: o.Saving.Plans}.Send(job.Task.Name, inRun)
			if err != nil {
				return err
			}
			return save(ctx, s, approvedKey(unit), files)
		})
	}
	return in, group.Wait()
}
