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
	"furrow/internal/tf/engine"
	"furrow/internal/unit/scratch"
)

// Site is a worker's checkout, made ready for one run. It is called concurrently.
type Site interface {
	// Execute runs a unit as stack.Local does, with the outputs that its dependencies have now.
	Execute(ctx context.Context, task stack.Task, saving stack.Saving, stdout, stderr io.Writer) (stack.Outcome, error)
	Close()
}

// Worker says how this machine runs units.
type Worker struct {
	Slots    int    // how many at once
	CacheDir string // checkouts are kept below it
	// Open prepares the checkout at root for a run of the engine with args.
	Open func(ctx context.Context, root string, args engine.Args, settings Settings) (Site, error)
}

// server is a Worker at work.
type server struct {
	Worker
	*Connection
	identity string
	life     context.Context // engines run in it, so that they get the signal that stops the worker
	vault    *scratch.Vault
	sessions sessions
}

// Serve runs units until ctx ends. Then it interrupts those that are running, and waits for them.
func (c *Connection) Serve(ctx context.Context, w Worker) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	host, _ := os.Hostname()
	s := &server{Worker: w, Connection: c, identity: fmt.Sprintf("%d@%s", os.Getpid(), host), life: ctx, vault: &scratch.Vault{Parent: c.env["TMPDIR"]}}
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

func (s *server) unitPoller(fail func(error)) worker.Worker {
	units := worker.New(s.client, unitQueue(s.Queue), worker.Options{
		Identity: s.identity, OnFatalError: fail, DisableWorkflowWorker: true,
		MaxConcurrentActivityExecutionSize: s.Slots, WorkerStopTimeout: longestUnit,
	})
	units.RegisterActivityWithOptions(s.answerUnit, activity.RegisterOptions{Name: unitActivity})
	return units
}

// runPoller serves workflows and their errands.
func (s *server) runPoller(fail func(error)) worker.Worker {
	runs := worker.New(s.client, s.Queue, worker.Options{
		Identity: s.identity, OnFatalError: fail, WorkerStopTimeout: 5 * time.Second,
		DeadlockDetectionTimeout: 20 * time.Second, // a large graph takes a while on a machine that engines keep busy
	})
	registerWorkflows(runs.RegisterWorkflowWithOptions)
	runs.RegisterActivityWithOptions(s.readPage, activity.RegisterOptions{Name: pageActivity})
	runs.RegisterActivityWithOptions(s.halt, activity.RegisterOptions{Name: haltActivity})
	runs.RegisterActivityWithOptions(s.probe, activity.RegisterOptions{Name: checkActivity})
	return runs
}

func registerWorkflows(register func(definition any, options workflow.RegisterOptions)) {
	register(runStack, workflow.RegisterOptions{Name: runWorkflow})
	register(checkWorkers, workflow.RegisterOptions{Name: checkWorkflow})
}

func (s *server) pool() checkoutPool {
	return checkoutPool{Dir: filepath.Join(s.CacheDir, "checkouts"), Env: s.env, Log: s.log}
}

func (s *server) shelf(ctx context.Context, ref reference) (shelf, error) {
	if ref.Version != formatVersion {
		return shelf{}, otherVersion(ref.Version)
	}
	store, err := s.Store(ctx, ref.Artifacts, "")
	return shelf{store, ref.Run}, err
}

// refuse logs why the artifacts are out of reach, and returns an error for the history, which gets none of that text.
func (s *server) refuse(ref reference, err error) error {
	if err == nil {
		return nil
	}
	s.log.Error(ref.Run + ": " + err.Error())
	message := fmt.Sprintf("the worker %s cannot use the artifacts in %s: every machine must reach them there, "+
		"a folder as the same user. That worker's log says more", s.identity, ref.Artifacts)
	if errors.Is(err, errOtherVersion) {
		message = fmt.Sprintf("the worker %s reads format version %d, and the run has %d: %v", s.identity, formatVersion, ref.Version, errOtherVersion)
	}
	return sdk.NewApplicationError(message, "artifacts")
}

// readPage is the activity that hands the workflow a page of its graph.
func (s *server) readPage(ctx context.Context, in pageInput) (page []int, err error) {
	shelf, err := s.shelf(ctx, in.reference)
	if err == nil {
		page, err = load[[]int](ctx, shelf, pageKey(in.Page))
	}
	return page, s.refuse(in.reference, err)
}

// halt keeps the units that wait in Temporal's queue from starting. Cancelling them would also stop those that run.
func (s *server) halt(ctx context.Context, ref reference) error {
	shelf, err := s.shelf(ctx, ref)
	if err == nil {
		err = save(ctx, shelf, haltKey, true)
	}
	return s.refuse(ref, err)
}
