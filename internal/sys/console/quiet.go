package console

import (
	"log/slog"
	"slices"
	"time"
)

// This file keeps a run of many units short on a terminal. What a unit prints is held back. It is shown once the engine
// has news, shown at the end of the run if the unit fails, and otherwise dropped.

// Weight says how much a piece of output matters in a quiet run.
type Weight byte

// The weights.
const (
	Ordinary Weight = iota // it is shown if the unit has news, or fails
	Noise                  // it is never shown
	News                   // the unit changes something, so from here on its engine is shown live
	problem                // it is shown at the end of the run
)

// patience is how long a hook's output or a log line stays hidden while nothing follows it. It may ask the user to do
// something, such as to log in through a browser.
const patience = 5 * time.Second

// withheld is the output of a quiet unit that has not been shown. The screen's lock guards it.
type withheld struct {
	ordinary, problems spool

	hasNews   bool
	dialogue  bool // the unit has asked something, so all but noise is shown at once
	succeeded bool

	// These describe the last ordinary piece.
	midLine, ofEngine bool
	wrote             time.Time
}

// Quiet has the units that begin from now on show only what matters. That takes a terminal with a status line, and
// options that do not ask for more. ShowFailures must follow the run.
func (p *Progress) Quiet() {
	if p.stop != nil && p.mayBeQuiet {
		p.update(func() { p.screen.quiet = true })
	}
}

func (o Options) mayBeQuiet() bool {
	return !o.FullOutput && !o.ForwardStdout && o.Level >= slog.LevelInfo
}

// Succeeded says that no error which the unit has printed matters any more, as after a retry.
func (u *Unit) Succeeded() {
	u.source.change(func() {
		if held := u.source.withheld; held != nil {
			held.succeeded = true
		}
	})
}

// ShowFailures shows what the quiet units that failed have held back.
func (c *Console) ShowFailures() { c.source.change(c.screen.showFailures) }

func (s *screen) showFailures() {
	for _, held := range s.failures {
		s.replay(&held.ordinary, s.show)
		s.replay(&held.problems, s.show)
	}
	s.failures = nil
}

// newSource returns the source of a unit.
func (s *screen) newSource() *source {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := &source{screen: s, quiet: s.quiet}
	if s.quiet {
		v.withheld = &withheld{}
		s.quietUnits = append(s.quietUnits, v)
	}
	return v
}

// withhold takes a piece of a quiet unit, and returns false if that is to be shown now.
func (v *source) withhold(p piece) bool {
	held := v.withheld
	if held == nil {
		return false
	}
	held.hasNews = held.hasNews || p.weight == News
	switch {
	case p.weight == Noise:
		return true
	case p.weight == problem:
		return held.problems.add(p) == nil // on a full disk, early output is better than lost output
	case held.dialogue || held.hasNews && p.ofEngine:
		v.release()
		return false
	}
	held.midLine, held.ofEngine, held.wrote = p.text[len(p.text)-1] != '\n', p.ofEngine, time.Now()
	return held.ordinary.add(p) == nil
}

// release shows the ordinary output that the unit has held back so far.
func (v *source) release() {
	v.screen.replay(&v.withheld.ordinary, v.pass)
	v.withheld.midLine = false
}

// beginDialogue shows what leads up to a question, and all that follows it.
func (v *source) beginDialogue() {
	if v.withheld != nil {
		v.withheld.dialogue = true
		v.release()
	}
}

// engineStarts says that the unit no longer waits for whatever printed last.
func (v *source) engineStarts() {
	v.change(func() {
		if v.withheld != nil {
			v.withheld.ofEngine, v.withheld.midLine = true, false
		}
	})
}

// revealWaiting shows the output of the quiet units that may be waiting for the user.
func (s *screen) revealWaiting() {
	for _, v := range s.quietUnits {
		switch held := v.withheld; {
		case held.ordinary.empty():
		case held.midLine && time.Since(held.wrote) >= tick:
			v.beginDialogue()
		case !held.ofEngine && time.Since(held.wrote) >= patience:
			v.release()
		}
	}
}

// endQuiet decides what becomes of the output that a unit still holds back when it has finished.
func (v *source) endQuiet() {
	held, s := v.withheld, v.screen
	switch {
	case held == nil:
		return
	case !held.succeeded && !held.problems.empty():
		s.failures = append(s.failures, held)
	case held.hasNews || held.dialogue:
		s.replay(&held.ordinary, v.pass)
		s.replay(&held.problems, v.pass)
	default:
		held.ordinary.reset()
		held.problems.reset()
	}
	v.withheld, s.quietUnits = nil, slices.DeleteFunc(s.quietUnits, func(other *source) bool { return other == v })
}
