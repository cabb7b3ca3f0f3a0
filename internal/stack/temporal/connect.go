package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"google.golang.org/grpc/codes"

	"furrow/internal/sys/console"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state/backend"
)

const dialTimeout = 15 * time.Second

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
	if strings.HasPrefix(options.HostPort, "http://") || strings.HasPrefix(options.HostPort, "https://") || !strings.Contains(options.HostPort, ":") {
		return nil, errors.New("write the address of the Temporal server as HOST:PORT, such as localhost:7233, and not as a URL; TEMPORAL_TLS=true turns TLS on")
	}
	c := &Connection{
		Server:    Server{Address: options.HostPort, Queue: cmp.Or(server.Queue, "furrow")},
		namespace: options.Namespace, env: env, clouds: backend.NewClient(log), log: log,
	}
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if c.client, err = client.DialContext(dialing, options); err != nil {
		return nil, cmp.Or(context.Cause(ctx), c.explainDial(err))
	}
	return c, nil
}

func (c *Connection) explainDial(err error) error {
	switch text := err.Error(); { // gRPC keeps only the text of what went wrong below it
	case isRefusal(err):
		return c.explain(err)
	case strings.Contains(text, "tls: "):
		return fmt.Errorf("cannot set up TLS with the Temporal server at %s: check TEMPORAL_TLS and the TEMPORAL_TLS_* variables (%w)", c.Address, err)
	}
	return fmt.Errorf("no Temporal server answers at %s: check the address and the TEMPORAL_* variables, "+
		"or start one with `temporal server start-dev` (%w)", c.Address, err)
}

// isRefusal reports whether the server does not know who asks, or does not allow what is asked.
func isRefusal(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if code := serviceerror.ToStatus(err).Code(); code == codes.Unauthenticated || code == codes.PermissionDenied {
			return true
		}
	}
	return false
}

// Close ends the connection. Runs go on.
func (c *Connection) Close() { c.client.Close() }

// Store opens artifacts with this machine's credentials. A relative path starts at base.
func (c *Connection) Store(ctx context.Context, address, base string) (*Store, error) {
	return openStore(ctx, address, base, c.env, c.clouds)
}

func (c *Connection) explain(err error) error {
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		return fmt.Errorf("the Temporal server at %s has no namespace %s: check TEMPORAL_NAMESPACE", c.Address, c.namespace)
	}
	if isRefusal(err) {
		return fmt.Errorf("the Temporal server at %s does not let this client in: check TEMPORAL_API_KEY or the client's certificate, "+
			"and its rights in the namespace %s (%w)", c.Address, c.namespace, err)
	}
	return fmt.Errorf("asking the Temporal server at %s: %w", c.Address, err)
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
