package temporal

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"furrow/internal/stack"
	"furrow/internal/tf/engine"
	"furrow/internal/unit/preview"
)

// attempt runs a unit, and stores its output meanwhile.
func (s *server) attempt(ctx context.Context, run *session, log *transcript) (end endRecord) {
	defer every(pulseInterval, func() {
		if err := log.flush(context.WithoutCancel(ctx)); err != nil {
			s.log.Warn(err.Error())
		}
	})()
	defer func() {
		if value := recover(); value != nil { // the SDK would copy its text into the history
			end.Failure = stack.FailureOf(fmt.Errorf("furrow crashed on the worker %s: %v\n%s", s.identity, value, debug.Stack()))
		}
		end.Ended = time.Now()
	}()
	end.Started = time.Now()
	if err := s.execute(ctx, run, log, &end); err != nil {
		end.Failure = stack.FailureOf(fmt.Errorf("on the worker %s: %w", s.identity, err))
	}
	return end
}

// execute fills in end. Its error is a failure of the work around the unit, not of the unit.
func (s *server) execute(ctx context.Context, run *session, log *transcript, end *endRecord) error {
	unit := log.attempt.unit
	job, ok := run.record.Jobs[unit]
	if !ok {
		return fmt.Errorf("the run has no unit %d", unit)
	}
	if err := s.prepare(ctx, run); err != nil {
		return err
	}
	task, err := run.task(ctx, job)
	if err != nil {
		return err
	}
	desk, err := s.newDesk(ctx, run, job, unit)
	defer desk.clear()
	if err != nil {
		return err
	}
	stdout, stderr := log.streams()
	runWith := func(args engine.Args) (stack.Outcome, error) {
		task.Args = args.List()
		return run.site.Execute(ctx, task, desk.saving, stdout, stderr)
	}
	if args := engine.ParseArgs(task.Args); log.attempt.number > 1 && args.Command() == "plan" {
		end.Outcome, end.Lock, err = planAgain(args, runWith)
	} else {
		end.Outcome, err = runWith(args)
	}
	if err != nil {
		end.Failure = stack.FailureOf(err)
		end.Failure.Cause = strings.ReplaceAll(end.Failure.Cause, desk.here, desk.there) // as the client's own run would say it
	}
	if end.Plans, end.JSON, err = desk.collect(task.Name); err != nil || end.Failure != nil {
		return err
	}
	if task.Feeds {
		err = save(ctx, run.shelf, plannedKey(unit), end.Outcome.Plan)
	}
	if end.Outcome.Plan != nil {
		end.Outcome.Plan.Outputs = nil
	}
	return err
}

// task is a job as this machine runs it.
func (run *session) task(ctx context.Context, job job) (stack.Task, error) {
	task := job.Task
	task.Path = filepath.Join(run.copy.Root, filepath.FromSlash(task.Path))
	task.Args = slices.Clone(task.Args)
	for i, arg := range task.Args {
		if strings.HasPrefix(arg, "-var-file=") || i > 0 && task.Args[i-1] == "-var-file" {
			task.Args[i] = run.record.Settings.Move(arg, run.copy.Root)
		}
	}

	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(transfers)
	task.Upstream = map[string]*preview.Result{}
	for key, dependency := range job.Upstream {
		group.Go(func() error {
			planned, err := load[*preview.Result](ctx, run.shelf, plannedKey(dependency))
			if errors.Is(err, ErrNotFound) && run.record.Schedule.Policy.IgnoreErrors {
				return nil // its plan failed
			}
			mu.Lock()
			defer mu.Unlock()
			task.Upstream[key] = planned
			return err
		})
	}
	return task, group.Wait()
}
