package discover

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"furrow/internal/source"
)

// suggest follows a query whose term at has matched none of its candidates. If that term matches nothing anywhere, it names
// the nearest query in which the term would match some.
func (s *search) suggest(ctx context.Context, query Filter, at int, candidates []*Component, in scope) {
	term := query[at]
	if s.assume != notMatching || term.Negated || term.Glob.pattern == "" || !strings.Contains(term.Text, term.Glob.pattern) {
		return
	}
	matchesAny := func(target Target, among []*Component) bool {
		return slices.ContainsFunc(among, func(c *Component) bool {
			matches, _ := s.matches(ctx, target, c) // the term itself has met the same error
			return matches && (s.Purpose != Running || isUnit(c))
		})
	}
	if matchesAny(term.Target, in.all) {
		return
	}
	for _, pattern := range nearest(term.Glob.pattern, s.patterns(ctx, term, candidates)) {
		before, after := cutLast(term.Text, term.Glob.pattern)
		if other, err := parseTerm(before + pattern + after); err == nil && matchesAny(other.Target, candidates) {
			s.Log.Warn(fmt.Sprintf("The filter '%s' selects nothing. Did you mean '%s'?", query, slices.Replace(slices.Clone(query), at, at+1, other)))
			return
		}
	}
}

func cutLast(text, separator string) (before, after string) {
	i := strings.LastIndex(text, separator)
	return text[:i], text[i+len(separator):]
}

// patterns lists what a user could have meant in the place of a term's pattern.
func (s *search) patterns(ctx context.Context, term Term, candidates []*Component) (patterns []string) {
	for _, c := range candidates {
		switch {
		case term.Kind == BySource && isUnit(c):
			address, _ := c.Unit.Source(ctx) // as in suggest
			if patterns = append(patterns, "*"+term.Glob.pattern+"*", "**"+term.Glob.pattern+"**"); source.Redact(address) == address {
				patterns = append(patterns, address)
			}
		case term.Kind == ByReading:
			read, _ := s.reading(ctx, c) // likewise
			for _, file := range read {
				patterns = append(patterns, s.pathName(file))
			}
		case term.Kind == ByName || term.Kind == ByPath:
			name := s.pathName(c.home)
			patterns = append(patterns, "./"+name, filepath.Base(c.home))
			for dir := path.Dir(name); dir != "." && dir != "/" && dir != ".."; dir = path.Dir(dir) {
				patterns = append(patterns, "./"+dir+"/*", "./"+dir+"/**")
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(patterns)))
}

// nearest sorts the patterns that are near the typed one. Leaving out the wildcards at either end, or the folders at the
// start, counts for less than a wrong letter.
func nearest(typed string, patterns []string) []string {
	core := func(pattern string) string { return strings.Trim(strings.TrimPrefix(pattern, "./"), "*/") }
	wanted, distances := core(typed), map[string]int{}
	for _, pattern := range patterns {
		parts := strings.Split(core(pattern), "/")
		for i := range parts {
			edits := levenshtein.Distance(wanted, strings.Join(parts[i:], "/"), nil)
			if known, has := distances[pattern]; edits <= len(wanted)/3+1 && edits < len(wanted) && (!has || 2*edits+min(i, 1) < known) {
				distances[pattern] = 2*edits + min(i, 1)
			}
		}
	}
	patterns = slices.DeleteFunc(patterns, func(pattern string) bool { _, near := distances[pattern]; return !near })
	slices.SortStableFunc(patterns, func(a, b string) int {
		// Of two that are as near, the one in the typed form comes first, and then the one that selects more.
		return cmp.Or(distances[a]-distances[b], formDistance(typed, a)-formDistance(typed, b), len(b)-len(a))
	})
	return patterns
}

func formDistance(typed, pattern string) (differences int) {
	for _, trait := range []string{"/", "*", "**"} {
		if strings.Contains(typed, trait) != strings.Contains(pattern, trait) && (trait != "**" || strings.Contains(typed, "*")) {
			differences++
		}
	}
	return differences
}
