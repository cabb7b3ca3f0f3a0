package report

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
)

// Drift sums up how some units differ from what exists.
type Drift struct {
	Plans   Overview
	Orphans *Orphans // nil unless they were looked for
}

// Orphans is the outcome of a search for states that no unit uses.
type Orphans struct {
	States []Orphan `json:"states,omitempty"`
	// Uncertain takes the place of States if a unit may use any state. Problems then names that unit.
	Uncertain []Orphan `json:"uncertain,omitempty"`
	// Problems are the reasons why the search is incomplete.
	Problems []string `json:"problems,omitempty"`
	// Unlisted names the units' backends whose states furrow cannot list.
	Unlisted []string `json:"unlisted_backends,omitempty"`
}

// Orphan is a state with resources, or one that may have some, in which case Unread says why that cannot be told.
type Orphan struct {
	Place     string   `json:"place"`
	Resources []string `json:"resources,omitempty"`
	Unread    string   `json:"unread,omitempty"`
}

// Count is the number of states that are certain to be orphans.
func (o *Orphans) Count() int {
	if o == nil {
		return 0
	}
	return len(o.States)
}

// Err is nil unless the search is incomplete.
func (o *Orphans) Err() error {
	if o == nil || len(o.Problems) == 0 {
		return nil
	}
	return errors.New("the search for orphaned states is incomplete:\n  " + strings.Join(abridged(o.Problems, mostPerTopic), "\n  "))
}

// A topic is the lines about one unit or state.
type topic struct {
	name  string
	lines []string
}

// A chapter is one kind of finding.
type chapter struct {
	title  string
	topics []topic
}

func (d Drift) chapters(quote quoter) []chapter {
	outside, unapplied := chapter{title: "Changed outside the code"}, chapter{title: "Code that is not applied"}
	for _, u := range d.Plans {
		if lines := u.outsideChanges(quote); len(lines) > 0 {
			outside.topics = append(outside.topics, topic{u.Name, lines})
		}
		if lines := u.unappliedCode(quote); len(lines) > 0 {
			unapplied.topics = append(unapplied.topics, topic{u.Name, lines})
		}
	}
	if d.Orphans == nil {
		return []chapter{outside, unapplied}
	}
	return []chapter{
		outside, unapplied,
		{"Orphaned states", orphanTopics(d.Orphans.States, quote)},
		{"States that may be orphaned", orphanTopics(d.Orphans.Uncertain, quote)},
	}
}

// outsideChanges says what has drifted, and what an apply would do about it.
func (u Unit) outsideChanges(quote quoter) []string {
	undoing := map[string]preview.Resource{}
	for _, r := range u.Resources {
		if r.Origin != plan.FromCode {
			undoing[r.Address] = r
		}
	}
	lines := u.drift(quote)
	for i, d := range u.Drift {
		if r, undone := undoing[d.Address]; undone {
			lines[i] += "; an apply would " + string(r.Action) + " it"
		} else {
			lines[i] += "; an apply would not undo that"
		}
		delete(undoing, d.Address)
	}
	for _, r := range u.Resources {
		if _, follows := undoing[r.Address]; follows {
			lines = append(lines, "as a result, an apply would "+string(r.Action)+" "+quote(r.Address))
		}
	}
	if len(u.Drift) > 0 && u.changesOnlyState() {
		lines = append(lines, "an apply would change only outputs or state")
	}
	return lines
}

func (u Unit) changesOnlyState() bool { return u.Status == StatusChanges && len(u.Resources) == 0 }

// unappliedCode lists the changes that the code asks for.
func (u Unit) unappliedCode(quote quoter) (lines []string) {
	for _, r := range u.Resources {
		if r.Origin != plan.FromDrift {
			lines = append(lines, describeResource(r, quote))
		}
	}
	if len(u.Drift) == 0 && u.changesOnlyState() {
		lines = append(lines, "only outputs or state")
	}
	for _, line := range u.waits() {
		lines = append(lines, "not planned: "+quote(line))
	}
	if len(u.Mocked) > 0 && len(lines) > 0 {
		lines = slices.Insert(lines, 0, "planned with mock_outputs of "+quote.list(u.Mocked))
	}
	return lines
}

func orphanTopics(orphans []Orphan, quote quoter) (topics []topic) {
	for _, o := range orphans {
		line := strings.Join(abridged(quote.all(o.Resources), 5), ", ")
		if o.Unread != "" {
			line = "its resources cannot be listed: " + quote(o.Unread)
		} else if line == "" {
			line = "only furrow's own records"
		}
		topics = append(topics, topic{o.Place, []string{line}})
	}
	return topics
}

func (d Drift) headline() string {
	if len(d.Plans) == 0 {
		return d.Plans.headline()
	}
	chapters := d.chapters(printable)
	text := fmt.Sprintf("Units: %d changed outside the code, %d with code that is not applied, %d in step",
		len(chapters[0].topics), len(chapters[1].topics),
		len(slices.DeleteFunc(slices.Clone(d.Plans), func(u Unit) bool { return u.Status != StatusUnchanged || len(u.Drift) > 0 })))
	for _, status := range []Status{StatusUnread, StatusFailed, StatusSkipped, StatusExcluded} {
		if n := d.Plans.Count(status); n > 0 {
			text += fmt.Sprintf(", %d %s", n, strings.Replace(string(status), string(StatusUnread), "with an ignored failure", 1))
		}
	}
	if d.Orphans != nil {
		if text += fmt.Sprintf(". Orphaned states: %d", d.Orphans.Count()); len(d.Orphans.Problems) > 0 {
			text += ", but the search is incomplete"
		}
	}
	return text + "."
}

func (o *Orphans) unlisted(quote quoter) []string {
	if o == nil || len(o.Unlisted) == 0 {
		return nil
	}
	return []string{"furrow cannot list the states in these backends: " + quote.list(o.Unlisted)}
}

// Text is the summary for a terminal.
func (d Drift) Text() string {
	text := "\n❯❯ Drift Summary  " + d.headline() + "\n"
	for _, c := range d.chapters(printable) {
		var lines []string
		for _, t := range c.topics {
			for _, line := range abridged(t.lines, mostPerTopic) {
				lines = append(lines, printable(t.name)+": "+line)
			}
		}
		text += paragraph(c.title, lines)
	}
	return text + paragraph("Not searched", d.Orphans.unlisted(printable))
}

func (d Drift) markdown() string {
	var p page
	p.WriteString("## Drift summary\n\n" + d.headline() + "\n")
	var sections []section
	for _, c := range d.chapters(shortCode) {
		s := titled(c.title)
		for _, t := range c.topics {
			s.addTopic(code(t.name), t.lines)
		}
		sections = append(sections, s)
	}
	if d.Orphans != nil {
		s := titled("Not searched")
		for _, line := range append(quoter(shortCode).all(d.Orphans.Problems), d.Orphans.unlisted(code)...) {
			s.items = append(s.items, "- "+line+"\n")
		}
		sections = append(sections, s)
	}
	for _, s := range append(sections, d.Plans.failureSection()) {
		p.add(s, p.room()/2)
	}
	return p.finish()
}

// Write saves the summary in the format that the file's extension names.
func (d Drift) Write(path string) error { return d.Plans.write(path, d.markdown, d.Orphans) }
