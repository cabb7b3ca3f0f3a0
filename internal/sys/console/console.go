// Package console is furrow's side of the terminal: logs, the engine's output, questions and live progress.
//
// Any number of units may write at once. Their lines never mix, no write waits for another unit, and no write fails:
// an engine in the middle of an apply must not die because its output has nowhere to go.
package console

import (
	"io"
	"log/slog"
	"os"
	"time"

	"golang.org/x/term"
)

// Options say how a Console shows things. The zero value logs at info level in the pretty format.
type Options struct {
	Dir            string // the start directory; paths are shown relative to it
	Level          slog.Level
	Format         *Format // nil: pretty
	Disable        bool    // no logs, and the engine's output unchanged
	AbsPaths       bool
	ForwardStdout  bool // the engine's output unchanged
	FullOutput     bool // no run is quiet
	NoColor        bool
	ForceColor     bool // colour even where there is no terminal; NoColor wins
	Dumb           bool // the terminal cannot move its cursor
	NonInteractive bool // every question is answered with yes
}

// Console is the output of one invocation. It is safe for concurrent use.
type Console struct {
	Log            *slog.Logger
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	options Options
	started time.Time
	screen  *screen
	secrets secrets
	source  *source
	colored [streamCount]bool
	asking  chan struct{} // holds a token while a question is open
	answer  chan answer   // a read of stdin that an abandoned question left running; owned by the token's holder
}

// New returns a console on the given streams. A nil stdin is an empty one.
func New(options Options, stdin io.Reader, stdout, stderr io.Writer) *Console {
	if options.Format == nil {
		options.Format = pretty()
	}
	c := &Console{
		Stdin:   stdin,
		options: options,
		started: time.Now(),
		screen:  newScreen(stdout, stderr),
		asking:  make(chan struct{}, 1),
	}
	for s, out := range c.screen.out {
		c.colored[s] = !options.NoColor && (options.ForceColor || out.terminal && !options.Dumb)
	}
	c.source = &source{screen: c.screen, global: true}
	c.Stdout, c.Stderr = rawWriter{c.source, stdoutStream}, rawWriter{c.source, stderrStream}
	c.Log = slog.New(&handler{console: c, source: c.source})
	return c
}

// Interactive reports whether Confirm asks somebody, rather than assuming a yes.
func (c *Console) Interactive() bool { return !c.options.NonInteractive }

// OnTerminal reports whether both Stdin and Stdout are terminals.
func (c *Console) OnTerminal() bool {
	keyboard, _ := c.Stdin.(*os.File)
	return IsTerminal(keyboard) && c.screen.out[stdoutStream].terminal
}

// Dir is the start directory, from which units are named.
func (c *Console) Dir() string { return c.options.Dir }

// Color reports whether text written to Stdout may be coloured.
func (c *Console) Color() bool { return c.colored[stdoutStream] }

// Width is the number of columns of the terminal on Stdout, or 0 if it is not one.
func (c *Console) Width() int { return c.screen.out[stdoutStream].width() }

// Close shows all output that still waits. It returns the first failure to write to stdout, such as a full disk.
// A reader that went away is not a failure: it has all that it wanted.
func (c *Console) Close() error { return c.screen.close() }

// Unit is the output of one unit. Its logs carry the unit's name.
type Unit struct {
	Log            *slog.Logger
	Stdin          io.Reader
	Stdout, Stderr io.Writer // unchanged text, never mixed with another unit's within a line

	console *Console
	source  *source
	dir     string
}

// Unit returns the output of the unit in dir, an absolute path. The caller must close it.
func (c *Console) Unit(dir string) *Unit {
	v := c.screen.newSource()
	return &Unit{
		Log:     slog.New(&handler{console: c, source: v, dir: dir}),
		Stdin:   c.Stdin,
		Stdout:  rawWriter{v, stdoutStream},
		Stderr:  rawWriter{v, stderrStream},
		console: c,
		source:  v,
		dir:     dir,
	}
}

// Interactive reports whether Confirm asks somebody, rather than assuming a yes.
func (u *Unit) Interactive() bool { return u.console.Interactive() }

// Close says that the unit has finished, so that others may have the screen. It may be called again.
func (u *Unit) Close() { u.source.finish() }

// rawWriter passes text on as it is.
type rawWriter struct {
	source *source
	stream stream
}

func (w rawWriter) Write(p []byte) (int, error) {
	w.source.write(piece{stream: w.stream, text: p})
	return len(p), nil
}

// IsTerminal reports whether a file is a terminal. It may be nil.
func IsTerminal(file *os.File) bool { return file != nil && term.IsTerminal(int(file.Fd())) }
