package stack

import (
	"path/filepath"
	"slices"

	"furrow/config"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/proc"
	"furrow/internal/unit"
)

// Settings are the choices of one command line. Paths are absolute, and an empty one means that none was given.
type Settings struct {
	Env      proc.Env
	CacheDir string // for what all repositories on the machine share

	Unit   unit.Settings
	Config ConfigSettings
	Select SelectSettings
	Run    RunSettings
	Report ReportSettings
}

// ConfigSettings say what configurations evaluate to, and with which credentials.
type ConfigSettings struct {
	Path string // the configuration file of a single run, or the directory that holds it
	Name string // the file name that marks a unit; empty for the usual ones

	Features                    map[string]string
	Experiments, StrictControls []string
	NoHooks, NoOutputs          bool // as in config.Invocation

	Role        config.Role
	AuthCommand string // prints a unit's credentials
	// NoDiscoveryAuth keeps AuthCommand from being run just to find units.
	NoDiscoveryAuth bool
}

// SelectSettings choose the units of a command.
type SelectSettings struct {
	Many bool // the command is for the selected units, and not for the one in the start directory
	// Graph selects the unit of a single run and its dependents, which are looked for under GraphRoot.
	Graph     bool
	GraphRoot string

	Filters      []string
	Aliases      discover.Aliases
	AllowDestroy bool // units that a git filter finds removed are destroyed, not left out
	NoExternal   bool // nobody is asked about dependencies outside the start directory

	NoGenerate, NoValidate bool // of the units that stack files describe
}

// RunSettings say how an engine command runs in the selected units.
type RunSettings struct {
	Policy        Policy
	Parallelism   int  // 0: what suits the machine
	NoAutoApprove bool // the engine asks in each unit

	Review            bool // plan, ask once, and apply what was shown
	PlanDir, JSONDir  string
	FromState         bool // a plan sees the applied outputs of dependencies, not their planned ones
	Drift             bool // the plans are those of Drift
	FailOnDeferred    bool
	ConfirmDependents bool // ask before destroying a unit that a unit outside the run depends on
}

// ReportSettings say what is printed and written when a run ends.
type ReportSettings struct {
	Files                     report.Files
	PlanSummary               string
	NoSummary, SummaryPerUnit bool
}

// Filters returns the queries of the flags and of the filter files.
func (s Settings) Filters() (discover.Filters, error) {
	return discover.LoadFilters(s.Unit.StartDir, s.Select.Filters, s.Select.Aliases)
}

func (s Settings) walker() discover.Walker {
	return discover.Walker{ConfigName: s.Config.Name, Symlinks: slices.Contains(s.Config.Experiments, "symlinks")}
}

// unitDir is the directory of the unit of a single run.
func (s Settings) unitDir() string {
	if s.Config.Name != "" {
		return filepath.Dir(s.Config.Path)
	}
	return s.Config.Path
}
