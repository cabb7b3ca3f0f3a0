package console

import (
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"
)

type stream byte

const (
	stdoutStream stream = iota
	stderrStream
	streamCount
)

// piece is one write.
type piece struct {
	stream stream
	fresh  bool // it must begin a line
	text   []byte

	// These matter only until a quiet unit's piece is held back or shown.
	weight   Weight
	ofEngine bool
}

// outlet is a real stream. After a failed write it drops everything.
type outlet struct {
	w        io.Writer
	terminal bool
	midLine  bool
	err      error
}

func (o *outlet) write(p []byte) {
	if o.err == nil {
		_, o.err = o.w.Write(p)
	}
}

func (o *outlet) width() int {
	file, ok := o.w.(*os.File)
	if !ok || !o.terminal {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || width <= 0 {
		return 80
	}
	return width
}

// screen shares the two streams among sources. At most one source owns the screen. What the others write meanwhile is
// spooled, and shown in the order in which they began to wait.
type screen struct {
	mu      sync.Mutex // guards everything here and in every source
	out     [streamCount]*outlet
	owner   *source
	waiting []*source
	grouped bool // a unit owns the screen until it finishes
	status  statusLine

	quiet      bool // units that begin now hold their output back
	quietUnits []*source
	failures   []*withheld
}

// source is one party that writes: a unit, or furrow itself.
type source struct {
	screen   *screen
	global   bool // furrow itself, which may write between the lines of a unit that is kept together
	quiet    bool // it began as a quiet unit; this never changes
	midLine  bool
	holds    int // documents and questions in progress, which nothing may interrupt
	finished bool
	wrote    time.Time
	spool    spool
	withheld *withheld // nil unless it is a quiet unit
}

func newScreen(stdout, stderr io.Writer) *screen {
	s := &screen{}
	for i, w := range [streamCount]io.Writer{stdout, stderr} {
		file, _ := w.(*os.File)
		s.out[i] = &outlet{w: w, terminal: IsTerminal(file) && enableEscapes(file)}
	}
	return s
}

func (v *source) write(p piece) {
	if len(p.text) == 0 {
		return
	}
	s := v.screen
	s.mu.Lock()
	defer s.mu.Unlock()
	if !v.withhold(p) {
		v.pass(p)
	}
	s.handOver()
}

// pass shows a piece, or has it wait for the screen.
func (v *source) pass(p piece) {
	s := v.screen
	v.midLine, v.wrote = p.text[len(p.text)-1] != '\n', time.Now()
	switch {
	case s.owner == nil || s.owner == v:
		s.owner = v
		s.show(p)
	case v.global && !s.owner.busy() && v.spool.empty():
		s.show(p)
	default:
		s.postpone(v, p)
	}
}

// hold keeps the screen for v, from its next write until release is called.
func (v *source) hold() (release func()) {
	v.change(func() { v.holds++ })
	return sync.OnceFunc(func() { v.change(func() { v.holds-- }) })
}

// endLine says that no more is coming for a line that v left unfinished.
func (v *source) endLine() { v.change(func() { v.midLine = false }) }

func (v *source) finish() {
	v.change(func() {
		v.endQuiet()
		v.finished, v.midLine = true, false
	})
}

func (v *source) change(edit func()) {
	v.screen.mu.Lock()
	defer v.screen.mu.Unlock()
	edit()
	v.screen.handOver()
}

func (v *source) busy() bool { return v.midLine || v.holds > 0 }

func (s *screen) postpone(v *source, p piece) {
	if v.spool.empty() {
		s.waiting = append(s.waiting, v)
	}
	if err := v.spool.add(p); err != nil { // a full disk: mixed output is better than lost output
		s.drain(v)
		s.show(p)
	}
}

// handOver passes the screen on for as long as its owner has no claim to it, and brings the status line back.
func (s *screen) handOver() {
	for s.owner == nil || !s.keeps(s.owner) {
		s.owner = nil
		if len(s.waiting) == 0 {
			break
		}
		// Finished units go first, so that they do not wait behind one that may run for an hour.
		next := max(0, slices.IndexFunc(s.waiting, func(v *source) bool { return v.finished || v.global }))
		s.giveTo(s.waiting[next])
	}
	if s.owner != nil && !s.owner.busy() {
		if i := slices.IndexFunc(s.waiting, func(v *source) bool { return v.global }); i >= 0 {
			s.drain(s.waiting[i])
		}
	}
	s.drawStatus()
}

func (s *screen) keeps(v *source) bool {
	return v.busy() || s.grouped && !v.finished && !v.global
}

// giveTo makes v the owner of the screen, whoever owns it now.
func (s *screen) giveTo(v *source) {
	s.owner = v
	s.drain(v)
}

func (s *screen) drain(v *source) {
	s.waiting = slices.DeleteFunc(s.waiting, func(w *source) bool { return w == v })
	s.replay(&v.spool, s.show)
}

func (s *screen) replay(from *spool, to func(piece)) {
	if from.empty() {
		return
	}
	if err := from.drain(to); err != nil {
		to(piece{stream: stderrStream, fresh: true, text: []byte("Some output was lost: " + err.Error() + "\n")})
	}
}

func (s *screen) show(p piece) {
	s.eraseStatus()
	out := s.out[p.stream]
	if p.fresh && out.midLine {
		out.write([]byte{'\n'})
	}
	out.write(p.text)
	s.moveCursor(out, p.text[len(p.text)-1] != '\n')
}

// moveCursor records where a write left off. Two streams on a terminal share one cursor.
func (s *screen) moveCursor(out *outlet, midLine bool) {
	for _, other := range s.out {
		if other == out || other.terminal && out.terminal {
			other.midLine = midLine
		}
	}
}

func (s *screen) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.waiting) > 0 {
		s.drain(s.waiting[0])
	}
	s.showFailures()
	s.owner = nil
	if err := s.out[stdoutStream].err; err != nil && !readerLeft(err) {
		return err
	}
	return nil
}
