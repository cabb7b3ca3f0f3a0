package discover

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"furrow/internal/lang/syntax"
)

// A Rename is a unit that a git range removed, with the one that the range added in its place.
type Rename struct{ From, To *Component }

// Renames lists those of the selection's git ranges, whether or not their units are selected.
func (s *Selection) Renames() (renames []Rename) {
	selected := byHome(s.Selected())
	for _, change := range s.search.ranges {
		for _, found := range change.renames {
			renames = append(renames, Rename{found.From, cmp.Or(selected[found.To.home], found.To)})
		}
	}
	slices.SortFunc(renames, func(a, b Rename) int { return cmp.Compare(a.From.Name, b.From.Name) })
	return renames
}

// pairRenames goes by the units' own files, and not by git's guess. Most units of a repository are half alike, and one
// tenant that replaces another is no renaming.
func pairRenames(removed, added []*Component) []Rename {
	p := &pairing{removed: keep(removed, isUnit), added: keep(added, isUnit), lines: map[*Component]map[string]bool{}}
	for _, c := range slices.Concat(p.removed, p.added) {
		p.lines[c] = configurationLines(c.Dir)
	}
	p.pairEqual()
	p.pairAlike()
	return p.renames
}

// A pairing holds the units that have no partner yet.
type pairing struct {
	removed, added []*Component
	lines          map[*Component]map[string]bool
	renames        []Rename
}

// take accepts each candidate in turn, unless one of its units has been paired before.
func (p *pairing) take(candidates []Rename) {
	paired := map[*Component]bool{}
	for _, c := range candidates {
		if !paired[c.From] && !paired[c.To] {
			p.renames, paired[c.From], paired[c.To] = append(p.renames, c), true, true
		}
	}
	isFree := func(c *Component) bool { return !paired[c] }
	p.removed, p.added = keep(p.removed, isFree), keep(p.added, isFree)
}

// pairEqual pairs the units with equal lines whose paths end alike, the longest ending first. That settles the renaming
// of a folder with thousands of units, none of which is then compared with another.
func (p *pairing) pairEqual() {
	texts, steps, depth := map[*Component]string{}, map[*Component][]string{}, 0
	for c, lines := range p.lines {
		texts[c], steps[c] = strings.Join(slices.Sorted(maps.Keys(lines)), "\n"), strings.Split(filepath.ToSlash(c.home), "/")
		depth = max(depth, len(steps[c]))
	}
	for ; depth > 0; depth-- {
		index := func(units []*Component) map[[2]string][]*Component {
			found := map[[2]string][]*Component{}
			for _, c := range units {
				key := [2]string{texts[c], path.Join(steps[c][max(len(steps[c])-depth, 0):]...)}
				found[key] = append(found[key], c)
			}
			return found
		}
		var candidates []Rename
		added := index(p.added)
		for key, from := range index(p.removed) {
			if len(from) == 1 && len(added[key]) == 1 {
				candidates = append(candidates, Rename{from[0], added[key][0]})
			}
		}
		p.take(candidates)
	}
}

// pairAlike pairs the units that are most alike first.
func (p *pairing) pairAlike() {
	byLine, byName := map[string][]*Component{}, map[string][]*Component{}
	for _, to := range p.added {
		byName[filepath.Base(to.home)] = append(byName[filepath.Base(to.home)], to)
		for line := range p.lines[to] {
			byLine[line] = append(byLine[line], to)
		}
	}
	scores := map[Rename]float64{}
	for _, from := range p.removed {
		// A unit that is nine tenths alike lacks less than a fifth of the lines, so it has one of the rarest.
		lines := slices.SortedFunc(maps.Keys(p.lines[from]), func(a, b string) int { return cmp.Compare(len(byLine[a]), len(byLine[b])) })
		candidates := slices.Clone(byName[filepath.Base(from.home)])
		if len(lines) == 0 {
			candidates = p.added
		}
		for _, line := range lines[:min(len(lines), len(lines)/5+1)] {
			candidates = append(candidates, byLine[line]...)
		}
		for _, to := range candidates {
			if pair := (Rename{from, to}); scores[pair] == 0 && p.score(pair) > 0 {
				scores[pair] = p.score(pair) + levenshtein.Similarity(from.home, to.home, nil)/100
			}
		}
	}
	p.take(slices.SortedFunc(maps.Keys(scores), func(a, b Rename) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a.From.home, b.From.home), cmp.Compare(a.To.home, b.To.home))
	}))
}

// score is the share of their lines that two units have in common, or 0 if that is too little for a renaming.
func (p *pairing) score(pair Rename) float64 {
	from, to, kept := p.lines[pair.From], p.lines[pair.To], 0
	for line := range from {
		if to[line] {
			kept++
		}
	}
	alike, sameName := float64(2*kept+1)/float64(len(from)+len(to)+1), filepath.Base(pair.From.home) == filepath.Base(pair.To.home)
	if alike >= 0.9 || alike >= 0.5 && (sameName || kept == len(from)) {
		return alike
	}
	return 0
}

// pathFolders matches the folders of a relative path, which a renaming changes.
var pathFolders = regexp.MustCompile(`(\.\./+)+([^/"]+/+)*`)

// configurationLines is the set of lines in a unit's own configuration, without spaces and the folders of relative paths.
func configurationLines(dir string) map[string]bool {
	lines := map[string]bool{}
	entries, _ := os.ReadDir(dir) // what cannot be read is like nothing else
	for _, entry := range entries {
		if !configuration.MatchString(entry.Name()) || isLockFile(entry.Name()) {
			continue
		}
		text, _ := syntax.Read(filepath.Join(dir, entry.Name())) // likewise
		for line := range strings.Lines(string(text)) {
			if line = strings.Join(strings.Fields(pathFolders.ReplaceAllString(line, "")), ""); len(line) > 1 {
				lines[line] = true
			}
		}
	}
	return lines
}
