package unit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOneWaitOfACircleGoesFirst(t *testing.T) {
	// A wait is the held locks, then ">", then the wanted one.
	for waits, want := range map[string]string{
		"a>b":             "",
		"a>b b>c":         "",
		"a>b b>a":         "b>a",
		"a>b b>c c>a":     "c>a",
		"d>a b>c c>b":     "c>b",
		"ab>c c>a":        "c>a",
		">a b>c c>d d>b":  "d>b",
		"a>b b>a c>d d>c": "b>a d>c",
	} {
		board := waitBoard(t.TempDir())
		var first []string
		for _, wait := range strings.Fields(waits) {
			held, wanted, _ := strings.Cut(wait, ">")
			t.Cleanup(board.Announce(wanted, strings.Split(held, "")))
		}
		for _, wait := range strings.Fields(waits) {
			if held, wanted, _ := strings.Cut(wait, ">"); board.GoesFirst(wanted, strings.Split(held, "")) {
				first = append(first, wait)
			}
		}
		if got := strings.Join(first, " "); got != want {
			t.Errorf("of %s, %q goes first, not %q", waits, got, want)
		}
	}
}

func TestAWaitThatHasEndedDoesNotCount(t *testing.T) {
	board := waitBoard(t.TempDir())
	board.Announce("b", []string{"a"})()
	if err := os.WriteFile(filepath.Join(string(board), waitPrefix("a")+"b-killed"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if board.GoesFirst("a", []string{"b"}) {
		t.Error("found a circle")
	}
}
