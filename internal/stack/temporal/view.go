package temporal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/console"
	"furrow/internal/unit/approval"
)

// view is what a client has shown of a run. One goroutine owns it.
type view struct {
	run      *Run
	console  *console.Console
	progress *console.Progress
	saving   stack.Saving
	results  *stack.Results

	units   []*discover.Component
	queue   *stack.Queue[*discover.Component]           // follows the workflow's, to tell what a failure held up
	blocked map[*discover.Component]*discover.Component // by which failure
	shown   map[int]*display
	ended   map[int]bool
	active  time.Time // when a unit was last seen to run

	cancelled bool // by this client
	cutOff    bool // the server did not answer the last poll
}

// display is a unit whose output has begun.
type display struct {
	attempt
	out    *console.Unit
	worker string
	chunks int // how many of this attempt's have been shown
}

func newView(r *Run, out *console.Console, saving stack.Saving) *view {
	s := r.Schedule
	return &view{
		run: r, console: out, progress: out.Progress(len(s.Units())), saving: saving, results: stack.NewResults(s),
		units: s.Graph.Nodes(), queue: stack.NewQueue(s.Graph, s.Runs, s.Policy), active: time.Now(),
		blocked: map[*discover.Component]*discover.Component{}, shown: map[int]*display{}, ended: map[int]bool{},
	}
}

func (v *view) close() {
	for _, d := range v.shown {
		d.out.Close()
	}
	v.progress.Close()
}

// poll shows what running units have printed. What it misses is shown when they end.
func (v *view) poll(ctx context.Context) {
	running, err := v.run.running(ctx)
	if err != nil && !v.cutOff {
		v.console.Log.Warn("The Temporal server does not say which units are running, so their output waits: " + err.Error())
	}
	v.cutOff = err != nil
	for _, s := range running {
		if s.unit >= len(v.units) || v.ended[s.unit] {
			continue
		}
		v.active = time.Now()
		if d := v.display(ctx, s.attempt, s.worker); !printsDocuments(v.run.Schedule.Args) {
			_ = v.showChunks(ctx, d, math.MaxInt)
		}
	}
	if time.Since(v.active) > stallNotice && !v.cancelled && !v.cutOff {
		v.active = time.Now()
		v.console.Log.Warn("No worker has a unit of this run. It waits until one is started, or has room.")
	}
}

// display moves a unit's output on to an attempt, past what is left of the earlier ones.
func (v *view) display(ctx context.Context, a attempt, worker string) *display {
	d, name := v.shown[a.unit], v.units[a.unit].Name
	if d == nil {
		d = &display{attempt: attempt{a.unit, 1}, out: v.console.Unit(filepath.Join(v.console.Dir(), filepath.FromSlash(name)))}
		v.shown[a.unit] = d
		v.progress.Start(name)
	}
	for ; d.number < a.number; d.number, d.chunks, d.worker = d.number+1, 0, "" {
		if !printsDocuments(v.run.Schedule.Args) {
			_ = v.showChunks(ctx, d, math.MaxInt)
		}
		d.out.Log.Warn("The unit's worker was lost, so another one runs it again")
	}
	if d.worker == "" && worker != "" {
		d.worker = worker
		d.out.Log.Debug("The worker is " + worker)
	}
	return d
}

// showChunks shows an attempt's log up to a chunk, or to the first that cannot be read.
func (v *view) showChunks(ctx context.Context, d *display, chunks int) error {
	for ; d.chunks < chunks; d.chunks++ {
		pieces, err := load[[]piece](ctx, v.run.artifacts, d.logKey(d.chunks))
		if err != nil {
			return err
		}
		replay(pieces, d.out)
	}
	return nil
}

// finish shows the rest of a unit's output, saves its plans and enters it in the results.
func (v *view) finish(ctx context.Context, a fetchedEnd) error {
	if a.unit >= len(v.units) {
		return errors.New("the run's artifacts do not belong to its workflow")
	}
	c, d := v.units[a.unit], v.display(ctx, a.attempt, a.worker)
	end := stack.End{Started: a.started, Ended: a.ended}
	switch {
	case a.verdict == "" || errors.Is(a.err, errNotFound):
		_ = v.showChunks(ctx, d, math.MaxInt)
		replay(a.record.Log, d.out) // a worker that was only cut off from the server has left one
		end.Err = errors.New(v.explainMissingEnd(a.unitEnd))
		d.out.Log.Error(end.Err.Error())
	case a.err != nil:
		return a.err
	default:
		if err := errors.Join(v.showChunks(ctx, d, a.record.Chunks), v.savePlans(c.Name, a.record)); err != nil {
			return err
		}
		replay(a.record.Log, d.out)
		if a.record.Lock != "" {
			d.out.Log.Warn("The unit was planned without the state's lock, which another plan holds, most likely the lost one. " +
				"If that has stopped, run this in the unit before you apply: furrow force-unlock " + a.record.Lock)
		}
		end = stack.End{Outcome: a.record.Outcome, Started: a.record.Started, Ended: a.record.Ended}
		if a.record.Failure != nil {
			end.Err = a.record.Failure
		}
	}
	d.out.Close()
	delete(v.shown, a.unit)
	v.ended[a.unit], v.active = true, time.Now()
	if v.results.Finish(c, end) == report.Failed {
		v.progress.Finish(c.Name, console.Failed)
	} else {
		v.progress.Finish(c.Name, console.Succeeded)
	}
	for _, skip := range v.queue.Finish(c, a.verdict == succeeded) {
		if v.blocked[skip.Node] = skip.Cause; !v.run.Schedule.Policy.FailFast { // which also lists the units that are running
			v.progress.Finish(skip.Node.Name, console.Skipped)
		}
	}
	return nil
}

// explainMissingEnd explains a unit of which the worker left no record.
func (v *view) explainMissingEnd(e unitEnd) string {
	switch args := v.run.Schedule.Args; {
	case e.verdict != "":
		return fmt.Sprintf("the unit %s on the worker %s, but its result is not among the artifacts: see that worker's log", e.verdict, e.worker)
	case e.refusal != "":
		return e.refusal
	case isRepeatable(args):
		return fmt.Sprintf("the worker %s was lost, in attempt %d at this unit: see whether it ran out of memory", e.worker, e.number)
	default:
		return interrupted(args, "the worker "+e.worker+" was lost")
	}
}

func (v *view) savePlans(name string, record endRecord) (err error) {
	if v.saving.Plans != "" {
		err = approval.Set{Dir: v.saving.Plans}.Receive(name, record.Plans, v.run.Schedule.Policy.IgnoreOrder)
	}
	if err != nil && v.run.Schedule.Args.Command() != "plan" { // only a note of progress, as in a read-only folder
		v.console.Log.Debug("The progress was not recorded: " + err.Error())
		return nil
	}
	if err == nil && v.saving.JSON != "" {
		err = approval.Set{Dir: v.saving.JSON}.Import(name, record.JSON)
	}
	return err
}

// errHalted keeps a run from passing for a success when it was halted by a failure or a Ctrl-C that its history lacks.
var errHalted = errors.New("workers were told to start no more units")

// conclude enters the units that never ran.
func (v *view) conclude(last runEnd) *stack.Results {
	for i, c := range v.units {
		if v.run.Schedule.Runs(c) && !v.ended[i] {
			v.results.Skip(c, v.blocked[c])
		}
	}
	v.results.SetElapsed(last.elapsed)
	if last.stopped == nil && v.results.Err() == nil && len(v.results.With(report.EarlyExit)) > 0 {
		last.stopped = errHalted
	}
	v.results.Stopped = last.stopped
	return v.results
}
