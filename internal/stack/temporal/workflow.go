package temporal

import (
	"fmt"
	"strconv"
	"time"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"furrow/internal/graph"
	"furrow/internal/stack"
)

// The names under which workers register their work.
const (
	runWorkflow   = "furrow.run"
	checkWorkflow = "furrow.check"
	unitActivity  = "furrow.unit"
	pageActivity  = "furrow.graph"
	haltActivity  = "furrow.halt"
	purgeActivity = "furrow.purge"
	checkActivity = "furrow.probe"
)

// unitQueue is apart from the queue of workflows and their short activities, which must not wait for a free slot.
func unitQueue(queue string) string { return queue + "-units" }

const (
	// repeats is how many workers may try a unit whose command changes nothing.
	repeats = 3
	// longestUnit is only there because Temporal wants a bound. Heartbeats tell a lost worker from a slow one.
	longestUnit = 30 * 24 * time.Hour
)

// runInput is the state of a run when its workflow starts, or continues as new.
type runInput struct {
	reference
	Pages            int           `json:"pages"`
	Policy           stack.Policy  `json:"policy"`
	Parallelism      int           `json:"parallelism"`
	Repeatable       bool          `json:"repeatable,omitempty"`
	HeartbeatTimeout time.Duration `json:"patience"` // after this long a silent worker counts as lost
	Drain            time.Duration `json:"drain"`    // how long units are first held back for the sake of a new history
	Left             unitSet       `json:"left"`     // the units that are still to run
}

// unitSet has a bit for each unit.
type unitSet []byte

func newUnitSet(units int) unitSet  { return make(unitSet, (units+7)/8) }
func (s unitSet) add(unit int)      { s[unit/8] |= 1 << (unit % 8) }
func (s unitSet) has(unit int) bool { return unit/8 < len(s) && s[unit/8]&(1<<(unit%8)) != 0 }

type unitInput struct {
	reference
	Unit int `json:"unit"`
}

type pageInput struct {
	reference
	Page int `json:"page"`
}

// verdict is all that the history says about the end of a unit.
type verdict string

const (
	succeeded verdict = "succeeded"
	failed    verdict = "failed"
	withheld  verdict = "withheld" // not begun, since the run is cancelled or another unit has failed under --fail-fast
	declined  verdict = "declined" // not begun, since the worker was stopping
)

// runStack is the workflow of a run. It completes even if units fail: clients read each unit's verdict in the history.
func runStack(ctx workflow.Context, in runInput) error {
	if !isKnownVersion(in.Version) {
		return otherVersion(in.Version)
	}
	err := dispatchUnits(ctx, in)
	if in.Version > 1 && !workflow.IsContinueAsNewError(err) {
		lasting, _ := workflow.NewDisconnectedContext(ctx) // a cancelled run has secrets too
		lasting = workflow.WithScheduleToCloseTimeout(withShortTimeout(lasting), time.Minute)
		_ = workflow.ExecuteActivity(lasting, purgeActivity, in.reference).Get(lasting, nil) // the client, or the next one, tries again
	}
	return err
}

func dispatchUnits(ctx workflow.Context, in runInput) error {
	g, err := loadGraph(ctx, in)
	if err != nil {
		return err
	}
	d := &dispatcher{in: in, queue: stack.NewQueue(g, in.Left.has, in.Policy), selector: workflow.NewSelector(ctx)}
	for {
		for d.pending < in.Parallelism && ctx.Err() == nil && !d.holdsBack(ctx) {
			unit, ok := d.queue.Next()
			if !ok {
				break
			}
			d.start(ctx, unit)
		}
		if d.pending == 0 {
			break
		}
		d.selector.Select(ctx)
	}
	left := d.queue.Abandon()
	if ctx.Err() != nil || len(left) == 0 {
		return ctx.Err()
	}
	in.Left = newUnitSet(len(g.Nodes()))
	for _, unit := range left {
		in.Left.add(unit)
	}
	return workflow.NewContinueAsNewError(ctx, runWorkflow, in)
}

// dispatcher hands out the units of one execution of the workflow.
type dispatcher struct {
	in       runInput
	queue    *stack.Queue[int]
	selector workflow.Selector

	started, pending int
	halted           bool

	ceiling int  // of the history's length; 0 until the server finds the history long
	overdue bool // the units in progress have not ended within Drain
}

// A history may grow to stretch times the length that the server finds long, and to mostEvents. By default a server finds
// 4,096 events long, and terminates a workflow at 51,200: that leaves room for the ends of mostParallelism units.
const (
	stretch    = 8
	mostEvents = 32_768
)

// holdsBack reports whether units must wait so that the workflow can continue as new, which no activity survives. If a
// slow unit prevents that, the others go on until none is in progress, or until the history has no more room.
func (d *dispatcher) holdsBack(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	if !info.GetContinueAsNewSuggested() || d.started < d.in.Pages { // every execution starts some, however long its graph
		return false
	}
	if d.ceiling == 0 {
		d.ceiling = min(stretch*info.GetCurrentHistoryLength(), mostEvents)
		d.selector.AddFuture(workflow.NewTimer(ctx, d.in.Drain), func(workflow.Future) { d.overdue = true })
	}
	return !d.overdue || d.pending == 0 || info.GetCurrentHistoryLength() >= d.ceiling
}

func (d *dispatcher) start(ctx workflow.Context, unit int) {
	d.started++
	d.pending++
	options := workflow.ActivityOptions{
		ActivityID: fmt.Sprintf(activityID, unit, d.started), TaskQueue: unitQueue(workflow.GetInfo(ctx).TaskQueueName),
		StartToCloseTimeout: longestUnit, HeartbeatTimeout: d.in.HeartbeatTimeout,
		WaitForCancellation: true, // an engine needs time to save its state
		RetryPolicy:         &sdk.RetryPolicy{MaximumAttempts: 1},
	}
	if d.in.Repeatable {
		options.RetryPolicy.MaximumAttempts = repeats
	}
	activity := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), unitActivity, unitInput{d.in.reference, unit})
	d.selector.AddFuture(activity, func(workflow.Future) {
		d.pending--
		var v verdict
		err := activity.Get(ctx, &v)
		if v == declined && ctx.Err() == nil {
			d.start(ctx, unit)
			return
		}
		d.queue.Finish(unit, v == succeeded)
		if err != nil && d.in.Policy.FailFast && !d.halted && ctx.Err() == nil { // a worker that is not lost does this itself
			d.halted = true
			workflow.ExecuteActivity(withShortTimeout(ctx), haltActivity, d.in.reference)
		}
	})
}

// activityID spells the unit's number, and one that makes the ID unique.
const activityID = "%d.%d"

func withShortTimeout(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 30 * time.Second,
		RetryPolicy:         &sdk.RetryPolicy{MaximumAttempts: 20, MaximumInterval: 30 * time.Second},
	})
}

// pageSize keeps a page of the graph at a fifth of Temporal's 2 MB for a payload.
const pageSize = 50_000

// encodeGraph lists for each unit how many it waits for, and then those.
func encodeGraph(nodes []stack.Node) (numbers []int) {
	for _, node := range nodes {
		numbers = append(append(numbers, len(node.After)), node.After...)
	}
	return numbers
}

// decodeGraph undoes encodeGraph.
func decodeGraph(numbers []int) (*graph.DAG[int], error) {
	var units []int
	after := map[int][]int{}
	for unit := 0; len(numbers) > 0; unit++ {
		end := 1 + numbers[0]
		if end < 1 || end > len(numbers) {
			return nil, fmt.Errorf("the graph is damaged at unit %d", unit)
		}
		units, after[unit], numbers = append(units, unit), numbers[1:end], numbers[end:]
	}
	return graph.New(units, func(unit int) []int { return after[unit] }, strconv.Itoa)
}

// loadGraph reads the graph from the artifacts, which takes one activity for each page.
func loadGraph(ctx workflow.Context, in runInput) (*graph.DAG[int], error) {
	var numbers []int
	for page := range in.Pages {
		var more []int
		if err := workflow.ExecuteActivity(withShortTimeout(ctx), pageActivity, pageInput{in.reference, page}).Get(ctx, &more); err != nil {
			return nil, err
		}
		numbers = append(numbers, more...)
	}
	return decodeGraph(numbers)
}
