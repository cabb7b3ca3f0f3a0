package temporal

import (
	"context"
	"errors"
	"sync"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"furrow/internal/tf/engine"
)

// session is what a worker keeps of a run between its units. A failure to set it up is not remembered.
type session struct {
	users int // guarded by the lock of sessions

	mu     sync.Mutex // guards the rest while it is being set
	shelf  shelf
	record *runRecord
	copy   *WorkerCheckout
	site   Site
}

// args are those of the run's engine command.
func (run *session) args() engine.Args { return engine.ParseArgs(run.record.Schedule.Args) }

// sessions holds one for each run. Its zero value is ready for concurrent use.
type sessions struct {
	mu    sync.Mutex
	byRun map[string]*session
}

func (all *sessions) enter(run string) (s *session, leave func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byRun == nil {
		all.byRun = map[string]*session{}
	}
	if all.byRun[run] == nil {
		all.byRun[run] = &session{}
	}
	s = all.byRun[run]
	s.users++
	return s, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		s.users--
	}
}

// closeIdle closes the sessions that no unit is in, and whose run has ended. ended may take its time.
func (all *sessions) closeIdle(ended func(run string) bool) {
	var idle []string
	all.mu.Lock()
	for run, s := range all.byRun {
		if s.users == 0 {
			idle = append(idle, run)
		}
	}
	all.mu.Unlock()
	for _, run := range idle {
		if ended(run) {
			all.close(run)
		}
	}
}

func (all *sessions) close(run string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s := all.byRun[run]; s != nil && s.users == 0 {
		if delete(all.byRun, run); s.site != nil {
			s.site.Close()
			s.copy.Release()
		}
	}
}

// closeEnded frees the checkouts of the runs that are over.
func (s *server) closeEnded() {
	s.sessions.closeIdle(func(run string) bool {
		described, err := s.client.DescribeWorkflow(s.life, run, "")
		return isGone(err) || err == nil && described.Status != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
	})
}

// isGone reports whether the server refused because a workflow or an activity is unknown to it, or has ended.
func isGone(err error) bool {
	_, gone := errors.AsType[*serviceerror.NotFound](err)
	return gone
}

// read sets the session's shelf and record.
func (s *server) read(ctx context.Context, run *session, ref reference) (err error) {
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.record != nil {
		return nil
	}
	if run.shelf, err = s.shelf(ctx, ref); err != nil {
		return err
	}
	record, err := load[runRecord](ctx, run.shelf, runKey)
	if err == nil {
		run.record = &record
	}
	return err
}

// prepare sets the session's checkout and site.
func (s *server) prepare(ctx context.Context, run *session) error {
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.site != nil {
		return nil
	}
	s.closeEnded()
	settings := run.record.Settings
	taken, err := s.pool().Take(ctx, run.record.Origin, settings.Purpose)
	if err != nil {
		return err
	}
	if !isRepeatable(run.args()) {
		err = taken.Guard()
	}
	var site Site
	if err == nil {
		site, err = s.Open(ctx, taken.Root, run.args(), settings)
	}
	if err != nil {
		taken.Release()
		return err
	}
	run.copy, run.site = taken, site
	return nil
}
