package discover

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/sys/files"
)

// A Filter is one filter: terms joined by "|", each of which works on the result of the one before.
type Filter []Term

// A Term is a target, perhaps widened along dependencies, perhaps negated.
type Term struct {
	Target
	Text    string // as it was written
	Negated bool

	Dependents, Dependencies Walk // "...X" and "X..."
	WithoutTarget            bool // "^X"
}

// A Walk says how far a term follows edges in one direction.
type Walk struct {
	On    bool
	Depth int // 0 for no limit
	// Boundary is a directory outside which the walk returns nothing, or "". [LoadFilters] makes it absolute.
	Boundary string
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
	Glob Glob // for ByName, ByPath, BySource and ByReading
	// Want is true for type=stack and external=true.
	Want bool
	// From and To are the references of a git range. An empty From is the repository's default branch.
	From, To string
	// Direct is set for [From..To], which compares the two commits. Any other range starts at their merge base.
	Direct bool
}

func (q Filter) String() string {
	texts := make([]string, len(q))
	for i, term := range q {
		texts[i] = term.Text
	}
	return strings.Join(texts, " | ")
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

// MatchesPlace applies a target by name, path, type or external. Other kinds need more than a place, and give ok false.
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

// Filters are all the queries of one command.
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

const (
	ellipsis = "..."
	// maxLength is the longest query or pattern, in bytes.
	maxLength = 4096
)

var (
	dependentsPrefix   = regexp.MustCompile(`^(\d*|\([^()]*\))\s*\.\.\.\s*(\S.*)$`)
	dependenciesSuffix = regexp.MustCompile(`^(.*\S)\s*\.\.\.\s*(\d*|\([^()]*\))$`)
	attribute          = regexp.MustCompile(`^([\w-]*)\s*=\s*(.*)$`)
)

// ParseFilter reads one query.
func ParseFilter(text string) (Filter, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("a filter of %d bytes is over the limit of %d; split it into several", len(text), maxLength)
	}
	query, err := parseQuery(text)
	if err != nil {
		return nil, fmt.Errorf("invalid filter %q: %w", text, err)
	}
	return query, nil
}

func parseQuery(text string) (Filter, error) {
	parts, err := splitTerms(text)
	if err != nil {
		return nil, err
	}
	query := make(Filter, len(parts))
	for i, part := range parts {
		if query[i], err = parseTerm(part); err != nil {
			return nil, err
		}
	}
	return query, nil
}

// splitTerms cuts at each "|" outside braces and brackets.
func splitTerms(text string) ([]string, error) {
	var parts []string
	var open []byte
	start := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n' || c == '\r':
			return nil, errors.New("it has a line break; give each query its own --filter")
		case c == '\\' && backslashEscapes:
			i++
		case c == '{' || c == '[':
			open = append(open, c)
		case c == '}' || c == ']':
			if len(open) == 0 || (open[len(open)-1] == '{') != (c == '}') {
				return nil, fmt.Errorf("the %c at position %d closes nothing", c, i+1)
			}
			open = open[:len(open)-1]
		case c == '|' && len(open) == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	if len(open) > 0 {
		return nil, fmt.Errorf("a %c is never closed", open[len(open)-1])
	}
	return append(parts, text[start:]), nil
}

func parseTerm(text string) (term Term, err error) {
	text = strings.TrimSpace(text)
	term.Text = text
	for strings.HasPrefix(text, "!") {
		term.Negated, text = !term.Negated, strings.TrimSpace(text[1:])
	}
	if m := dependentsPrefix.FindStringSubmatch(text); m != nil {
		if term.Dependents, err = parseWalk(m[1]); err != nil {
			return Term{}, err
		}
		text = m[2]
	}
	if m := dependenciesSuffix.FindStringSubmatch(text); m != nil {
		if term.Dependencies, err = parseWalk(m[2]); err != nil {
			return Term{}, err
		}
		text = m[1]
	}
	text, term.WithoutTarget = strings.CutPrefix(text, "^")
	if term.WithoutTarget && !term.Dependents.On && !term.Dependencies.On {
		return Term{}, errors.New(`"^" leaves a target out of its dependents or dependencies, as in "...^app" or "^app..."`)
	}
	term.Target, err = parseTarget(strings.TrimSpace(text))
	return term, err
}

// parseWalk reads what stands beside "...": nothing, a depth, or a boundary in parentheses.
func parseWalk(depth string) (Walk, error) {
	if depth == "" {
		return Walk{On: true}, nil
	}
	if depth[0] == '(' {
		boundary := strings.TrimSpace(depth[1 : len(depth)-1])
		if boundary == "" {
			return Walk{}, errors.New(`a boundary names a directory, as in "(./prod)...vpc"`)
		}
		return Walk{On: true, Boundary: boundary}, nil
	}
	n, err := strconv.Atoi(depth)
	if err != nil {
		return Walk{}, fmt.Errorf("the depth %s is too large; leave it out for no limit", depth)
	}
	return Walk{On: true, Depth: n}, nil
}

func parseTarget(text string) (Target, error) {
	switch {
	case text == "":
		return Target{}, errors.New(`a name, a path, an attribute or a git range is missing, as in "app", "./prod/**", "type=unit" or "[main]"`)
	case encloses(text, '{', '}'):
		return pathTarget(ByPath, strings.TrimSpace(text[1:len(text)-1]))
	case encloses(text, '[', ']'):
		return parseRange(text[1 : len(text)-1])
	case strings.Contains(text, ellipsis):
		return Target{}, errors.New(`"..." goes before or after a target, as in "...app" or "app...2"; put a path that contains it in braces`)
	case text[0] == '(':
		return Target{}, errors.New(`parentheses hold a boundary, as in "(./prod)...vpc"; put a path that starts with one in braces`)
	case text[0] == '!' || text[0] == '^':
		return Target{}, fmt.Errorf(`misplaced %c; the order is "!...^app..."`, text[0])
	}
	if m := attribute.FindStringSubmatch(text); m != nil {
		return parseAttribute(m[1], m[2])
	}
	if text == "." || text == ".." || strings.Contains(filepath.ToSlash(text), "/") {
		return pathTarget(ByPath, text)
	}
	return textTarget(ByName, text)
}

// encloses reports whether text is a single group in the given marks.
func encloses(text string, open, shut byte) bool {
	depth := 0
	for i := 0; i < len(text) && text[0] == open; i++ {
		switch text[i] {
		case '\\':
			if backslashEscapes {
				i++
			}
		case open:
			depth++
		case shut:
			if depth--; depth == 0 {
				return i == len(text)-1
			}
		}
	}
	return false
}

func parseRange(text string) (Target, error) {
	from, to, hasTo := strings.Cut(text, "..")
	to, fromMergeBase := strings.CutPrefix(to, ".")
	if !hasTo {
		to = "HEAD"
	}
	target := Target{Kind: ByGit, From: strings.TrimSpace(from), To: strings.TrimSpace(to), Direct: hasTo && !fromMergeBase}
	for _, ref := range []string{target.From, target.To} {
		if ref == "" || ref[0] == '-' || ref[0] == '.' || strings.Contains(ref, "..") {
			return Target{}, errors.New(`a git range is "[from...to]", "[from]" for changes up to HEAD, or "[from..to]" to compare two commits directly`)
		}
	}
	return target, nil
}

func parseAttribute(key, value string) (Target, error) {
	if value == "" {
		return Target{}, fmt.Errorf("%s= needs a value", key)
	}
	switch key {
	case "name":
		return textTarget(ByName, value)
	case "source":
		return textTarget(BySource, value)
	case "reading":
		return pathTarget(ByReading, value)
	case "type":
		return choice(ByType, key, value, "stack", "unit")
	case "external":
		return choice(ByExternal, key, value, "true", "false")
	}
	return Target{}, fmt.Errorf("%q is no attribute; use name, type, external, source or reading, or put a path in braces", key)
}

func choice(kind TermKind, key, value, yes, no string) (Target, error) {
	if value != yes && value != no {
		return Target{}, fmt.Errorf("%s is %s or %s", key, yes, no)
	}
	return Target{Kind: kind, Want: value == yes}, nil
}

func textTarget(kind TermKind, pattern string) (Target, error) {
	glob, err := compile(pattern, crossesFolders)
	return Target{Kind: kind, Glob: glob}, err
}

func pathTarget(kind TermKind, pattern string) (Target, error) {
	glob, err := compilePath(pattern, crossesFolders)
	return Target{Kind: kind, Glob: glob}, err
}
