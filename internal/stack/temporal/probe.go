package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const (
	checkTimeout = 30 * time.Second
	// workerGrace is how long a client waits for a worker that was started together with it.
	workerGrace = 5 * time.Second
)

// probeWorkers fails unless a worker answers now, has this format version, and reads what the client writes to store.
func (c *Connection) probeWorkers(ctx context.Context, store *Store) error {
	if err := c.awaitPoller(ctx); err != nil {
		return err
	}
	probe := artifacts{store, newID("check"), formatVersion}
	if err := save(ctx, probe, runKey, runRecord{}); err != nil {
		return err
	}
	options := client.StartWorkflowOptions{ID: probe.run, TaskQueue: c.Queue, WorkflowExecutionTimeout: checkTimeout}
	check, err := c.client.ExecuteWorkflow(ctx, options, checkWorkflow, probe.reference())
	if err == nil {
		err = check.Get(ctx, nil)
	}
	if failure := probe.delete(context.WithoutCancel(ctx), func(string) bool { return true }); failure != nil && err == nil {
		return fmt.Errorf("%w\nA run deletes its plans from the artifacts when it ends: allow clients and workers to list and delete there", failure)
	}
	refusal, refused := errors.AsType[*sdk.ApplicationError](err)
	switch {
	case err == nil || ctx.Err() != nil:
		return context.Cause(ctx)
	case refused:
		return errors.New(refusal.Message())
	case sdk.IsTimeoutError(err): // the server lists a worker for minutes after its death
		return c.noWorker()
	}
	return c.explain(err)
}

func (c *Connection) awaitPoller(ctx context.Context) error {
	for deadline := time.Now().Add(workerGrace); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		described, err := c.client.DescribeTaskQueue(ctx, c.Queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
		if err != nil {
			return cmp.Or(context.Cause(ctx), c.explain(err))
		}
		if len(described.GetPollers()) > 0 {
			return nil
		}
	}
	return c.noWorker()
}

func (c *Connection) noWorker() error {
	return fmt.Errorf("no worker serves the task queue %s in the namespace %s: start one with `furrow worker --temporal %s --task-queue %[1]s`",
		c.Queue, c.namespace, c.Address)
}

// checkWorkers is the workflow by which a client learns that a worker is alive and sees its artifacts.
func checkWorkers(ctx workflow.Context, probe reference) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: checkTimeout, RetryPolicy: &sdk.RetryPolicy{MaximumAttempts: 1},
	})
	return workflow.ExecuteActivity(ctx, checkActivity, probe).Get(ctx, nil)
}

// probe is the activity of checkWorkers: it reads what the client wrote, and writes an answer.
func (s *daemon) probe(ctx context.Context, ref reference) error {
	a, err := s.artifacts(ctx, ref)
	if err == nil {
		_, err = load[runRecord](ctx, a, runKey)
	}
	if err == nil {
		err = save(ctx, a, answerKey, s.identity)
	}
	return s.refuse(ref, err)
}
