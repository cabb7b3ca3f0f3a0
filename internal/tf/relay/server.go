package relay

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const serverArgument = "--furrow-provider-relay"

// Every program that can start a session, tests too, can then serve one.
func init() {
	if len(os.Args) != 2 || os.Args[1] != serverArgument {
		return
	}
	// Signals are caught, not ignored, because the providers would inherit that.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	input := os.Stdin
	os.Stdin, _ = os.Open(os.DevNull) // go-plugin hands it to each provider
	if err := serve(input, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serve is the whole life of the server.
func serve(input io.Reader, output io.Writer) error {
	var j job
	orders, replies := json.NewDecoder(input), json.NewEncoder(output)
	if err := orders.Decode(&j); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "furrow-relay-") // only its owner can enter it
	if err != nil {
		return err
	}
	s := &server{dir: dir}
	err = s.run(j, orders, replies)
	r := s.close()
	if err != nil {
		return err
	}
	return replies.Encode(r)
}

// A server stands in for all the providers of one engine call.
type server struct {
	dir       string
	providers []*provider
}

func (s *server) run(j job, orders *json.Decoder, replies *json.Encoder) error {
	ready, listeners, err := s.open(j)
	if err != nil {
		return err
	}
	var keep selection
	if err := replies.Encode(ready); err != nil {
		return err
	}
	if err := orders.Decode(&keep); err != nil {
		return err
	}
	engine := newConnections()
	for i, p := range s.providers {
		if p.large {
			p.schemas = p.schemas.trimmed(keep)
		}
		go serveProvider(p, listeners[i], engine)
	}
	if ready.Large {
		go debug.FreeOSMemory() // the whole schemas are tens of megabytes
	}
	_ = orders.Decode(&keep) // nothing more comes, so this waits for the end
	engine.wait()
	return nil
}

// reattachConfig is an entry of the variable.
type reattachConfig struct {
	Protocol        string
	ProtocolVersion int
	Pid             int
	// Test keeps the engine from killing the process at Pid when it is done with a provider.
	Test bool
	Addr struct{ Network, String string }
}

// open gets each provider's schemas, and makes its socket.
func (s *server) open(j job) (ready readiness, listeners []net.Listener, err error) {
	if ready.Dir, err = filepath.Abs(s.dir); err != nil {
		return ready, nil, err
	}
	var opening errgroup.Group
	for _, own := range j.Providers {
		p := &provider{providerJob: own}
		s.providers = append(s.providers, p)
		opening.Go(func() error { return p.learn(cache{j.CacheDir}, j.LargeSchema) })
	}
	if err := opening.Wait(); err != nil {
		return ready, nil, err
	}
	configs := map[string]reattachConfig{}
	for i, p := range s.providers {
		config := reattachConfig{Protocol: "grpc", ProtocolVersion: p.schemas.Protocol, Pid: os.Getpid(), Test: true}
		config.Addr.Network, config.Addr.String = "unix", filepath.Join(ready.Dir, strconv.Itoa(i))
		listener, err := net.Listen("unix", config.Addr.String)
		if err != nil {
			return ready, nil, err
		}
		configs[p.Source], listeners, ready.Large = config, append(listeners, listener), ready.Large || p.large
	}
	text, err := json.Marshal(configs)
	ready.Reattach = string(text)
	return ready, listeners, err
}

// close stops the providers, and removes the sockets.
func (s *server) close() (r report) {
	var stopping sync.WaitGroup
	for _, p := range s.providers {
		stopping.Go(p.close)
	}
	stopping.Wait()
	for _, p := range s.providers {
		r.Applied, r.Crashes = r.Applied || p.applied.Load(), append(r.Crashes, p.crashes()...)
	}
	_ = os.RemoveAll(s.dir) // furrow tries too
	return r
}

// connections counts the engine's open connections. The engine keeps each until it exits.
type connections struct {
	changed *sync.Cond
	open    int
}

func newConnections() *connections { return &connections{changed: sync.NewCond(&sync.Mutex{})} }

func (c *connections) add(n int) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	c.open += n
	c.changed.Broadcast()
}

// wait returns when the engine has exited, or has not connected yet and so has nothing to lose.
func (c *connections) wait() {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for c.open > 0 {
		c.changed.Wait()
	}
}
