package temporal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"furrow/internal/stack"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
)

// Worker says how this machine runs units.
type Worker struct {
	Slots    int       // how many at once
	CacheDir string    // checkouts are kept below it
	Log      io.Writer // for what generating stacks prints
	// Decode returns what a client's flags ask for on this machine. The client's paths lead into the worker's checkout.
	Decode func(client Settings) (stack.Settings, console.Options, error)
}

// daemon is a Worker while it serves.
type daemon struct {
	Worker
	*Connection
	identity string
	life     context.Context // engines run in it, so that they get the signal that stops the worker
	vault    *files.Vault
	sessions sessions
}

// Serve runs units until ctx ends. Then it interrupts those that are running, and waits for them.
func (c *Connection) Serve(ctx context.Context, w Worker) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	host, _ := os.Hostname()
	s := &daemon{Worker: w, Connection: c, identity: fmt.Sprintf("%d@%s", os.Getpid(), host), life: ctx, vault: &files.Vault{Parent: c.env["TMPDIR"]}}
	defer s.vault.Close()
	defer s.sessions.closeIdle(func(string) bool { return true })

	for _, poller := range []worker.Worker{s.unitPoller(fail), s.runPoller(fail)} {
		if err := poller.Start(); err != nil {
			return c.explain(err)
		}
		stopped := make(chan struct{})
		context.AfterFunc(ctx, func() { poller.Stop(); close(stopped) })
		defer func() { fail(nil); <-stopped }()
	}
	c.log.Info(fmt.Sprintf("The worker %s serves the task queue %s at %s, %d units at once", s.identity, c.Queue, c.Address, w.Slots))
	for sweeps := time.Tick(time.Minute); ctx.Err() == nil; {
		select {
		case <-sweeps:
			s.closeEnded()
		case <-ctx.Done():
		}
	}
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return c.explain(cause)
	}
	c.log.Info("Stopping. The engines that are running save their state first.")
	return nil
}

func (s *daemon) unitPoller(fail func(error)) worker.Worker {
	units := worker.New(s.client, unitQueue(s.Queue), worker.Options{
		Identity: s.identity, OnFatalError: fail, DisableWorkflowWorker: true,
		MaxConcurrentActivityExecutionSize: s.Slots, WorkerStopTimeout: longestUnit,
	})
	units.RegisterActivityWithOptions(s.answerUnit, activity.RegisterOptions{Name: unitActivity})
	return units
}

// runPoller serves workflows and their short activities.
func (s *daemon) runPoller(fail func(error)) worker.Worker {
	runs := worker.New(s.client, s.Queue, worker.Options{
		Identity: s.identity, OnFatalError: fail, WorkerStopTimeout: 5 * time.Second,
		DeadlockDetectionTimeout: 20 * time.Second, // a large graph takes a while on a machine that engines keep busy
	})
	registerWorkflows(runs.RegisterWorkflowWithOptions)
	runs.RegisterActivityWithOptions(s.readPage, activity.RegisterOptions{Name: pageActivity})
	runs.RegisterActivityWithOptions(s.halt, activity.RegisterOptions{Name: haltActivity})
	runs.RegisterActivityWithOptions(s.purge, activity.RegisterOptions{Name: purgeActivity})
	runs.RegisterActivityWithOptions(s.probe, activity.RegisterOptions{Name: checkActivity})
	return runs
}

func registerWorkflows(register func(definition any, options workflow.RegisterOptions)) {
	register(runStack, workflow.RegisterOptions{Name: runWorkflow})
	register(checkWorkers, workflow.RegisterOptions{Name: checkWorkflow})
}

func (s *daemon) pool() checkoutPool {
	return checkoutPool{Dir: filepath.Join(s.CacheDir, "checkouts"), Env: s.env, Log: s.log}
}

func (s *daemon) artifacts(ctx context.Context, ref reference) (artifacts, error) {
	if !isKnownVersion(ref.Version) {
		return artifacts{}, otherVersion(ref.Version)
	}
	store, err := s.Store(ctx, ref.Artifacts, "")
	return artifacts{store, ref.Run, ref.Version}, err
}

// refuse logs why the artifacts are out of reach, and returns an error for the history, which gets none of that text.
func (s *daemon) refuse(ref reference, err error) error {
	if err == nil {
		return nil
	}
	s.log.Error(ref.Run + ": " + err.Error())
	message := fmt.Sprintf("the worker %s cannot use the artifacts in %s: every machine must reach them there, "+
		"a folder as the same user. That worker's log says more", s.identity, ref.Artifacts)
	if errors.Is(err, errOtherVersion) {
		message = fmt.Sprintf("the worker %s reads format versions up to %d, and the run has %d: %v", s.identity, formatVersion, ref.Version, errOtherVersion)
	}
	return sdk.NewApplicationError(message, "artifacts")
}

// readPage is the activity that hands the workflow a page of its graph.
func (s *daemon) readPage(ctx context.Context, in pageInput) (page []int, err error) {
	a, err := s.artifacts(ctx, in.reference)
	if err == nil {
		page, err = load[[]int](ctx, a, pageKey(in.Page))
	}
	return page, s.refuse(in.reference, err)
}

// halt keeps the units that wait in Temporal's queue from starting. Cancelling them would also stop those that run.
func (s *daemon) halt(ctx context.Context, ref reference) error {
	a, err := s.artifacts(ctx, ref)
	if err == nil {
		err = save(ctx, a, haltKey, true)
	}
	return s.refuse(ref, err)
}
