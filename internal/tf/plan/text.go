package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"furrow/internal/tf/engine"
)

// longestLine is how much of a line a Listener keeps. What it looks for is short, except for the outputs under -json.
const longestLine = 1 << 20

var (
	// heading matches the line with which the engine begins the change of an instance.
	heading = regexp.MustCompile(`^  # (.+?) (will be created|will be updated|will be destroyed|(?:must be|will be|is tainted, so(?: it)? must be) replaced)`)
	totals  = regexp.MustCompile(`^Plan: (?:\d+ to import, )?(\d+) to add, (\d+) to change, (\d+) to destroy[.,]`)
	created = regexp.MustCompile(`^(.+): Creation complete after `)
)

// Listener outlines a plan from what "plan" prints, as text or under -json. That spares a call of "show", which starts
// every provider again. It goes by unindented lines, and the engine indents every value, so none can mislead it.
type Listener struct {
	// Created, if set, is told of each instance that an apply has finished creating.
	Created func(address string)

	line     []byte
	outline  Outline
	replaced int
	own      Counts // of furrow's own records
	verdicts int    // lines that say whether resources change
	unsure   bool   // something was printed that a Listener cannot sum up
}

// Write takes the next part of what the engine prints. It never fails.
func (l *Listener) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		l.line = append(l.line, part[:min(len(part), longestLine-len(l.line))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			l.readLine(l.line)
			l.line = l.line[:0]
		}
	}
	return len(p), nil
}

// Outline sums up a plan that succeeded. It returns false if the text left any doubt.
func (l *Listener) Outline() (Outline, bool) {
	outline := l.outline
	outline.Add -= l.replaced
	outline.Destroy -= l.replaced
	outline.Replace = l.replaced
	outline.Counts = outline.Plus(Counts{-l.own.Add, -l.own.Change, -l.own.Replace, -l.own.Destroy})
	outline.Changes = outline.Changes || outline.ChangesOutputs
	told := l.verdicts == 1 || l.verdicts == 0 && outline.ChangesOutputs
	return outline, told && !l.unsure && outline.Add >= 0 && outline.Destroy >= 0 && outline.Change >= 0 && outline.Replace >= 0
}

func (l *Listener) readLine(raw []byte) {
	if bytes.HasPrefix(raw, []byte("{")) {
		l.readJSON(raw)
		return
	}
	if bytes.Contains(raw, []byte("furrow_")) {
		if found := heading.FindStringSubmatch(engine.WithoutColor(string(raw))); found != nil && IsOwn(found[1]) {
			actions := map[string]Action{"will be created": Create, "will be updated": Update, "will be destroyed": Delete}
			l.own.count(cmp.Or(actions[found[2]], Replace))
		}
	}
	if bytes.HasPrefix(raw, []byte(" ")) {
		return
	}
	line := engine.WithoutColor(string(raw))
	switch l.readProgress(line); {
	case strings.HasPrefix(line, "-/+ resource "), strings.HasPrefix(line, "+/- resource "):
		l.replaced++
	case strings.HasPrefix(line, "Changes to Outputs:"):
		l.outline.ChangesOutputs = true
	case strings.HasPrefix(line, "No changes. "):
		l.verdicts++
	case strings.HasPrefix(line, "Plan: "):
		numbers := totals.FindStringSubmatch(line)
		if numbers == nil {
			l.unsure = true
			return
		}
		l.verdicts++
		l.outline.Changes = true
		for i, count := range []*int{&l.outline.Add, &l.outline.Change, &l.outline.Destroy} {
			*count, _ = strconv.Atoi(numbers[i+1])
		}
	}
}

func (l *Listener) readProgress(line string) {
	if l.Created == nil {
		return
	}
	if found := created.FindStringSubmatch(line); found != nil {
		l.Created(found[1])
	}
}

func (l *Listener) readJSON(line []byte) {
	type change struct {
		Action   string                `json:"action"`
		Resource struct{ Addr string } `json:"resource"`
	}
	var message struct {
		Type    string                            `json:"type"`
		Text    string                            `json:"@message"`
		Change  change                            `json:"change"`
		Changes struct{ Add, Change, Remove int } `json:"changes"`
		Outputs map[string]change                 `json:"outputs"`
	}
	if json.Unmarshal(line, &message) != nil {
		l.unsure = true
		return
	}
	switch message.Type {
	case "planned_change", "planned_action_invocation":
		if l.outline.Changes = true; IsOwn(message.Change.Resource.Addr) {
			l.own.count(Action(message.Change.Action))
		}
		if message.Change.Action == "replace" {
			l.replaced++
		}
	case "apply_complete":
		l.readProgress(message.Text)
	case "change_summary":
		l.verdicts++
		l.outline.Counts = Counts{Add: message.Changes.Add, Change: message.Changes.Change, Destroy: message.Changes.Remove}
	case "outputs":
		for _, output := range message.Outputs {
			l.outline.ChangesOutputs = l.outline.ChangesOutputs || output.Action != "noop"
		}
	}
}
