package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"furrow/internal/stack/discover"
)

const gutter = 2

// ListingStyle is how the formats for people are drawn.
type ListingStyle struct {
	Width int // of the screen, in characters
	Color bool
}

func (s ListingStyle) paint(kind discover.Kind, text string) string {
	color := map[discover.Kind]string{discover.Unit: "94", discover.Stack: "92"}[kind]
	if !s.Color || color == "" {
		return text
	}
	return "\x1b[1;" + color + "m" + text + "\x1b[0m"
}

// Paths is one path per line.
func (l Listing) Paths() []byte {
	var out bytes.Buffer
	for _, e := range l.shown() {
		out.WriteString(e.Path + "\n")
	}
	return out.Bytes()
}

// JSON is an array of entries.
func (l Listing) JSON() []byte { return indented(l.shown()) }

func indented[T []entry | map[string][]string](value T) []byte {
	text, _ := json.MarshalIndent(value, "", "  ") // these types always encode
	return append(text, '\n')
}

// Columns is the paths, side by side.
func (l Listing) Columns(style ListingStyle) []byte {
	var out bytes.Buffer
	entries := l.shown()
	width := widest(entries) + gutter
	for i, e := range entries {
		if i > 0 && i%max(1, style.Width/width) == 0 {
			out.WriteByte('\n')
		}
		out.WriteString(style.paint(e.Type, e.Path) + padding(e.Path, width))
	}
	return append(out.Bytes(), '\n')
}

// Long is a table of types and paths, and of dependencies if the options ask for them.
func (l Listing) Long(style ListingStyle) []byte {
	var out bytes.Buffer
	entries := l.shown()
	header := entry{Type: "Type", Path: "Path"}
	if l.options.Dependencies {
		header.Dependencies = []string{"Dependencies"}
	}
	rows := append([]entry{header}, entries...)
	width := widest(rows) + gutter
	for _, e := range rows {
		fmt.Fprintf(&out, "%-5s %s", e.Type, style.paint(e.Type, e.Path))
		if len(e.Dependencies) > 0 {
			out.WriteString(padding(e.Path, width) + strings.Join(slices.Sorted(slices.Values(e.Dependencies)), ", "))
		}
		out.WriteByte('\n')
	}
	return out.Bytes()
}

func widest(entries []entry) int {
	width := 0
	for _, e := range entries {
		width = max(width, utf8.RuneCountInString(e.Path))
	}
	return width
}

func padding(text string, width int) string {
	return strings.Repeat(" ", width-utf8.RuneCountInString(text))
}
