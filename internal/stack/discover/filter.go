package discover

import (
	"path/filepath"
	"slices"

	"furrow/internal/sys/files"
)

// This file reads the language of --filter, with the flags and files that stand for filters.
// It knows the text of a query and how patterns match; package discovery applies queries to units.

// A Filter is one filter: terms joined by "|", each of which works on the result of the one before.
type Filter []Term

// A Term is a target, perhaps widened along dependencies, perhaps negated.
type Term struct {
	Target
	Negated bool

	Dependents, Dependencies Walk // "...X" and "X..."
	WithoutTarget            bool // "^X"
}

// A Walk says how far a term follows edges in one direction.
type Walk struct {
	On    bool
	Depth int // 0 for no limit
}

// TermKind is what a target looks at.
type TermKind int

// The kinds of target.
const (
	ByName TermKind = iota
	ByPath
	ByType
	ByExternal
	BySource
	ByReading
	ByGit
)

// A Target picks units and stacks by one property.
type Target struct {
	Kind TermKind
	Glob Glob // of Name, Path, Source and Reading
	// Want is true for type=stack and external=true.
	Want bool
	// From and To are the references of Git. An empty From is the repository's default branch.
	From, To string
}

// IsExclusion reports whether the query's negated terms are subtracted from what the other queries select.
// That is so if it has no others. After a negation, type=stack does not count: it marks the query for stack generation.
func (q Filter) IsExclusion() bool {
	return q[0].Negated && !slices.ContainsFunc(q, func(t Term) bool { return !t.Negated && !t.isTypeStack() })
}

func (t Term) isTypeStack() bool { return t.Kind == ByType && t.Want && !t.Negated }

// A Place is a unit, a stack or a file, as far as is known without reading it.
type Place struct {
	Path  string // absolute
	Stack bool
}

// MatchesPlace applies a Name, Path, Type or External target. Other kinds need more than a place, and give ok false.
func (t Target) MatchesPlace(start string, place Place) (matches, ok bool) {
	switch t.Kind {
	case ByName:
		return t.Glob.Match(filepath.Base(place.Path)), true
	case ByPath:
		return t.Glob.MatchPath(start, place.Path), true
	case ByType:
		return place.Stack == t.Want, true
	case ByExternal:
		return files.Within(start, place.Path) != t.Want, true
	}
	return false, false
}

// A Filters is all the queries of one command.
type Filters []Filter

// ForStacks returns the queries that stack generation obeys: those that contain type=stack.
func (s Filters) ForStacks() Filters {
	return slices.DeleteFunc(slices.Clone(s), func(q Filter) bool { return !slices.ContainsFunc(q, Term.isTypeStack) })
}

// ForUnits returns the queries that ForStacks does not.
func (s Filters) ForUnits() Filters {
	return slices.DeleteFunc(slices.Clone(s), func(q Filter) bool { return slices.ContainsFunc(q, Term.isTypeStack) })
}

// Admits reports whether the set may select a place. Terms that need more than the place never rule it out.
func (s Filters) Admits(start string, place Place) bool {
	selected := !slices.ContainsFunc(s, func(q Filter) bool { return !q.IsExclusion() })
	for _, query := range s {
		passes := !slices.ContainsFunc(query, func(t Term) bool {
			matches, ok := t.MatchesPlace(start, place)
			counts := t.Negated || !query.IsExclusion()
			return counts && ok && !t.Dependents.On && !t.Dependencies.On && matches == t.Negated
		})
		if !query.IsExclusion() {
			selected = selected || passes
		} else if !passes {
			return false
		}
	}
	return selected
}
