package render

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Explain passes the engine's output on to w, and names the template's line and the item wherever a message points
// into one of files. Close flushes it, and leaves w open.
func Explain(w io.Writer, files []File) io.WriteCloser { return &explainer{out: w, files: files} }

// ExplainText is Writer for output that is complete.
func ExplainText(output string, files []File) string {
	var text strings.Builder
	w := Explain(&text, files)
	_, _ = io.WriteString(w, output) // a Builder does not fail
	_ = w.Close()
	return text.String()
}

type explainer struct {
	out     io.Writer
	files   []File
	pending []byte // the start of a line that may yet turn out to be a location
}

// location matches a diagnostic's line that names a place, with the frame and colors around it.
var location = regexp.MustCompile(`(?m)^((?:[ │]|\x1b\[[0-9;]*m)*)on (.+\.furrow\.tf) line (\d+)[,:].*\n`)

// orphaned matches the first line of the engine's error about a provider configuration that state still uses.
var orphaned = regexp.MustCompile(`(?m)^((?:\x1b\[\d+m│\x1b\[0m )?).*Error: .*Provider configuration not present.*\n`)

const orphanedHint = "If expand made this provider configuration, keep its key for one more apply, which destroys what used it."

// maxPending bounds the wait for a line's end. A location is far shorter.
const maxPending = 4096

func (e *explainer) Write(p []byte) (int, error) {
	if len(e.files) == 0 {
		return e.out.Write(p)
	}
	text := slices.Concat(e.pending, p)
	e.pending = nil
	// A prompt has no line end and must show at once, so only what looks like a location is held back.
	if tail := text[bytes.LastIndexByte(text, '\n')+1:]; len(tail) < maxPending && bytes.Contains(tail, []byte("  on ")) {
		text, e.pending = text[:len(text)-len(tail)], tail
	}
	if bytes.Contains(text, []byte(".furrow.tf line ")) {
		text = location.ReplaceAllFunc(text, e.locate)
	}
	if bytes.Contains(text, []byte("Provider configuration not present")) {
		text = orphaned.ReplaceAll(text, []byte("${0}${1}"+orphanedHint+"\n"))
	}
	if _, err := e.out.Write(text); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (e *explainer) Close() error {
	if len(e.pending) == 0 {
		return nil
	}
	_, err := e.out.Write(e.pending)
	e.pending = nil
	return err
}

// locate puts the template's place before the engine's line, which stays because the excerpt below it is numbered by it.
func (e *explainer) locate(line []byte) []byte {
	match := location.FindSubmatch(line)
	number, _ := strconv.Atoi(string(match[3]))
	origin, found := e.origin(string(match[2]), number)
	if !found {
		return line
	}
	item := ""
	if origin.Item != "" {
		item = ", for " + origin.Item
	}
	return fmt.Appendf(nil, "%sfrom %s:%d%s, rendered\n%s", match[1], origin.Range.Filename, origin.Range.Start.Line, item, line)
}

func (e *explainer) origin(name string, line int) (Origin, bool) {
	for _, file := range e.files {
		if file.Name != name {
			continue
		}
		i, _ := slices.BinarySearchFunc(file.Origins, line, func(origin Origin, line int) int { return origin.LastLine - line })
		if i < len(file.Origins) && file.Origins[i].FirstLine <= line {
			return file.Origins[i], true
		}
	}
	return Origin{}, false
}
