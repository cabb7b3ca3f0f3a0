package discover

import (
	"cmp"
	"os"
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
func pairRenames(removed, added []*Component) (renames []Rename) {
	type candidate struct {
		Rename
		score float64
	}
	var candidates []candidate
	lines := map[*Component]map[string]bool{}
	for _, c := range slices.Concat(removed, added) {
		lines[c] = configurationLines(c.Dir)
	}
	for _, from := range keep(removed, isUnit) {
		for _, to := range keep(added, isUnit) {
			kept := 0
			for line := range lines[from] {
				if lines[to][line] {
					kept++
				}
			}
			alike, sameName := float64(2*kept+1)/float64(len(lines[from])+len(lines[to])+1), filepath.Base(from.home) == filepath.Base(to.home)
			if alike >= 0.9 || alike >= 0.5 && (sameName || kept == len(lines[from])) {
				candidates = append(candidates, candidate{Rename{from, to}, alike + levenshtein.Similarity(from.home, to.home, nil)/100})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	paired := map[*Component]bool{}
	for _, c := range candidates {
		if !paired[c.From] && !paired[c.To] {
			renames, paired[c.From], paired[c.To] = append(renames, c.Rename), true, true
		}
	}
	return renames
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
