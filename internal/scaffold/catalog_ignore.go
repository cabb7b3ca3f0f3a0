package scaffold

import (
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"furrow/internal/lang/syntax"
)

const ignoreName = ".terragrunt-catalog-ignore"

// A rule is a glob over the paths of folders from the repository's root. One that starts with "!" takes them back.
type rule struct {
	glob   string
	ignore bool
}

type rules []rule

func readRules(files []string) (rules, error) {
	var all rules
	for _, file := range files {
		text, diags := syntax.Read(file)
		if diags.HasErrors() {
			return nil, syntax.Err(diags)
		}
		for i, line := range strings.Split(string(text), "\n") {
			if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
				continue
			}
			glob, negated := strings.CutPrefix(line, "!")
			if !doublestar.ValidatePattern(glob) {
				return nil, fmt.Errorf("%s:%d: %q is not a valid glob: check its brackets and braces", file, i+1, glob)
			}
			// "a/**" means what is in a, so that a later rule can take part of it back.
			if parent, ok := strings.CutSuffix(glob, "/**"); ok {
				glob = parent + "/*/**"
			}
			all = append(all, rule{glob: strings.Trim(glob, "/"), ignore: !negated})
		}
	}
	return all, nil
}

// matches reports whether the folder is left out. The last rule that fits decides.
func (r rules) matches(dir string) (ignored bool) {
	for _, rule := range r {
		if doublestar.MatchUnvalidated(rule.glob, dir) {
			ignored = rule.ignore
		}
	}
	return ignored
}
