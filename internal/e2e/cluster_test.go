//go:build unix

package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"furrow/internal/sys/proc"
)

// cluster is a client's checkout in "repo", with workers that share with it a git remote, a state backend and a folder
// of artifacts. Units leave marks in $MARKS, by which a test sees what ran where.
type cluster struct {
	*sandbox
	server, queue string
	states        *stateServer
	workers       map[string]*process // by $WORKER
}

const sharedState = `
remote_state {
  backend  = "http"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    address        = "${get_env("STATES")}/${path_relative_to_include()}"
    lock_address   = "${get_env("STATES")}/${path_relative_to_include()}"
    unlock_address = "${get_env("STATES")}/${path_relative_to_include()}"
  }
}
`

func newCluster(t testing.TB, server string) *cluster {
	c := &cluster{
		sandbox: newSandbox(t, "tofu"), server: server, queue: rand.Text(),
		states: &stateServer{states: map[string][]byte{}, locks: map[string]string{}}, workers: map[string]*process{},
	}
	backend := httptest.NewServer(c.states)
	t.Cleanup(backend.Close)
	c.env = c.env.With(map[string]string{"STATES": backend.URL, "MARKS": c.path("marks"), "WORKER": "client"})
	c.write("marks/.keep", "")
	c.write("repo/root.hcl", sharedState)
	c.run(".", "git", "init", "--quiet", "--bare", "remote.git")
	c.run("repo", "git", "init", "--quiet", "--initial-branch=main")
	c.run("repo", "git", "remote", "add", "origin", "../remote.git")
	return c
}

// unit writes a unit with shared state.
func (c *cluster) unit(name, config, module string) {
	c.write("repo/"+name+"/terragrunt.hcl", "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"+config)
	c.write("repo/"+name+"/main.tf", module)
}

func (c *cluster) commit() {
	c.run("repo", "git", "add", "--all")
	c.run("repo", "git", "commit", "--quiet", "--message", "change")
}

func (c *cluster) push() {
	c.commit()
	c.run("repo", "git", "push", "--quiet", "origin", "main")
}

// addWorkers starts workers, each with a home and a cache of its own, and waits until they poll.
func (c *cluster) addWorkers(count, slots int) {
	for range count {
		name := fmt.Sprint("worker", len(c.workers)+1)
		c.write(name+"/.keep", "")
		env := c.env.With(map[string]string{"WORKER": name, "HOME": c.path(name), "XDG_CACHE_HOME": c.path(name + "/cache")})
		c.workers[name] = c.start(name, env, "worker", "--temporal", c.server, "--task-queue", c.queue, "--parallelism", fmt.Sprint(slots))
	}
	for _, worker := range c.workers {
		worker.await("serves the task queue")
	}
}

// remotely is the command line of a run on the workers.
func (c *cluster) remotely(args ...string) []string {
	return slices.Concat([]string{"run", "--all", "--temporal", c.server, "--task-queue", c.queue, "--artifacts", c.path("artifacts")}, args)
}

// begun lists the workers that units have added to $MARKS/begun.
func (c *cluster) begun() []string {
	content, _ := os.ReadFile(c.path("marks/begun"))
	return strings.Fields(string(content))
}

// awaitBegun returns the first worker to leave the mark "begun".
func (c *cluster) awaitBegun() string {
	c.t.Helper()
	eventually(c.t, func() bool { return len(c.begun()) > 0 }, func() string { return "a unit to begin" })
	return c.begun()[0]
}

// eventually polls until done. The deadline only keeps a broken test from hanging.
func eventually(t testing.TB, done func() bool, what func() string) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for " + what())
		}
	}
}

// process is a furrow that runs in the background.
type process struct {
	t     testing.TB
	cmd   *exec.Cmd
	ended chan struct{}

	mu      sync.Mutex
	printed bytes.Buffer // on both streams
}

func (c *cluster) start(dir string, env proc.Env, args ...string) *process {
	p := &process{t: c.t, cmd: c.command(dir, "furrow", args...), ended: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = env.List(), p, p
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // as a service: away from the terminal of the test
	c.check(p.cmd.Start())
	go func() { _ = p.cmd.Wait(); close(p.ended) }()
	c.t.Cleanup(func() {
		p.signal(syscall.SIGTERM)
		select {
		case <-p.ended:
		case <-time.After(time.Minute):
			c.t.Errorf("furrow %s does not stop", args[0])
			p.signal(syscall.SIGKILL)
		}
		if c.t.Failed() {
			c.t.Logf("furrow %s in %s printed:\n%.5000s", args[0], dir, p.output())
		}
	})
	return p
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.Write(text)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.String()
}

func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

func (p *process) await(text string) {
	p.t.Helper()
	eventually(p.t, func() bool { return strings.Contains(p.output(), text) }, func() string { return text })
}

func (p *process) wait() outcome {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(3 * time.Minute):
		p.t.Fatal("furrow does not end")
	}
	return outcome{code: p.cmd.ProcessState.ExitCode(), stderr: p.output()}
}

// expect checks an exit code, and that each pattern is in the output, or with a leading "!" is not.
func (c *cluster) expect(got outcome, code int, patterns ...string) {
	c.t.Helper()
	printed := got.stdout + got.stderr
	if got.code != code {
		c.t.Fatalf("exit code %d, want %d:\n%.5000s", got.code, code, printed)
	}
	for _, pattern := range patterns {
		pattern, absent := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile(pattern).MatchString(printed) == absent {
			c.t.Fatalf("want %q: %t, in:\n%.5000s", pattern, !absent, printed)
		}
	}
}

// runID is the name of the last run that a client started.
func runID(printed string) string {
	found := regexp.MustCompile(`Workers have the run (\S+),`).FindAllStringSubmatch(printed, -1)
	return found[len(found)-1][1]
}

// line forwards connections to a server, unless it is cut.
type line struct {
	address string

	mu   sync.Mutex
	down bool
	open []net.Conn
}

func newLine(t *testing.T, server string) *line {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &line{address: listener.Addr().String()}
	t.Cleanup(func() { listener.Close(); l.cut(true) })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			l.forward(near, server)
		}
	}()
	return l
}

func (l *line) forward(near net.Conn, server string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	far, err := net.Dial("tcp", server)
	if err != nil {
		near.Close()
		return
	}
	for _, pair := range [][2]net.Conn{{near, far}, {far, near}} {
		if l.open = append(l.open, pair[0]); l.down {
			pair[0].Close()
		}
		go func() { _, _ = io.Copy(pair[0], pair[1]); pair[0].Close() }()
	}
}

func (l *line) cut(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, connection := range l.open {
		connection.Close()
	}
	l.down, l.open = down, nil
}

// stateServer is the engines' http backend.
type stateServer struct {
	mu     sync.Mutex
	states map[string][]byte
	locks  map[string]string // what the holder said of itself
}

func (s *stateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch path := r.URL.Path; {
	case r.Method == "LOCK" && s.locks[path] != "":
		http.Error(w, s.locks[path], http.StatusLocked)
	case r.Method == "LOCK":
		s.locks[path] = string(body)
	case r.Method == "UNLOCK":
		delete(s.locks, path)
	case r.Method == http.MethodPost:
		s.states[path] = body
	case s.states[path] == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		_, _ = w.Write(s.states[path])
	}
}

func (s *stateServer) of(unit string) (state string, locked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.states["/"+unit]), s.locks["/"+unit] != ""
}

// lock takes a state's lock for a Plan or an Apply.
func (s *stateServer) lock(unit, operation string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.locks["/"+unit] = fmt.Sprintf(`{"ID": "left-behind", "Operation": "OperationType%s", "Created": %q}`,
		operation, time.Now().UTC().Format(time.RFC3339Nano))
}
