//go:build !windows

package console

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

// terminal is a pseudo-terminal with a console on it.
type terminal struct {
	*Console
	tape
	keyboard *os.File
}

func newTerminal(t *testing.T, options Options, columns uint16) *terminal {
	t.Helper()
	outer, inner, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { inner.Close(); outer.Close() })
	if err := pty.Setsize(outer, &pty.Winsize{Rows: 40, Cols: columns}); err != nil {
		t.Fatal(err)
	}
	options.Dir = "/"
	term := &terminal{Console: New(options, inner, inner, inner), keyboard: outer}
	go func() { _, _ = io.Copy(&term.tape, outer) }()
	return term
}

var (
	redrawn = regexp.MustCompile(`[^\n]*\n\x1b7\x1b\[A\r([^\n]*?)\x1b\[K\x1b8`)
	erased  = regexp.MustCompile(`[^\n]*\n\x1b\[A\r\x1b\[J`)
	elapsed = regexp.MustCompile(`\| \d+s`)
)

// expect waits until a person sees want. Output reaches the other end of a terminal later than it is written.
func (term *terminal) expect(t *testing.T, want string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); term.screen() != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("got %q, want %q", term.screen(), want)
		}
	}
}

func (term *terminal) screen() string {
	seen := strings.ReplaceAll(term.String(), "\r\n", "\n")
	for before := ""; seen != before; {
		before = seen
		seen = erased.ReplaceAllString(redrawn.ReplaceAllString(seen, "$1\n"), "")
	}
	return elapsed.ReplaceAllString(stripEscapes(seen), "| 0s")
}

func TestProgressKeepsUnitsTogether(t *testing.T) {
	term := newTerminal(t, Options{}, 80)
	progress := term.Progress(5)
	units := map[string]*Unit{}
	for _, name := range []string{"a", "b", "c"} {
		progress.Start(name)
		units[name] = term.Unit("/" + name)
	}
	for _, line := range []string{"a1", "b1", "c1", "a2", "c2", "b2"} {
		fmt.Fprint(units[line[:1]].Stdout, line+"\n")
	}
	units["c"].Close()
	progress.Finish("c", Failed)
	progress.Finish("d", Skipped)
	term.expect(t, "a1\na2\n0 done, 2 running, 1 waiting, 1 failed, 1 skipped | 0s | a, b\n")

	units["a"].Close()
	fmt.Fprint(units["b"].Stderr, "b3\n")
	progress.Close()
	fmt.Fprint(term.Stdout, "summary\n")
	term.expect(t, "a1\na2\nc1\nc2\nb1\nb2\nb3\nsummary\n")
}

func TestPromptsGetThroughProgress(t *testing.T) {
	term := newTerminal(t, Options{NoColor: true}, 80)
	progress := term.Progress(2)
	a, b := term.Unit("/a"), term.Unit("/b")
	fmt.Fprint(a.Stdout, "a has the screen\n")
	fmt.Fprint(b.Stdout, "context\n")
	answered := make(chan bool)
	go func() {
		yes, _ := b.Confirm(t.Context(), "Create it?")
		answered <- yes
	}()
	term.await(t, "(y/n) ")
	fmt.Fprint(a.Stdout, "A hook asks: ")
	fmt.Fprint(term.keyboard, "y\n")
	if !<-answered {
		t.Error("the answer was lost")
	}
	term.expect(t, "a has the screen\ncontext\n[b] Create it? (y/n) y\nA hook asks: ")
	progress.Close()
}

func TestStatusLineFitsTheTerminal(t *testing.T) {
	term := newTerminal(t, Options{NoColor: true}, 52)
	progress := term.Progress(1)
	defer progress.Close()
	progress.Start("日本語の長い名前")
	term.expect(t, "0 done, 1 running, 0 waiting, 0 failed | 0s | 日本\n")
}

func TestProgressIsOnlyForPeople(t *testing.T) {
	var piped tape
	dumb, asJSON := newTerminal(t, Options{Dumb: true}, 80), newTerminal(t, Options{Format: preset(t, "json")}, 80)
	teed := New(Options{}, nil, &piped, newTerminal(t, Options{}, 80).Stdin.(*os.File))
	for c, out := range map[*Console]*tape{teed: &piped, dumb.Console: &dumb.tape, asJSON.Console: &asJSON.tape} {
		progress := c.Progress(2)
		progress.Start("a")
		fmt.Fprint(c.Unit("/a").Stdout, "a\n")
		fmt.Fprint(c.Unit("/b").Stdout, "b")
		out.await(t, "b")
		if got := strings.ReplaceAll(out.String(), "\r", ""); got != "a\nb" {
			t.Errorf("got %q", got)
		}
		progress.Close()
	}
}
