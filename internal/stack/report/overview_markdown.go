package report

import (
	"cmp"
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
	"unicode"

	"furrow/internal/graph"
	"furrow/internal/tf/plan"
)

const (
	// longestComment is GitHub's limit of 65,536 characters, less room for a pipeline's own lines. It is counted in
	// bytes, which are never fewer.
	longestComment = 65_000
	longestReason  = 1000
	mostOpenRows   = 25 // a longer table is folded
	mostNodes      = 100
	// leastShare is the room that a unit's list of changes gets, however many others wait.
	leastShare = 2000

	cutNotice = "\nSome of this summary is left out, to fit one comment. `--plan-summary FILE.json` has all of it.\n"
)

// A section is a list that can be cut short. Each item is one or more whole lines.
type section struct {
	head, tail string
	items      []string
}

func (s section) String() string {
	if len(s.items) == 0 {
		return ""
	}
	return s.head + strings.Join(s.items, "") + s.tail
}

// A page is Markdown that stays within longestComment.
type page struct {
	strings.Builder
	cut bool
}

func (p *page) room() int { return longestComment - len(cutNotice) - p.Len() }

// finish ends the page, and returns it.
func (p *page) finish() string {
	if p.cut {
		p.WriteString(cutNotice)
	}
	return p.String()
}

// add writes as much of a section as fits in some room, and counts the items that it leaves out.
func (p *page) add(s section, room int) {
	room = min(room, p.room())
	if whole := s.String(); len(whole) <= room {
		p.WriteString(whole)
		return
	}
	p.cut = true
	more := func(shown int) string { return fmt.Sprintf("\nand %d more\n", len(s.items)-shown) }
	room -= len(s.head) + len(more(0)) + len(s.tail)
	shown := 0
	for ; len(s.items[shown]) <= room; shown++ {
		room -= len(s.items[shown])
	}
	p.WriteString(section{s.head, more(shown) + s.tail, s.items[:shown]}.String())
}

// markdown is the overview for a pull request. What is destroyed gets all the room that it needs. Each later section may
// take half of what is left, so that no long one hides the next.
func (o Overview) markdown() string {
	var p page
	p.WriteString("## Plan summary\n\n")
	losses, headline := o.lossSection(), o.headline()+"\n"
	if len(headline)+len(losses.String()) <= p.room() {
		p.WriteString(headline + losses.String())
	} else {
		sum := o.totals()
		fmt.Fprintf(&p, "> [!CAUTION]\n> **The %d destroys and replacements do not fit in one comment, so the list below is incomplete.** "+
			"Read the whole list in the log or the JSON summary before you approve.\n\n%s", sum.Destroy+sum.Replace, headline)
		p.add(o.lossCountSection(), p.room()/3)
		p.add(losses, p.room()*3/4)
	}
	for _, s := range []section{o.ruleSection(), o.failureSection(), o.removalSection(), o.tableSection(), o.deferredSection(), o.driftSection()} {
		p.add(s, p.room()/2)
	}
	var graph strings.Builder
	if o.writeGraph(&graph); graph.Len() > 0 {
		p.add(section{items: []string{graph.String()}}, p.room()/2)
	}
	for i, u := range o {
		p.add(u.changeSection(), max(p.room()/(len(o)-i), leastShare))
	}
	return p.finish()
}

func titled(title string) section { return section{head: "\n### " + title + "\n\n"} }

// folded begins a section that is closed until it is clicked. Its title is HTML.
func folded(title string) section {
	return section{head: "\n<details><summary>" + title + "</summary>\n\n", tail: "\n</details>\n"}
}

// addGroup adds lines below a heading line, which is no item of its own.
func (s *section) addGroup(heading string, lines []string) {
	for i, line := range lines {
		if line = "  - " + line + "\n"; i == 0 {
			line = "- " + heading + "\n" + line
		}
		s.items = append(s.items, line)
	}
}

// addTopic adds one item: a heading line, with the first few of some lines below it.
func (s *section) addTopic(heading string, lines []string) {
	s.items = append(s.items, strings.Join(append([]string{"- " + heading}, abridged(lines, mostPerTopic)...), "\n  - ")+"\n")
}

func (o Overview) lossSection() section {
	s := titled("Destroyed or replaced")
	for _, u := range o {
		s.addGroup(code(u.Name), u.losses(code))
	}
	return s
}

// lossCountSection counts the losses by type, the rarest first: one database must not vanish among thousands of records.
func (o Overview) lossCountSection() section {
	units, counts := map[string][]string{}, map[string]int{}
	for _, u := range o {
		for _, r := range u.destroyed() {
			kind := plan.TypeOf(r.Address)
			units[kind] = slices.Compact(append(units[kind], u.Name))
			counts[kind]++
		}
	}
	s := titled("Destroyed or replaced, by type")
	for _, kind := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[a]-counts[b], strings.Compare(a, b)) }) {
		s.items = append(s.items, fmt.Sprintf("- %d %s in %s\n", counts[kind], code(kind), strings.Join(abridged(quoter(code).all(units[kind]), 5), ", ")))
	}
	return s
}

func (o Overview) ruleSection() section {
	s := titled("Rules")
	for _, v := range o.Verdicts() {
		heading := fmt.Sprintf("%s (%s) %s", code(v.Name), code(v.File), v.Status())
		if v.Message != "" {
			heading += ": " + shortCode(v.Message)
		}
		s.addTopic(heading, ruleLines(v, shortCode))
	}
	return s
}

func (o Overview) failureSection() section {
	s := titled("Failed")
	for _, u := range o {
		if u.Status == StatusFailed {
			s.addTopic(code(u.Name), quoter(shortCode).all(strings.FieldsFunc(u.Reason, func(r rune) bool { return r == '\n' })))
		}
	}
	return s
}

func (o Overview) removalSection() section {
	s := titled("Removed units")
	for _, u := range o {
		if u.Removal != nil {
			s.addTopic(code(u.Name)+" "+u.Removal.describe(shortCode), quoter(code).all(u.Removal.Left))
		}
	}
	return s
}

func (o Overview) tableSection() section {
	s, notable := titled("Units"), o.notable()
	if len(notable) > mostOpenRows {
		s = folded(fmt.Sprintf("%d units", len(notable)))
	}
	s.head += "| Unit | Add | Change | Replace | Destroy | Note |\n|---|--:|--:|--:|--:|---|\n"
	for _, u := range notable {
		s.items = append(s.items, fmt.Sprintf("| %s | %s | %s |\n", inCell(code(u.Name)), strings.Join(u.cells(), " | "), inCell(u.note(code))))
	}
	return s
}

func (o Overview) deferredSection() section {
	s := titled("Deferred until apply")
	for _, u := range o {
		for _, line := range u.waits() {
			s.items = append(s.items, fmt.Sprintf("- %s: %s\n", code(u.Name), shortCode(line)))
		}
	}
	return s
}

func (o Overview) driftSection() section {
	s := titled("Drift, changed outside the code")
	for _, u := range o {
		if len(u.Drift) > 0 {
			s.addTopic(code(u.Name), u.drift(code))
		}
	}
	return s
}

// changeSection lists the changes of a unit that are not among the losses.
func (u Unit) changeSection() section {
	var items []string
	for _, r := range u.Resources {
		if u.MockPreview || !r.Action.Destroys() {
			items = append(items, "- "+describeResource(r, code)+"\n")
		}
	}
	title := fmt.Sprintf("<code>%s</code> (%d)", html.EscapeString(printable(u.Name)), len(items))
	if u.MockPreview {
		title += ": a preview with mocks, so the real changes may differ"
	}
	s := folded(title)
	s.items = items
	return s
}

// writeGraph draws the units that change. An arrow leads from a dependency to its dependent, also through units that do not.
func (o Overview) writeGraph(out *strings.Builder) {
	ids, dependencies := map[string]int{}, map[string][]string{}
	var drawn []Unit
	for _, u := range o {
		if dependencies[u.Name] = u.Dependencies; u.Status == StatusChanges || u.Status == StatusDeferred {
			ids[u.Name], drawn = len(drawn), append(drawn, u)
		}
	}
	if len(drawn) > mostNodes {
		fmt.Fprintf(out, "\nWith %d units that change, the graph is too large to draw.\n", len(drawn))
	}
	if len(drawn) == 0 || len(drawn) > mostNodes {
		return
	}
	fold := folded("Graph")
	out.WriteString(fold.head + "```mermaid\nflowchart LR\n")
	for id, u := range drawn {
		label := fmt.Sprintf("%d add, %d change, %d replace, %d destroy", u.Add, u.Change, u.Replace, u.Destroy)
		if u.Status == StatusDeferred {
			label = "deferred"
		}
		fmt.Fprintf(out, "  u%d[\"%s<br/>%s\"]\n", id, mermaidText(u.Name), label)
	}
	isDrawn := func(name string) bool { _, ok := ids[name]; return ok }
	for id, u := range drawn {
		for _, from := range graph.Nearest(u.Name, func(name string) []string { return dependencies[name] }, isDrawn) {
			fmt.Fprintf(out, "  u%d --> u%d\n", ids[from], id)
		}
	}
	out.WriteString("```\n" + fold.tail)
}

// code makes a code span, in which no markup, link or mention takes effect.
func code(text string) string {
	text, fence := printable(text), "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// shortCode is code for a text of any length.
func shortCode(text string) string {
	if text = strings.TrimSpace(text); len(text) > longestReason {
		text = strings.ToValidUTF8(text[:longestReason], "") + "…"
	}
	return code(cmp.Or(text, " "))
}

// inCell keeps text in its cell. A backslash before a bar is taken by the table, so one of the user's must not end up there.
func inCell(text string) string { return strings.NewReplacer(`\|`, `\ \|`, "|", `\|`).Replace(text) }

func mermaidText(text string) string {
	var out strings.Builder
	for _, r := range printable(text) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("/- ", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}
