package cli

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v3"

	"furrow/internal/source"
	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/console"
	"furrow/internal/sys/proc"
)

// rerun is a command line that has run, with the settings that it gave.
type rerun struct {
	argv     []string
	settings stack.Settings
}

// command spells the command line as it was typed, narrowed to some of its units. It is empty if that would take
// more than report.MostNamed names.
func (r rerun) command(schedule *stack.Schedule, units []*discover.Component) string {
	line, err := readLine(r.argv) // after attach, that is the line of the run's client
	if err != nil {
		return ""
	}
	var selection, emptied []string
	// Under a git filter a path alone would select a unit of the checkout, not the one of the range's end.
	if len(units) <= report.MostNamed && !r.comparesCommits(schedule) {
		selection, emptied = r.selectingOnly(line, units), r.emptySelecting(line)
	} else if others := othersThan(units, schedule); len(others) <= report.MostNamed {
		selection = r.leavingOut(line, others)
	} else {
		return ""
	}
	words := slices.Concat(r.argv[:1], line.path.names()[1:], selection)
	if slices.ContainsFunc(line.rest, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		words = append(words, "--")
	}
	words = append(words, console.Redact(line.rest)...)
	for i, word := range words {
		words[i] = shellWord(word)
	}
	return strings.Join(append(emptied, words...), " ")
}

// readLine reads a command line that has run before, and runs nothing.
func readLine(argv []string) (*commandLine, error) {
	inv := newInvocation(argv, nil, streams{stdout: io.Discard, stderr: io.Discard})
	path, others := locate(rootCommand(inv), argv[1:])
	line := &commandLine{path: path, options: path.options()}
	own, err := line.split(others)
	if err != nil {
		return nil, err
	}
	reader := inv.libraryCommand(path.last(), line)
	reader.Action = func(context.Context, *urfave.Command) error { return nil }
	return line, reader.Run(context.Background(), append(argv[:1:1], own...))
}

func (r rerun) comparesCommits(schedule *stack.Schedule) bool {
	filters, _ := r.settings.Filters() // the run has read them already
	return slices.ContainsFunc(schedule.Graph.Nodes(), (*discover.Component).IsSelectedByGit) ||
		slices.ContainsFunc(slices.Concat(filters...), func(t discover.Term) bool { return t.Kind == discover.ByGit && !t.Negated })
}

// selectingFlags each add units to a selection.
func selectingFlags() []string {
	return []string{"filter", "filter-affected", "queue-include-dir", "queue-include-units-reading", "units-that-include", "queue-include-external"}
}

// emptySelecting returns assignments for a shell that keep the variables of selectingFlags from adding units.
func (r rerun) emptySelecting(line *commandLine) (words []string) {
	for _, o := range line.options {
		for _, name := range append(o.oldVariables(), o.variable()) {
			if r.settings.Env[name] != "" && slices.Contains(selectingFlags(), o.name) {
				words = append(words, name+"=")
			}
		}
	}
	return words
}

// selectingOnly returns the line's flags, with a selection of just these units in place of its own.
func (r rerun) selectingOnly(line *commandLine, units []*discover.Component) []string {
	words := retype(line.flags, append(selectingFlags(), "filters-file", "no-filters-file")...)
	inFiles, _ := discover.LoadFilters(r.settings.Unit.StartDir, nil, discover.Aliases{FiltersFile: r.settings.Select.Aliases.FiltersFile}) // the run has read them already
	if line.has("filters-file") || slices.ContainsFunc(inFiles, func(q discover.Filter) bool { return !q.IsExclusion() }) {
		words = append(words, "--no-filters-file")
	}
	if line.legacy() && !line.has("queue-strict-include") { // the 0.67 interface stays in force, as it decides where state is
		words = append(words, "--terragrunt-strict-include")
	}
	if line.legacy() && line.has("filter") && !line.has("all") && !r.settings.Select.Graph { // only --filter implied it
		words = append(words, "--all")
	}
	for _, c := range units {
		words = append(words, selector(c, line.legacy()))
	}
	return words
}

// leavingOut returns the line's flags, with some units taken out of its selection.
func (r rerun) leavingOut(line *commandLine, units []*discover.Component) []string {
	words := retype(line.flags, "filter")
	for _, query := range r.settings.Select.Filters { // also those of TG_FILTER, which a flag would silence
		words = append(words, "--filter="+query)
	}
	for _, c := range units {
		words = append(words, "--filter=!"+pathQuery(c))
	}
	return words
}

// othersThan lists the units of a schedule that can be taken out without losing a wanted one. Under a git filter a
// path matches from the repository's root and from the start directory, so "app" would take "live/app" with it.
func othersThan(wanted []*discover.Component, schedule *stack.Schedule) []*discover.Component {
	return slices.DeleteFunc(schedule.Units(), func(other *discover.Component) bool {
		return slices.ContainsFunc(wanted, func(c *discover.Component) bool {
			return c == other || c.IsSelectedByGit() && strings.HasSuffix(c.Name, "/"+other.Name)
		})
	})
}

// retype spells flags again, except the named ones, and without their secrets.
func retype(flags []use, except ...string) (words []string) {
	for _, u := range flags {
		switch {
		case slices.Contains(except, u.option.name):
		case u.option.name == "iam-assume-role-web-identity-token", source.Redact(u.text) != u.text:
			words = append(words, u.spelling+"="+console.Redacted)
		case u.option.isSwitch() && u.text == "true":
			words = append(words, u.spelling)
		default:
			words = append(words, u.spelling+"="+u.text)
		}
	}
	return words
}

var (
	globSpecial = regexp.MustCompile(`[*?\[\]{}\\]`)
	edgeSpace   = regexp.MustCompile(`^[\s\v\x{85}\pZ]|[\s\v\x{85}\pZ]$`)
	plainPath   = regexp.MustCompile(`^[\w-]+(/[\w-]+)*$`)
)

// selector is the flag that selects one unit.
func selector(c *discover.Component, legacy bool) string {
	if legacy {
		return "--terragrunt-include-dir=" + globSpecial.ReplaceAllString(c.Name, `\$0`)
	}
	return "--filter=" + pathQuery(c)
}

// pathQuery is the filter for one unit. Names are from the root of the search, as filters are.
func pathQuery(c *discover.Component) string {
	if plainPath.MatchString(c.Name) {
		return "./" + c.Name
	}
	// A filter drops the space around its text, unless that is in a class.
	return "{" + edgeSpace.ReplaceAllString(globSpecial.ReplaceAllString(c.Name, `\$0`), "[$0]") + "}"
}

// shellWord quotes for a POSIX shell. What was redacted becomes an unset variable, so that the shell refuses the line as it is.
func shellWord(word string) string {
	word, redacted := strings.CutSuffix(word, console.Redacted)
	if word != "" || !redacted {
		word = proc.ShellWord(word)
	}
	if redacted {
		return word + `"${REDACTED?}"`
	}
	return word
}
