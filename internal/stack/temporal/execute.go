package temporal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"furrow/internal/stack"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
)

// attempt runs a unit, and stores its output meanwhile.
func (s *daemon) attempt(ctx context.Context, run *session, log *transcript) (end endRecord) {
	defer every(tick, func() {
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
func (s *daemon) execute(ctx context.Context, run *session, log *transcript, end *endRecord) error {
	unit := log.attempt.unit
	job, ok := run.record.Jobs[unit]
	if !ok {
		return fmt.Errorf("the run has no unit %d, or has ended before and no longer holds its arguments: start a new run", unit)
	}
	if err := s.prepare(ctx, run); err != nil {
		return err
	}
	task, err := run.task(ctx, job)
	if err != nil {
		return err
	}
	folders, err := s.newPlanFolders(ctx, run, job, unit)
	defer folders.clear()
	if err != nil {
		return err
	}
	stdout, stderr := log.streams()
	runWith := func(args engine.Args) (stack.Outcome, error) {
		task.Args = args.List()
		return run.execute(ctx, unit, task, job.Scope, folders.saving, stdout, stderr)
	}
	if args := engine.ParseArgs(task.Args); log.attempt.number > 1 && args.Command() == "plan" {
		end.Outcome, end.Lock, err = planAgain(args, runWith)
	} else {
		end.Outcome, err = runWith(args)
	}
	if err != nil {
		end.Failure = stack.FailureOf(err)
		end.Failure.Cause = strings.ReplaceAll(run.repository.Mask(end.Failure.Cause), folders.here, folders.there) // as the client's own run would say it
	}
	if end.Plans, end.JSON, err = folders.collect(task.Name); err != nil || end.Failure != nil {
		return err
	}
	if task.Feeds {
		err = save(ctx, run.artifacts, plannedKey(unit), end.Outcome.Plan)
	}
	if end.Outcome.Plan != nil {
		end.Outcome.Plan.Outputs = nil
	}
	return err
}

// task is a job as this machine runs it.
func (run *session) task(ctx context.Context, job job) (stack.Task, error) {
	task := job.Task
	task.Path = filepath.Join(run.checkout.Root, filepath.FromSlash(task.Path))
	task.Args = slices.Clone(task.Args)
	for i, arg := range task.Args {
		if strings.HasPrefix(arg, "-var-file=") || i > 0 && task.Args[i-1] == "-var-file" {
			task.Args[i] = run.record.Settings.move(arg, run.checkout.Root)
		}
	}

	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(transfers)
	task.Upstream = map[string]*preview.Result{}
	for key, dependency := range job.Upstream {
		group.Go(func() error {
			planned, err := load[*preview.Result](ctx, run.artifacts, plannedKey(dependency))
			if errors.Is(err, errNotFound) && run.record.Schedule.Policy.IgnoreErrors {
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

// planFolders are a worker's private copies of the client's folders of plans, for one unit.
type planFolders struct {
	dir      string
	saving   stack.Saving
	approved approval.Files

	here, there string // the roots of this checkout and of the client's
}

func (s *daemon) newPlanFolders(ctx context.Context, run *session, job job, unit int) (d planFolders, err error) {
	wanted := run.record.Saving
	d.here, d.there = run.checkout.Root, run.record.Settings.Root
	if d.saving = wanted; wanted.Plans == "" && wanted.JSON == "" {
		return d, nil
	}
	if d.dir, err = s.vault.Dir(); err != nil {
		return d, err
	}
	if wanted.JSON != "" {
		d.saving.JSON = filepath.Join(d.dir, "json")
	}
	if wanted.Plans == wanted.JSON {
		d.saving.Plans = d.saving.JSON
	} else if wanted.Plans != "" {
		d.saving.Plans = filepath.Join(d.dir, "plans")
	}
	if !job.Approved {
		return d, nil
	}
	if d.approved, err = load[approval.Files](ctx, run.artifacts, approvedKey(unit)); err != nil {
		return d, err
	}
	return d, approval.Set{Dir: d.saving.Plans}.Import(job.Task.Name, d.approved.MadeIn(d.there))
}

// collect returns the files that the unit wrote.
func (d planFolders) collect(name string) (plans, json approval.Files, err error) {
	if d.saving.Plans != "" {
		plans, err = approval.Set{Dir: d.saving.Plans}.Export(name)
		maps.DeleteFunc(plans, func(file string, content []byte) bool { return bytes.Equal(content, d.approved[file]) })
	}
	if err == nil && d.saving.JSON != "" && d.saving.JSON != d.saving.Plans {
		json, err = approval.Set{Dir: d.saving.JSON}.Export(name)
	}
	return plans, json, err
}

func (d planFolders) clear() {
	if d.dir != "" {
		_ = os.RemoveAll(d.dir) // the vault tries again
	}
}

// planAgain repeats a plan whose worker was lost, perhaps with the state's lock. It passes over the lock only if a plan
// holds it, for then no apply does, and returns the ID of that lock.
func planAgain(args engine.Args, run func(engine.Args) (stack.Outcome, error)) (_ stack.Outcome, lock string, _ error) {
	began := time.Now()
	outcome, err := run(args.Without("-lock-timeout").With("-lock-timeout=0s"))
	if lock = lockOfPlan(err, began); lock != "" {
		outcome, err = run(args.Without("-lock").With("-lock=false"))
	}
	return outcome, lock, err
}

var lockInfo = regexp.MustCompile(`(?s)Lock Info:.*?ID: +([\w-]+).*?Operation: +([\w-]+).*?Created: +([-\d]+ [\d:.]+ [-+]\d+)`)

// lockOfPlan returns the ID of the lock that an engine failed to get, if a plan took it before a time. Some backends
// describe the refused request in place of the holder, and only its time tells the two apart.
func lockOfPlan(err error, before time.Time) string {
	exit, ok := errors.AsType[*proc.ExitError](err)
	if !ok {
		return ""
	}
	info := lockInfo.FindStringSubmatch(exit.Stderr + exit.Stdout)
	if info == nil || info[2] != "OperationTypePlan" {
		return ""
	}
	if created, err := time.Parse("2006-01-02 15:04:05 -0700", info[3]); err != nil || !created.Before(before) {
		return ""
	}
	return info[1]
}
