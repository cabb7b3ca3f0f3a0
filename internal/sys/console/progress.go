package console

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Outcome is how a unit ended.
type Outcome int

// The outcomes that progress tells apart.
const (
	Succeeded Outcome = iota
	Failed
	Skipped
	outcomeCount
)

// tick is how often the status line is brought up to date, and how long a hidden prompt may stay hidden.
const tick = 200 * time.Millisecond

// Progress counts the units of a run. On a terminal it shows a status line below the output, and keeps each unit's
// output together: one unit is shown live, and the others follow whole. Elsewhere it does nothing.
type Progress struct {
	screen  *screen
	total   int
	started time.Time
	color   bool
	stop    func() // nil unless live

	mayBeQuiet bool

	// The screen's lock guards these.
	running []string
	ended   [outcomeCount]int
}

// Progress begins to follow a run of total units. The caller must close it.
func (c *Console) Progress(total int) *Progress {
	p := &Progress{screen: c.screen, total: total, started: time.Now(), color: c.colored[stderrStream], mayBeQuiet: c.options.mayBeQuiet()}
	options := c.options
	// With stdout in a pipe, a program such as tee may write to the same terminal, and its lines would be erased.
	alone := c.screen.out[stdoutStream].terminal && c.screen.out[stderrStream].terminal
	if !alone || options.Dumb || options.Disable || options.Format.name != "pretty" {
		return p
	}
	p.update(func() { p.screen.grouped, p.screen.status.text = true, p.text })
	done := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() { p.keepTime(done) })
	p.stop = sync.OnceFunc(func() {
		close(done)
		ticking.Wait()
		p.update(func() {
			p.screen.eraseStatus()
			p.screen.grouped, p.screen.quiet, p.screen.status.text = false, false, nil
		})
	})
	return p
}

// Start says that a unit began to run.
func (p *Progress) Start(name string) {
	p.update(func() { p.running = append(p.running, name) })
}

// Finish says that a unit ended. One that is skipped need not have started.
func (p *Progress) Finish(name string, outcome Outcome) {
	p.update(func() {
		if i := slices.Index(p.running, name); i >= 0 {
			p.running = slices.Delete(p.running, i, i+1)
		}
		p.ended[outcome]++
	})
}

// Close removes the status line and shows the output that still waits. It may be called again.
func (p *Progress) Close() {
	if p.stop != nil {
		p.stop()
	}
}

func (p *Progress) update(edit func()) {
	p.screen.mu.Lock()
	defer p.screen.mu.Unlock()
	edit()
	p.screen.handOver()
}

func (p *Progress) keepTime(done <-chan struct{}) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			p.update(p.screen.revealPrompt)
		case <-done:
			return
		}
	}
}

// text is the status line, narrower than the terminal so that it never wraps.
func (p *Progress) text(width int) string {
	waiting := p.total - len(p.running) - p.ended[Succeeded] - p.ended[Failed] - p.ended[Skipped]
	text := fmt.Sprintf("%d done, %d running, %d waiting, %d failed",
		p.ended[Succeeded], len(p.running), max(waiting, 0), p.ended[Failed])
	if p.ended[Skipped] > 0 {
		text += fmt.Sprintf(", %d skipped", p.ended[Skipped])
	}
	text += " | " + time.Since(p.started).Truncate(time.Second).String()
	if len(p.running) > 0 {
		text += " | " + strings.Join(p.running[:min(len(p.running), width)], ", ")
	}
	text = clip(text, width-1)
	switch {
	case !p.color:
		return text
	case p.ended[Failed] > 0:
		return "\x1b[1;31m" + text + "\x1b[0m"
	}
	return "\x1b[1m" + text + "\x1b[0m"
}

// clip cuts text to a number of columns. It allows two for every character beyond the alphabetic scripts.
func clip(text string, columns int) string {
	for i, r := range text {
		if columns--; r >= 0x1100 {
			columns--
		}
		if columns < 0 || r < ' ' {
			return text[:i]
		}
	}
	return text
}

// statusLine is the line just above the cursor. The cursor's own line is left alone, as programs such as ssh write
// their prompts straight to the terminal.
type statusLine struct {
	text  func(width int) string // nil: there is none
	shown string
}

func (s *screen) drawStatus() {
	if s.status.text == nil || s.owner != nil && s.owner.busy() {
		return
	}
	out := s.out[stderrStream]
	text := s.status.text(out.width())
	switch {
	case text == s.status.shown:
	case s.status.shown != "":
		out.write([]byte("\x1b7\x1b[A\r" + text + "\x1b[K\x1b8"))
	case out.midLine:
		out.write([]byte("\n" + text + "\n"))
	default:
		out.write([]byte(text + "\n"))
	}
	s.status.shown = text
	s.moveCursor(out, false)
}

func (s *screen) eraseStatus() {
	if s.status.shown != "" {
		s.out[stderrStream].write([]byte("\x1b[A\r\x1b[J"))
		s.status.shown = ""
	}
}

// revealPrompt gives the screen to a unit that stopped in the middle of a line: it may be waiting for an answer.
func (s *screen) revealPrompt() {
	s.revealWaiting()
	if s.owner != nil && s.owner.busy() {
		return
	}
	if i := slices.IndexFunc(s.waiting, func(v *source) bool { return v.midLine && time.Since(v.wrote) >= tick }); i >= 0 {
		s.giveTo(s.waiting[i])
	}
}
