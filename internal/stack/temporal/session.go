package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/console"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
)

// session is what a worker keeps of a run between its units. A failure to set it up is not remembered.
type session struct {
	users int // guarded by the lock of sessions

	mu         sync.Mutex // guards the rest while it is being set
	artifacts  artifacts
	record     *runRecord
	checkout   *pooledCheckout
	repository *stack.Repository // in checkout; each unit gets a fork
	shown      console.Options   // how the client wants output to look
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
		if delete(all.byRun, run); s.repository != nil {
			s.repository.Close()
			s.checkout.Release()
		}
	}
}

// closeEnded frees the checkouts of the runs that are over.
func (s *daemon) closeEnded() {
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

// read sets the session's artifacts and record.
func (s *daemon) read(ctx context.Context, run *session, ref reference) (err error) {
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.record != nil {
		return nil
	}
	if run.artifacts, err = s.artifacts(ctx, ref); err != nil {
		return err
	}
	record, err := load[runRecord](ctx, run.artifacts, runKey)
	if err == nil {
		run.record = &record
	}
	return err
}

// prepare checks out the run's commit, and generates its stacks as the client did.
func (s *daemon) prepare(ctx context.Context, run *session) error {
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.repository != nil {
		return nil
	}
	s.closeEnded()
	taken, err := s.pool().Take(ctx, run.record.Origin, run.record.Settings.Purpose)
	if err != nil {
		return err
	}
	if !isRepeatable(run.args()) {
		err = taken.Guard()
	}
	if err == nil {
		err = s.open(ctx, run, run.record.Settings.at(taken.Root))
	}
	if err != nil {
		taken.Release()
		return err
	}
	run.checkout = taken
	return nil
}

func (s *daemon) open(ctx context.Context, run *session, client Settings) error {
	settings, shown, err := s.Decode(client)
	if err != nil {
		return err
	}
	shown.NoColor, shown.ForceColor, shown.NonInteractive = !client.Color, client.Color, !client.Interactive
	settings.Unit.OnWorker = true
	settings.Select.NoValidate = true             // the client has validated the generated units, or was told not to
	if _, err := settings.Filters(); err != nil { // only the client has a file of filters, so no stack is left out
		settings.Select.Filters, settings.Select.Aliases = nil, discover.Aliases{NoFiltersFile: true, Legacy: client.Legacy}
	}
	r := stack.Open(settings, console.New(shown, nil, s.Log, s.Log), run.args())
	if err := generateStacks(ctx, r, client); err != nil {
		r.Close()
		return err
	}
	run.repository, run.shown = r, shown
	return nil
}

func generateStacks(ctx context.Context, r *stack.Repository, client Settings) error {
	if r.Settings.Select.NoGenerate {
		return nil
	}
	for _, dir := range client.Stacks {
		if err := r.Generator().Stack(ctx, filepath.Join(client.Root, filepath.FromSlash(dir))); err != nil {
			return err
		}
	}
	_, err := r.GenerateStacks(ctx)
	return err
}

// execute gives a unit a console and a repository of its own. All that it prints is then its log, and it reads the
// outputs of dependencies anew, which another worker may just have changed.
func (run *session) execute(ctx context.Context, index int, task stack.Task, scope []string, saving stack.Saving, stdout, stderr io.Writer) (stack.Outcome, error) {
	out := console.New(run.shown, nil, stdout, stderr)
	defer out.Close()
	r := run.repository.Fork(out)
	r.Runner.ShareLedger(ledger{run.artifacts, index})
	u, err := r.Loader.Unit(task.Path)
	if err != nil {
		return stack.Outcome{}, fmt.Errorf("the commit does not have this unit, which git may ignore: %w", err)
	}
	if err := run.checkScope(r.Runner.Args(ctx, unit.Job{Unit: u, Args: engine.ParseArgs(task.Args), Many: true}), scope); err != nil {
		return stack.Outcome{}, err
	}
	return r.Local(saving).Execute(ctx, task)
}

// checkScope refuses a unit whose effective arguments set out to do something else here than on the client. The client
// has ordered the units, left out the protected ones and asked for approval by what it saw.
func (run *session) checkScope(effective engine.Args, wanted []string) error {
	here := stack.Scope(effective)
	for i, flag := range here {
		here[i] = move(flag, run.checkout.Root, run.record.Settings.Root)
	}
	slices.Sort(here)
	same := slices.Equal(here, wanted)
	if run.artifacts.version == 1 { // its client recorded only whether the whole run destroys
		same = !effective.Destroys() || run.record.Schedule.Destroys
	}
	if same || !effective.Is(engine.Plans) {
		return nil
	}
	return fmt.Errorf("this unit would %s with %s on the worker, but with %s on the client: TF_CLI_ARGS, or what extra_arguments "+
		"reads, differs between them. Make those the same, or type the flags", effective.Command(), describeScope(here), describeScope(wanted))
}

func describeScope(flags []string) string {
	return cmp.Or(strings.Join(flags, " "), "no -destroy, -target or the like")
}
