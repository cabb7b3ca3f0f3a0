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
// into one of files. To the errors that a template can mend it adds how. Close flushes it, and leaves w open.
func Explain(w io.Writer, files []File) io.WriteCloser { return &explainer{out: w, files: files} }

// ExplainText is Explain for output that is complete.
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

// hints holds what furrow can add to some of the engine's errors, by their summary.
var hints = map[string]string{
	"Provider configuration not present": "If expand made this provider configuration, keep its key for one more apply, which destroys what used it.",
	"Invalid for_each argument": "If the keys are known only after apply, move the block to a *.furrow.hcl file and write " +
		`expand "item" { for_each = ... }, which furrow applies in stages.`,
	"Invalid count argument": "If the number is known only after apply, move the block to a *.furrow.hcl file and write " +
		`expand "item" { for_each = ... }, which furrow applies in stages.`,
}

// errorLine matches the first line of an error, and gives the frame before it and its summary.
var errorLine = regexp.MustCompile(`(?m)^((?:\x1b\[\d+m│\x1b\[0m )?).*Error: (?:\x1b\[[0-9;]*m)*([^\x1b\r\n]*).*\n`)

func addHint(line []byte) []byte {
	match := errorLine.FindSubmatch(line)
	if hint, found := hints[string(match[2])]; found {
		return fmt.Appendf(nil, "%s%s%s\n", line, match[1], hint)
	}
	return line
}

// maxPending bounds the wait for a line's end. A location is far shorter.
const maxPending = 4096

func (e *explainer) Write(p []byte) (int, error) {
	text := slices.Concat(e.pending, p)
	e.pending = nil
	// A prompt has no line end and must show at once, so only what looks like a location is held back.
	if tail := text[bytes.LastIndexByte(text, '\n')+1:]; len(tail) < maxPending && bytes.Contains(tail, []byte("  on ")) {
		text, e.pending = text[:len(text)-len(tail)], tail
	}
	if bytes.Contains(text, []byte(".furrow.tf line ")) {
		text = location.ReplaceAllFunc(text, e.locate)
	}
	if bytes.Contains(text, []byte("Error: ")) {
		text = errorLine.ReplaceAllFunc(text, addHint)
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
