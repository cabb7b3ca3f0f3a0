package stack

import (
	"context"
	"time"

	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/console"
	"furrow/internal/unit"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/rules"
)

// Task is the run of one unit. It survives a round trip through JSON, and may hold secrets.
type Task struct {
	Name string   `json:"name"`
	Path string   `json:"path"` // of the unit's configuration
	Args []string `json:"args"`
	Home string   `json:"home,omitempty"` // as in unit.Job
	// Shows is the command under review, if the task is its plan.
	Shows string `json:"shows,omitempty"`

	Feeds    bool                       `json:"feeds,omitempty"`    // other units will be planned with its outputs
	Upstream map[string]*preview.Result `json:"upstream,omitempty"` // the plans of its dependencies, by preview.Key
}

// Outcome is how a task that succeeded went. It survives a round trip through JSON, and Plan may hold secrets.
type Outcome struct {
	Changes bool            `json:"changes,omitempty"` // the engine answered -detailed-exitcode with 2
	Skipped bool            `json:"skipped,omitempty"` // the unit's configuration asked for no run
	Retried string          `json:"retried,omitempty"` // the label of a retry block
	Ignored string          `json:"ignored,omitempty"` // the label of an ignore block
	Plan    *preview.Result `json:"plan,omitempty"`

	Findings []rules.Finding `json:"findings,omitempty"` // as in unit.Result
}

// Executor runs one unit, and shows its output and its failure. It is called concurrently.
type Executor interface {
	Execute(ctx context.Context, task Task) (Outcome, error)
}

// run runs the schedule, at most parallelism units at once. When ctx ends nothing more starts, and run waits for the rest.
func (s *Schedule) run(ctx context.Context, executor Executor, parallelism int, progress *console.Progress) *Results {
	type ending struct {
		unit *discover.Component
		End
	}
	results, q := NewResults(s), NewQueue(s.Graph, s.Runs, s.Policy)
	done := make(chan ending)
	for running := 0; ; running-- {
		for ; running < parallelism && ctx.Err() == nil; running++ {
			c, ok := q.Next()
			if !ok {
				break
			}
			task := s.Task(c, results.Planned)
			progress.Start(c.Name)
			go func() { done <- ending{c, execute(ctx, executor, task)} }()
		}
		if running == 0 {
			break
		}
		e := <-done
		if results.Finish(e.unit, e.End) == report.Failed {
			progress.Finish(e.unit.Name, console.Failed)
		} else {
			progress.Finish(e.unit.Name, console.Succeeded)
		}
		for _, skip := range q.Finish(e.unit, e.Err == nil) {
			results.Skip(skip.Node, skip.Cause)
			progress.Finish(skip.Node.Name, console.Skipped)
		}
	}
	for _, c := range q.Abandon() {
		results.Skip(c, nil)
	}
	return results
}

func execute(ctx context.Context, executor Executor, task Task) End {
	end := End{Started: time.Now()}
	end.Outcome, end.Err = executor.Execute(ctx, task)
	end.Ended = time.Now()
	return end
}

// OutcomeOf keeps of a unit's result what a report needs.
func OutcomeOf(result unit.Result) Outcome {
	return Outcome{Changes: result.Changes, Skipped: result.Skipped, Retried: result.Retried, Ignored: result.Ignored, Findings: result.Findings}
}
