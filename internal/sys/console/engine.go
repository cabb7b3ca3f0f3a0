package console

import (
	"bytes"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	// promptDelay is how long an unfinished line waits for its end before it is taken for a prompt and shown.
	promptDelay = 30 * time.Millisecond
	// longestLine is how much of one line is held back. A longer one is shown in pieces.
	longestLine = 64 << 10
)

// Output is the kind of text that a call of the engine prints.
type Output struct {
	Document bool // it is one text, which is of no use in pieces
	Verbatim bool // a program reads it, or it is a dialogue
	JSON     bool
	// Weigh, if set, is called with each line of standard output in a quiet run, without its colours.
	Weigh func(line string) Weight
}

// Engine returns the writers for one call of the engine at path. The caller closes them when the engine has exited.
//
// Each line gets the log's prefix, unless it is meant for a program to read or the options ask for plain output.
func (u *Unit) Engine(path string, args []string, kind Output) (stdout, stderr io.WriteCloser) {
	options := u.console.options
	plain := options.Disable || options.ForwardStdout || options.Format.name == "bare" || kind.JSON ||
		(kind.Document || kind.Verbatim) && options.Format.name != "json"
	if u.source.engineStarts(); !plain {
		return u.prefixed(stdoutStream, levelStdout, path, args, kind.Weigh), u.prefixed(stderrStream, levelStderr, path, args, Always(problem))
	}
	release := func() {}
	if kind.Document { // documents of several units follow one another whole
		release = u.source.hold()
	}
	return plainWriter{rawWriter{u.source, stdoutStream}, release}, plainWriter{rawWriter{u.source, stderrStream}, func() {}}
}

// Aside returns a writer that logs each line at info level. It is for the standard output of an engine call that the
// user did not ask for, such as auto-init. The caller closes it when the engine has exited.
func (u *Unit) Aside(path string, args []string) io.WriteCloser {
	return u.prefixed(stderrStream, slog.LevelInfo, path, args, Always(Noise))
}

// Always gives every line one weight.
func Always(weight Weight) func(line string) Weight { return func(string) Weight { return weight } }

type plainWriter struct {
	rawWriter
	release func()
}

func (w plainWriter) Close() error {
	w.source.endLine()
	w.release()
	return nil
}

// prefixWriter turns each line of one of the engine's streams into a line of the log.
type prefixWriter struct {
	unit   *Unit
	stream stream
	level  slog.Level
	path   string
	args   []string
	weigh  func(line string) Weight // may be nil

	mu      sync.Mutex
	pending []byte // the part of the current line that has not been shown
	begun   bool   // the current line has been shown in part
	weight  Weight // of the current line
	timer   *time.Timer
	out     []byte // reused
}

func (u *Unit) prefixed(to stream, level slog.Level, path string, args []string, weigh func(string) Weight) *prefixWriter {
	args = Redact(args)
	for i, arg := range args {
		args[i] = u.console.Mask(arg)
	}
	return &prefixWriter{unit: u, stream: to, level: level, path: path, args: args, weigh: weigh}
}

func (w *prefixWriter) Write(p []byte) (int, error) {
	if options := &w.unit.console.options; options.Disable || w.level < options.Level {
		return len(p), nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for chunk := range slices.Chunk(p, longestLine) {
		w.pending = append(w.pending, chunk...)
		end := bytes.LastIndexByte(w.pending, '\n') + 1
		if len(w.pending)-end >= longestLine {
			end = wholeRunes(w.pending)
		}
		w.show(end)
	}
	switch {
	case len(w.pending) == 0:
	case w.timer == nil:
		w.timer = time.AfterFunc(promptDelay, w.showPrompt)
	default:
		w.timer.Reset(promptDelay)
	}
	return len(p), nil
}

func (w *prefixWriter) showPrompt() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if stripEscapes(string(w.pending)) != "" { // the engine often ends with a lone change of colour
		w.show(wholeRunes(w.pending))
	}
}

func (w *prefixWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	if len(w.pending) > 0 || w.begun {
		w.pending = append(w.pending, '\n')
		w.show(len(w.pending))
	}
	return nil
}

// show formats the first n pending bytes.
func (w *prefixWriter) show(n int) {
	format := w.unit.console.options.Format
	message, canContinue := format.message()
	e := w.unit.console.entry(w.level, w.unit.dir, w.stream)
	e.engine, e.engineArgs = w.path, w.args
	fresh := !w.begun
	w.out = w.out[:0]
	flush := func() {
		w.unit.source.write(piece{stream: w.stream, fresh: fresh, text: w.out, weight: w.weight, ofEngine: true})
		w.out, fresh = w.out[:0], true
	}
	for line := range strings.Lines(string(w.pending[:n])) {
		text, ended := strings.CutSuffix(line, "\n")
		e.message = strings.TrimSuffix(text, "\r")
		switch {
		case w.begun:
			w.out = message.append(w.out, &e)
		case stripEscapes(e.message) == "":
			continue
		default:
			if weight := w.weightOf(e.message); weight != w.weight {
				flush()
				w.weight = weight
			}
			w.out = format.append(w.out, &e)
		}
		if w.begun = !ended && canContinue; !w.begun {
			w.out = append(w.out, '\n')
		}
	}
	w.pending = append(w.pending[:0], w.pending[n:]...)
	flush()
}

func (w *prefixWriter) weightOf(line string) Weight {
	if w.weigh == nil || !w.unit.source.quiet {
		return Ordinary
	}
	return w.weigh(stripEscapes(line))
}

// wholeRunes returns the length of text without a character at its end that is still incomplete.
func wholeRunes(text []byte) int {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				return i
			}
			break
		}
	}
	return len(text)
}
