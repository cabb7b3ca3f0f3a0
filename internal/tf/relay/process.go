package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A process is a real provider. It inherits the directory and the environment of the server, which are the engine's.
type process struct {
	// shared counts the calls that it is serving as the spare process.
	shared sync.WaitGroup
	stderr crashLog

	starting, stopping sync.Once
	err                error
	client             *plugin.Client
	socket             net.Addr
	conn               *grpc.ClientConn

	validating sync.Mutex
	validated  validation // the last one
	verdict    []byte     // the answer to that
}

// start starts the program as the engines do, and then calls prepare. Later calls wait for the first, and share its result.
func (p *process) start(program string, prepare func() error) error {
	p.starting.Do(func() {
		if p.err = p.connect(program); p.err == nil {
			p.err = prepare()
		}
	})
	return p.err
}

func (p *process) connect(program string) (err error) {
	command := exec.Command(program)
	command.SysProcAttr = diesWithParent()
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: plugin.HandshakeConfig{
			MagicCookieKey: "TF_PLUGIN_MAGIC_COOKIE", MagicCookieValue: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		},
		VersionedPlugins: map[int]plugin.PluginSet{5: {}, 6: {}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd:              command,
		AutoMTLS:         true,
		Stderr:           &p.stderr,
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Off}),
	})
	var protocol plugin.ClientProtocol
	if p.socket, err = p.client.Start(); err == nil {
		protocol, err = p.client.Client()
	}
	if err != nil {
		return fmt.Errorf("starting %s: %w", program, err)
	}
	p.conn = protocol.(*plugin.GRPCClient).Conn
	return nil
}

// stop asks the process to end, kills it if it does not, and returns when it is gone.
func (p *process) stop() {
	p.starting.Do(func() { p.err = errors.New("the provider relay has ended") })
	p.stopping.Do(func() {
		if p.client != nil {
			p.client.Kill()
		}
		if p.socket != nil && p.socket.Network() == "unix" {
			_ = os.Remove(p.socket.String()) // a provider that crashed has not
		}
	})
}

func (p *process) call(ctx context.Context, method string, request []byte) ([]byte, error) {
	response := wrap(nil)
	err := p.conn.Invoke(ctx, method, wrap(request), response)
	return unwrap(response), err
}

// A validation is a call that validates a provider's configuration.
type validation struct{ method, request string }

func isValidation(name string) bool {
	return name == "PrepareProviderConfig" || name == "ValidateProviderConfig"
}

// validate does not repeat the last validation. On each one, providers of the older SDK check the schemas of all their
// types, which takes a quarter as long as starting them.
func (p *process) validate(ctx context.Context, v validation) ([]byte, error) {
	p.validating.Lock()
	defer p.validating.Unlock()
	if v == p.validated {
		return p.verdict, nil
	}
	verdict, err := p.call(ctx, v.method, []byte(v.request))
	if p.validated, p.verdict = v, verdict; err != nil {
		p.validated = validation{}
	}
	return verdict, err
}

func (p *process) askSchemas() (s schemas, err error) {
	s.Protocol = p.client.NegotiatedVersion()
	service, method := fmt.Sprintf("/tfplugin%d.Provider/", s.Protocol), "GetProviderSchema"
	if s.Protocol == 5 {
		method = "GetSchema"
	}
	if s.Provider, err = p.call(context.Background(), service+method, nil); err != nil {
		return s, err
	}
	s.Identities, err = p.call(context.Background(), service+"GetResourceIdentitySchemas", nil)
	if s.HasIdentities = err == nil; status.Code(err) == codes.Unimplemented {
		return s, nil
	}
	return s, err
}

// A crash is a provider's death by a panic.
type crash struct{ Program, Trace string }

// A crashLog keeps what a provider writes to standard error from a panic on. go-plugin writes each line, and then its
// end, from one goroutine that has ended once the process is stopped.
type crashLog struct {
	lines []string
}

// traceLines is as many as the engines show.
const traceLines = 100

func (l *crashLog) Write(line []byte) (int, error) {
	begins := bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: "))
	if (begins || len(l.lines) > 0) && len(l.lines) < traceLines && string(line) != "\n" {
		l.lines = append(l.lines, string(line))
	}
	return len(line), nil
}

func (l *crashLog) trace() string { return strings.Join(l.lines, "\n") }
