package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"furrow/internal/sys/proc"
)

// Findings are those of a run, by the names of its units.
type Findings map[string][]Finding

// Verdict is what one rule says of a whole run.
type Verdict struct {
	Rule
	// Broken is set even if the rule is Allowed. A verdict that is not broken has changes that are undecided.
	Broken bool      `json:"broken"`
	Count  int       `json:"count"` // of the changes for which the condition is true
	Units  []Offence `json:"units"`
}

// Offence is one unit's part of a Verdict. Its fields are those of a Finding.
type Offence struct {
	Unit      string   `json:"name"`
	Addresses []string `json:"addresses,omitempty"`
	Undecided []string `json:"undecided,omitempty"`
	Problem   string   `json:"problem,omitempty"`
}

// Refuses reports whether the rule stops the run.
func (v Verdict) Refuses() bool { return v.Broken && !v.Allowed }

// Verdicts are ordered with those that refuse first.
type Verdicts []Verdict

// Judge returns a verdict for each rule that is broken or undecided. A rule counts as allowed only if it was so wherever
// it found something, which may differ among plans that several runs saved.
func Judge(findings Findings) (verdicts Verdicts) {
	for _, unit := range slices.Sorted(maps.Keys(findings)) {
		for _, f := range findings[unit] {
			i := slices.IndexFunc(verdicts, func(v Verdict) bool { return v.is(f.Rule) })
			if i < 0 {
				i, verdicts = len(verdicts), append(verdicts, Verdict{Rule: f.Rule})
			}
			v := &verdicts[i]
			v.Units, v.Count = append(v.Units, Offence{unit, f.Addresses, f.Undecided, f.Problem}), v.Count+len(f.Addresses)
			v.Broken, v.Allowed = v.Broken || f.Problem != "" || v.Count > v.MoreThan, v.Allowed && f.Allowed
		}
	}
	verdicts = slices.DeleteFunc(verdicts, func(v Verdict) bool {
		return !v.Broken && !slices.ContainsFunc(v.Units, func(o Offence) bool { return len(o.Undecided) > 0 })
	})
	slices.SortStableFunc(verdicts, func(a, b Verdict) int { return cmp.Compare(a.rank(), b.rank()) })
	return verdicts
}

func (r Rule) is(other Rule) bool { return r.Name == other.Name && r.File == other.File }

func (v Verdict) rank() int {
	switch {
	case v.Refuses():
		return 0
	case v.Broken:
		return 1
	}
	return 2
}

// Status completes a sentence that begins with the rule's name.
func (v Verdict) Status() string {
	text := "is broken"
	if !v.Broken {
		return "is checked in the apply, when the values that it reads are known"
	} else if v.Count > v.MoreThan && v.MoreThan > 0 {
		text += fmt.Sprintf(" by %d changes, where it allows %d", v.Count, v.MoreThan)
	}
	if v.Allowed {
		text += ", and --allow lets it pass"
	}
	return text
}

// Title names the rule, and says how it stands.
func (v Verdict) Title() string {
	return strings.TrimSuffix(fmt.Sprintf("%q (%s) %s: %s", v.Name, v.File, v.Status(), v.Message), ": ")
}

// Line is one thing that a rule found in a unit.
type Line struct{ Unit, Text string }

// Lines lists what breaks the rule, or else what it has yet to decide.
func (v Verdict) Lines() (lines []Line) {
	for _, o := range v.Units {
		texts := o.Undecided
		if v.Broken {
			if texts = nil; o.Problem != "" {
				texts = append(texts, o.Problem)
			}
			if v.Count > v.MoreThan {
				texts = append(texts, o.Addresses...)
			}
		}
		for _, text := range texts {
			lines = append(lines, Line{o.Unit, text})
		}
	}
	return lines
}

// mostLines is how many of a rule's lines a message has.
const mostLines = 10

// String is the title with the first few lines.
func (v Verdict) String() string {
	text, lines := "the rule "+v.Title(), v.Lines()
	for _, line := range lines[:min(len(lines), mostLines)] {
		text += "\n  " + strings.TrimPrefix(line.Unit+": ", ".: ") + line.Text
	}
	if len(lines) > mostLines {
		text += fmt.Sprintf("\n  and %d more", len(lines)-mostLines)
	}
	return text
}

// Err describes the verdicts that refuse, and is nil if there are none.
func (vs Verdicts) Err() error {
	var text, flags string
	for _, v := range vs {
		if v.Refuses() {
			text, flags = text+v.String()+"\n", flags+" --allow "+proc.ShellWord(v.Name)
		}
	}
	if text == "" {
		return nil
	}
	return errors.New(text + "To let one run pass, give it" + flags)
}

// A Ledger keeps the findings of the plans that a run has set out to apply, since more_than counts those of all its units.
type Ledger interface {
	// Record replaces a unit's findings, and then returns those of all units. Of two units that record at the same time,
	// at least one sees the other's.
	Record(ctx context.Context, unit string, findings []Finding) (Findings, error)
}

// MemoryLedger is the Ledger of a run in one process. The zero value is ready.
type MemoryLedger struct {
	mu       sync.Mutex
	findings Findings
}

// Record implements Ledger.
func (l *MemoryLedger) Record(_ context.Context, unit string, findings []Finding) (Findings, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.findings == nil {
		l.findings = Findings{}
	}
	l.findings[unit] = findings
	return maps.Clone(l.findings), nil
}

// A Tally admits the plans that the units of a run are about to apply. It is safe for concurrent use.
type Tally struct {
	Ledger Ledger

	mu       sync.Mutex
	admitted Findings
}

// Admit judges a plan's findings together with what the run has admitted before, and counts them unless a rule refuses.
// It returns the verdicts of the rules that the plan has findings for. A change that the unit plans again, in a later
// stage or try, counts once.
func (t *Tally) Admit(ctx context.Context, unit string, findings []Finding) (Verdicts, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.admitted[unit]
	after := Merge(before, findings)
	all, shared := Findings{unit: after}, slices.ContainsFunc(findings, func(f Finding) bool { return f.MoreThan > 0 })
	if shared {
		var err error
		if all, err = t.Ledger.Record(ctx, unit, after); err != nil {
			return nil, fmt.Errorf("counting the run's changes for more_than: %w", err)
		}
	}
	verdicts := slices.DeleteFunc(Judge(all), func(v Verdict) bool {
		return !slices.ContainsFunc(findings, func(f Finding) bool { return v.is(f.Rule) })
	})
	if !slices.ContainsFunc(verdicts, Verdict.Refuses) {
		if t.admitted == nil {
			t.admitted = Findings{}
		}
		t.admitted[unit] = after
	} else if shared {
		_, _ = t.Ledger.Record(ctx, unit, before) // if that fails, the count stays on the safe side
	}
	return verdicts, nil
}

// Merge adds to the findings of a unit's latest plan the changes that only its earlier ones had.
func Merge(earlier, latest []Finding) []Finding {
	merged := slices.Clone(latest)
	for _, f := range earlier {
		i := slices.IndexFunc(merged, func(other Finding) bool { return other.is(f.Rule) })
		if i < 0 {
			i, merged = len(merged), append(merged, Finding{Rule: f.Rule})
		}
		again := map[string]int{} // an address may stand for several objects, as when one is deposed
		for _, address := range merged[i].Addresses {
			again[address]++
		}
		merged[i].Addresses = slices.Clone(merged[i].Addresses)
		for _, address := range f.Addresses {
			if again[address]--; again[address] < 0 {
				merged[i].Addresses = append(merged[i].Addresses, address)
			}
		}
	}
	return merged
}
