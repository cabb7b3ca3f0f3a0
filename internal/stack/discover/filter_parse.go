package discover

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	ellipsis = "..."
	// maxLength is the longest query or pattern, in bytes.
	maxLength = 4096
)

var (
	dependentsPrefix   = regexp.MustCompile(`^(\d*)\s*\.\.\.\s*(\S.*)$`)
	dependenciesSuffix = regexp.MustCompile(`^(.*\S)\s*\.\.\.\s*(\d*)$`)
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

func parseWalk(depth string) (Walk, error) {
	if depth == "" {
		return Walk{On: true}, nil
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
	from, to, hasTo := strings.Cut(text, ellipsis)
	if !hasTo {
		to = "HEAD"
	}
	target := Target{Kind: ByGit, From: strings.TrimSpace(from), To: strings.TrimSpace(to)}
	for _, ref := range []string{target.From, target.To} {
		if ref == "" || ref[0] == '-' || strings.Contains(ref, "..") {
			return Target{}, errors.New(`a git range is "[from...to]", or "[from]" for changes up to HEAD`)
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
