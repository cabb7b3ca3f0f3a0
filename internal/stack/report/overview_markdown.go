package report

import (
	"fmt"
	"strings"
	"unicode"

	"furrow/internal/graph"
)

// Limits that keep a comment readable, and within what a forge will draw. The JSON form has everything.
const (
	mostResources = 50 // listed for one unit
	mostNodes     = 100
)

// markdown is the overview for a pull request.
func (o Overview) markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "## Plan summary\n\n%s\n", o.headline())
	notable := o.notable()
	if len(notable) == 0 {
		return out.String()
	}
	out.WriteString("\n| Unit | Add | Change | Replace | Destroy | Note |\n|---|--:|--:|--:|--:|---|\n")
	for _, u := range notable {
		note := u.note()
		if len(u.Mocked) > 0 {
			note = code(note)
		}
		fmt.Fprintf(&out, "| %s | %s | %s |\n", inCell(code(u.Name)), strings.Join(u.cells(), " | "), inCell(note))
	}
	if notable.Count(StatusDeferred) > 0 {
		out.WriteString("\n### Deferred until apply\n\n")
		for _, u := range notable {
			for _, line := range u.waits() {
				fmt.Fprintf(&out, "- %s: %s\n", code(u.Name), code(line))
			}
		}
	}
	o.writeGraph(&out)
	for _, u := range notable {
		u.writeResources(&out)
	}
	return out.String()
}

func (u Unit) writeResources(out *strings.Builder) {
	if len(u.Resources) == 0 {
		return
	}
	fmt.Fprintf(out, "\n### %s\n\n", code(u.Name))
	if u.MockPreview {
		out.WriteString("A preview with mocks: the real changes may differ.\n\n")
	}
	for _, resource := range u.Resources[:min(len(u.Resources), mostResources)] {
		fmt.Fprintf(out, "- %s %s\n", resource.Action, code(resource.Address))
	}
	if more := len(u.Resources) - mostResources; more > 0 {
		fmt.Fprintf(out, "- and %d more\n", more)
	}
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
	out.WriteString("\n```mermaid\nflowchart LR\n")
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
	out.WriteString("```\n")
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
