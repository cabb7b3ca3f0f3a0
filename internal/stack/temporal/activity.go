package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"

	"furrow/internal/stack"
)

// tick is how often a worker stores a unit's output, and looks in the store for word of a Ctrl-C.
const tick = time.Second

// heartbeatsPerTimeout is how many heartbeats fit in --worker-timeout. Temporal Cloud bills each one, and limits their rate.
const heartbeatsPerTimeout = 6

// cancellation is context.Canceled with a reason.
type cancellation string

func (c cancellation) Error() string { return string(c) }
func (c cancellation) Unwrap() error { return context.Canceled }

const (
	errRunCancelled cancellation = "the run was cancelled"
	errGivenUp      cancellation = "the Temporal server no longer waits for this unit"
)

// answerUnit is the activity of one unit. It answers the server itself: the SDK gives up after ten seconds, and an apply
// that ended while the server restarted would then count as interrupted.
func (s *daemon) answerUnit(task context.Context, in unitInput) (verdict, error) {
	v, failure := s.runUnit(task, in)
	for ; ; time.Sleep(tick) {
		err := s.client.CompleteActivity(context.WithoutCancel(task), activity.GetInfo(task).TaskToken, v, failure)
		if err != nil {
			s.log.Warn(fmt.Sprintf("%s: the end of a unit did not reach the Temporal server: %v", in.Run, err))
		}
		if err == nil || isGone(err) || s.life.Err() != nil {
			return "", activity.ErrResultPending
		}
	}
}

// runUnit reports a failed unit as a verdict and not as an error, because errors are retried, and their text is kept in the history.
func (s *daemon) runUnit(task context.Context, in unitInput) (verdict, error) {
	info := activity.GetInfo(task)
	if s.life.Err() != nil && info.Attempt == 1 {
		return declined, nil
	}
	// The SDK ends the task's context even when one heartbeat fails, and an apply must outlast a server's restart.
	lasting := context.WithoutCancel(task)
	ctx, stop := context.WithCancelCause(s.life)
	defer stop(nil)
	log := &transcript{attempt: attempt{in.Unit, int(info.Attempt)}}
	pulse := &pulse{daemon: s, task: info, stop: stop, last: time.Now()}
	defer every(tick, func() { pulse.beatIfDue(lasting) })()

	run, leave := s.sessions.enter(in.Run)
	defer leave()
	halted := false
	err := s.read(lasting, run, in.reference)
	if err == nil {
		halted, err = run.artifacts.has(lasting, haltKey)
	}
	if err != nil || halted {
		return withheld, s.refuse(in.reference, err)
	}
	if err := s.claim(lasting, run, in.Unit); err != nil {
		return "", err
	}
	log.artifacts = run.artifacts
	// The answer to a heartbeat is what says that the run is cancelled, and the halt comes with that.
	defer every(tick, func() {
		halted, _ := run.artifacts.has(ctx, haltKey)
		pulse.urgent.Store(halted && ctx.Err() == nil)
	})()
	return s.recordEnd(lasting, run, log, s.attempt(ctx, run, log), context.Cause(ctx))
}

// claim notes that a command which must not be repeated begins, and fails if it has begun before. The workflow never
// asks twice, but a server whose history was reset or restored does.
func (s *daemon) claim(ctx context.Context, run *session, unit int) error {
	if isRepeatable(run.args()) {
		return nil
	}
	begun, err := run.artifacts.has(ctx, begunKey(unit))
	if begun {
		return sdk.NewApplicationError("a worker has begun this unit before, so it is not started again: "+
			"the workflow must have been reset. Plan the unit, and start a new run", "repeated")
	}
	if err == nil {
		err = save(ctx, run.artifacts, begunKey(unit), s.identity)
	}
	return s.refuse(run.artifacts.reference(), err)
}

// every calls work at intervals. The function that it returns ends that, and waits for a call in progress.
func every(interval time.Duration, work func()) (stop func()) {
	done := make(chan struct{})
	var working sync.WaitGroup
	working.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				work()
			case <-done:
				return
			}
		}
	})
	return func() { close(done); working.Wait() }
}

// A pulse sends the heartbeats of one attempt. The SDK's own would end the attempt when one of them fails.
type pulse struct {
	*daemon
	task activity.Info
	stop context.CancelCauseFunc

	urgent   atomic.Bool // a heartbeat is due at every tick
	last     time.Time   // of the last heartbeat that arrived
	reported bool        // a pause or a reset has been logged
}

// beatIfDue sends a heartbeat if it is time for one, and stops the unit if the answer says so.
func (p *pulse) beatIfDue(ctx context.Context) {
	if !p.urgent.Load() && time.Since(p.last) < p.task.HeartbeatTimeout/heartbeatsPerTimeout {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	switch err := p.client.RecordActivityHeartbeat(ctx, p.task.TaskToken); {
	case sdk.IsCanceledError(err):
		p.stop(errRunCancelled)
	case isGone(err):
		p.stop(errGivenUp)
	case errors.Is(err, activity.ErrActivityPaused), errors.Is(err, activity.ErrActivityReset):
		if !p.reported {
			p.log.Warn(fmt.Sprintf("%s: the Temporal server says %q, but an engine cannot wait or start over, so the unit goes on. To stop it, cancel the run",
				p.task.WorkflowExecution.ID, err))
		}
		p.reported = true
	case err != nil:
		p.log.Warn("A heartbeat did not reach the Temporal server: " + err.Error())
		return
	}
	p.last = time.Now()
}

// recordEnd stores how an attempt ended, and returns the answer for the server. stopped says why the attempt was cut short, if it was.
func (s *daemon) recordEnd(ctx context.Context, run *session, log *transcript, end endRecord, stopped error) (verdict, error) {
	ref, args := run.artifacts.reference(), run.args()
	v, name := succeeded, run.record.Jobs[log.attempt.unit].Task.Name
	if end.Failure != nil {
		v = failed
	}
	s.log.Info(fmt.Sprintf("%s: %s %s", ref.Run, name, v))
	if why := "the worker " + s.identity + " was stopped"; v == failed && s.life.Err() != nil && !errors.Is(stopped, errRunCancelled) {
		if isRepeatable(args) {
			_ = log.flush(ctx)
			return "", sdk.NewApplicationError(why, "stopped")
		}
		end.Failure = &stack.Failure{Cause: interrupted(args, why), Code: 1}
	}
	if v == failed && run.record.Schedule.Policy.FailFast {
		_ = s.halt(ctx, ref) // before this slot takes another unit
	}
	end.Chunks, end.Log = int(log.chunks.Load()), log.take()
	var err error
	if run.record.Saving.Temporary {
		// A plan that the server no longer waits for would arrive after the run's plans were deleted.
		if end.PlansApart = args.Command() == "plan" && !errors.Is(stopped, errGivenUp); end.PlansApart {
			err = save(ctx, run.artifacts, log.attempt.plansKey(), end.Plans)
		}
		end.Plans = nil
	}
	if err == nil {
		err = save(ctx, run.artifacts, log.attempt.endKey(), end)
	}
	if err := s.refuse(ref, err); err != nil && isRepeatable(args) {
		return "", err
	}
	return v, nil // what an apply did counts, even without its record
}
