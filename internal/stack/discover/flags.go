package discover

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"furrow/internal/lang/syntax"
	"furrow/internal/sys/files"
)

// The files that are read from the start directory unless a flag names others.
const (
	defaultFiltersFile  = ".terragrunt-filters"
	defaultExcludesFile = ".terragrunt-excludes"
)

// Aliases are the flags, other than --filter, that say which units a command is about.
type Aliases struct {
	IncludeDirs     []string // --queue-include-dir
	ExcludeDirs     []string // --queue-exclude-dir
	Reading         []string // --queue-include-units-reading and --units-that-include
	IncludeExternal bool     // --queue-include-external
	StrictInclude   bool     // --queue-strict-include, which only Legacy heeds
	Affected        bool     // --filter-affected
	Boundary        string   // --discovery-boundary; absolute

	FiltersFile   string // --filters-file
	NoFiltersFile bool   // --no-filters-file
	ExcludesFile  string // --queue-excludes-file

	// Legacy gives the flags their meaning in Terragrunt 0.67, which no query can express: see [Aliases.LegacyRules].
	Legacy bool
}

// LoadFilters returns the given queries, with those that the aliases and the files in dir stand for.
func LoadFilters(dir string, queries []string, a Aliases) (Filters, error) {
	set, err := parseFilters(dir, queries, a)
	if err != nil {
		return nil, err
	}
	return set, set.placeBoundaries(dir, a.Boundary)
}

func parseFilters(dir string, queries []string, a Aliases) (Filters, error) {
	var set Filters
	for _, text := range queries {
		query, err := ParseFilter(text)
		if err != nil {
			return nil, err
		}
		set = append(set, query)
	}
	if a.Affected {
		set = append(set, Filter{{Target: Target{Kind: ByGit, To: "HEAD"}, Text: "--filter-affected"}})
	}
	parsing := func(prefix string) func(string) error {
		return func(line string) error {
			query, err := ParseFilter(prefix + line)
			set = append(set, query)
			return err
		}
	}
	if !a.NoFiltersFile {
		if err := eachLine(dir, a.FiltersFile, defaultFiltersFile, parsing("")); err != nil {
			return nil, err
		}
	}
	if a.Legacy {
		return set, nil
	}
	if err := eachLine(dir, a.ExcludesFile, defaultExcludesFile, parsing("!")); err != nil {
		return nil, err
	}
	aliased, err := a.queries()
	return append(set, aliased...), err
}

func (a Aliases) queries() (Filters, error) {
	var set Filters
	var errs []error
	add := func(term Term, kind TermKind, patterns ...string) {
		globs, err := compilePaths(patterns, crossesFolders)
		errs = append(errs, err)
		for _, glob := range globs {
			term.Target = Target{Kind: kind, Glob: glob}
			if term.Text = "{" + glob.pattern + "}"; kind == ByReading {
				term.Text = "reading=" + glob.pattern
			} else if term.Dependencies.On {
				term.Text += ellipsis
			}
			set = append(set, Filter{term})
		}
	}
	add(Term{}, ByPath, a.IncludeDirs...)
	add(Term{Negated: true}, ByPath, a.ExcludeDirs...)
	add(Term{}, ByReading, a.Reading...)
	if a.IncludeExternal {
		add(Term{Dependencies: Walk{On: true}}, ByPath, "**")
	}
	return set, errors.Join(errs...)
}

// LegacyRules are the patterns of Terragrunt 0.67's flags.
type LegacyRules struct {
	Include, Exclude []Glob // of directories
	Including        []Glob // of included files
}

// LegacyRules compiles the flags that LoadFilters leaves out when a.Legacy is set.
func (a Aliases) LegacyRules(dir string) (LegacyRules, error) {
	include, includeErr := compilePaths(a.IncludeDirs, wholeFolders)
	exclude, excludeErr := compilePaths(a.ExcludeDirs, wholeFolders)
	including, includingErr := compilePaths(a.Reading, wholeFolders)
	fileErr := eachLine(dir, a.ExcludesFile, defaultExcludesFile, func(line string) error {
		glob, err := compilePath(line, wholeFolders)
		exclude = append(exclude, glob)
		return err
	})
	return LegacyRules{include, exclude, including}, errors.Join(includeErr, excludeErr, includingErr, fileErr)
}

func compilePaths(patterns []string, d dialect) ([]Glob, error) {
	var globs []Glob
	for _, pattern := range patterns {
		glob, err := compilePath(pattern, d)
		if err != nil {
			return nil, fmt.Errorf("invalid path %q: %w", pattern, err)
		}
		globs = append(globs, glob)
	}
	return globs, nil
}

// eachLine reads a file of one entry per line. Only the default may be missing: without a file that the user
// named, a run would reach units that it was meant to spare.
func eachLine(dir, name, defaultName string, use func(line string) error) error {
	name = cmp.Or(name, defaultName)
	file := files.From(dir, name)
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) && name == defaultName {
		return nil
	}
	text, diags := syntax.Read(file)
	if diags.HasErrors() {
		return syntax.Err(diags)
	}
	for i, line := range strings.Split(strings.ReplaceAll(string(text), "\r", "\n"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := use(line); err != nil {
			return fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
	}
	return nil
}
