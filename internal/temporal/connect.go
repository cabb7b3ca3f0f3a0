package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	sdk "go.temporal.io/sdk/temporal"

	"furrow/internal/artifact"
	"furrow/internal/backend"
	"furrow/internal/console"
	"furrow/internal/proc"
)

const (
	dialTimeout  = 15 * time.Second
	checkTimeout = 30 * time.Second
	// workerGrace is how long a client waits for a worker that was started together with it.
	workerGrace = 5 * time.Second
)

// Server says where runs and workers meet.
type Server struct {
	Address string // empty: that of the environment, or else Temporal's default
	Queue   string // empty: "furrow"
}

// Connection is a client's or a worker's line to a server.
type Connection struct {
	Server
	namespace string
	client    client.Client
	env       proc.Env
	clouds    *backend.Client
	log       *slog.Logger
}

// Dial connects to a server. The namespace, TLS and API key come from TEMPORAL_* in env, and from Temporal's own
// configuration file.
func Dial(ctx context.Context, server Server, env proc.Env, log *slog.Logger) (*Connection, error) {
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{EnvLookup: envLookup(env)})
	if err != nil {
		return nil, fmt.Errorf("the settings for Temporal are wrong: %w", err)
	}
	options.HostPort = cmp.Or(server.Address, options.HostPort, client.DefaultHostPort)
	options.Namespace = cmp.Or(options.Namespace, client.DefaultNamespace)
	options.Logger = sdkLog{log}
	if strings.HasPrefix(options.HostPort, "http://") || strings.HasPrefix(options.HostPort, "https://") {
		return nil, errors.New("write the address of the Temporal server as HOST:PORT, not as a URL; TEMPORAL_TLS=true turns TLS on")
	}
	c := &Connection{
		Server:    Server{Address: options.HostPort, Queue: cmp.Or(server.Queue, "furrow")},
		namespace: options.Namespace, env: env, clouds: backend.NewClient(log), log: log,
	}
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if c.client, err = client.DialContext(dialing, options); err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("no Temporal server answers at %s: check the address and the TEMPORAL_* "+
			"variables, or start one with `temporal server start-dev` (%w)", c.Address, err))
	}
	return c, nil
}

// Close ends the connection. Runs go on.
func (c *Connection) Close() { c.client.Close() }

// Store opens artifacts with this machine's credentials. A relative path starts at base.
func (c *Connection) Store(ctx context.Context, address, base string) (*artifact.Store, error) {
	return artifact.Open(ctx, address, base, c.env, c.clouds)
}

// CheckWorkers fails unless a worker answers now, has this format version, and reads what the client writes to store.
func (c *Connection) CheckWorkers(ctx context.Context, store *artifact.Store) error {
	if err := c.awaitPoller(ctx); err != nil {
		return err
	}
	probe := shelf{store, newID("check")}
	if err := save(ctx, probe, runKey, runRecord{}); err != nil {
		return err
	}
	options := client.StartWorkflowOptions{ID: probe.run, TaskQueue: c.Queue, WorkflowExecutionTimeout: checkTimeout}
	check, err := c.client.ExecuteWorkflow(ctx, options, checkWorkflow, probe.reference())
	if err == nil {
		err = check.Get(ctx, nil)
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

func (c *Connection) explain(err error) error {
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		return fmt.Errorf("the Temporal server at %s has no namespace %s: check TEMPORAL_NAMESPACE", c.Address, c.namespace)
	}
	return fmt.Errorf("asking the Temporal server at %s: %w", c.Address, err)
}

// newID names a run. Names sort by time.
func newID(kind string) string {
	return fmt.Sprintf("%s-%s-%s", time.Now().UTC().Format("20060102-150405"), kind, strings.ToLower(rand.Text()[:8]))
}

type envLookup proc.Env

func (e envLookup) Environ() []string { return proc.Env(e).List() }

func (e envLookup) LookupEnv(name string) (string, bool) {
	value, ok := e[name]
	return value, ok
}

// sdkLog shows the SDK's troubles, and keeps its chatter for those who ask.
type sdkLog struct{ log *slog.Logger }

func (l sdkLog) Debug(message string, pairs ...any) { l.say(console.LevelTrace, message, pairs) }
func (l sdkLog) Info(message string, pairs ...any)  { l.say(slog.LevelDebug, message, pairs) }
func (l sdkLog) Warn(message string, pairs ...any)  { l.say(slog.LevelWarn, message, pairs) }
func (l sdkLog) Error(message string, pairs ...any) { l.say(slog.LevelWarn, message, pairs) }

func (l sdkLog) say(level slog.Level, message string, pairs []any) {
	l.log.Log(context.Background(), level, "Temporal: "+message, pairs...)
}
