package config

import (
	"context"
	"io"
	"log/slog"
	"os"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/proc"
)

// The names of the files that the language gives a meaning.
const (
	UnitFile             = "terragrunt.hcl"
	UnitFileJSON         = "terragrunt.hcl.json"
	StackFile            = "terragrunt.stack.hcl"
	ValuesFile           = "terragrunt.values.hcl"
	AutoincludeFile      = "terragrunt.autoinclude.hcl"
	AutoincludeStackFile = "terragrunt.autoinclude.stack.hcl"
	// StackDir is the directory, beside a stack file, in which its units are generated.
	StackDir = ".terragrunt-stack"
)

// Invocation is what a configuration can learn about the command that reads it.
type Invocation struct {
	// Command is the engine command that the user typed ("destroy" for apply -destroy), or
	// furrow's own, such as "find" or "hcl". Under "render" and "render-json" mocks are always allowed, and a failed
	// read of outputs only warns.
	Command     string
	Args        []string // the engine's arguments, command first
	Env         proc.Env
	ProcessDir  string // relative paths given to the loader, and abspath(), start here
	StartDir    string // --working-dir, absolute; some functions of stack files and of ConfigFile start here
	ConfigFile  string // the absolute path of the file that --config names in a single run
	ConfigName  string // the base name of --config; empty for the default names
	Source      string // --source
	DownloadDir string // --download-dir
	Role        Role   // --iam-assume-role and its relatives, which win over a unit's attributes
	Features    map[string]string
	Experiments []string
	// StrictControls turn outdated usage into errors. Those that count here are bare-include,
	// deprecated-configs and root-terragrunt-hcl.
	StrictControls []string
	// Legacy adds what only Terragrunt 0.67 lets a file refer to, such as the inputs of a dependency.
	Legacy bool
}

// Services are the outside things that functions use. Any of them may be nil: output and
// logs are then dropped, and a function whose service is missing fails.
type Services struct {
	Stdin          *os.File  // for run_cmd; a file, so that a program which reads nothing consumes nothing
	Stdout, Stderr io.Writer // for run_cmd
	Log            *slog.Logger

	// Environment gives the environment of one unit. When nil, that is Invocation.Env.
	Environment func(ctx context.Context, unitDir string) (proc.Env, error)
	// Decrypt gives the plain text of a sops file.
	Decrypt func(ctx context.Context, path string, env proc.Env) ([]byte, error)
	// Identity gives one field of the AWS caller: account, arn, user_id or alias.
	Identity func(ctx context.Context, env proc.Env, role Role, field string) (string, error)
	// WorkDir gives the directory in which the engine runs. downloadDir may be empty.
	WorkDir func(unitDir, source, downloadDir string) (string, error)
	// Outputs serves stack files that read a configuration with dependencies.
	Outputs Outputs
}

// Outputs reads the outputs of dependencies. It is called concurrently, and must hand ctx
// on to the methods of target.
type Outputs interface {
	// Outputs returns an object, which is empty if target has no outputs and may hold marks
	// and unknown values. A failed read is an error.
	Outputs(ctx context.Context, target *Unit) (cty.Value, error)
}

// MockPolicy says what stands in for outputs that are missing or not known.
type MockPolicy int

const (
	// MocksWhenEmpty follows Terragrunt: a dependency without outputs gets its mocks if the
	// command allows them, and is otherwise a [*NoOutputsError].
	MocksWhenEmpty MockPolicy = iota
	// MocksForUnknown also replaces unknown parts of outputs by mocks that are allowed for plan.
	MocksForUnknown
	// UnknownWhenEmpty makes outputs unknown where MocksWhenEmpty fails. It serves work
	// that needs no inputs, such as reading a unit's state after its dependencies are gone.
	UnknownWhenEmpty
	// NoMocks lets no mock stand in, so a dependency without outputs has an empty object. Comparing the
	// result with that of another policy tells whether the mocks made any difference.
	NoMocks
)

// Stack is an evaluated stack file.
type Stack struct {
	Path   string
	Dir    string
	Units  []StackEntry
	Stacks []StackEntry
	Reads  []string // as [Unit.Reads], with the files that it includes
}

// StackEntry is a unit or stack block.
type StackEntry struct {
	Name   string
	Source string // as written; a local one is relative to Stack.Dir
	Dir    string // where the entry is generated; absolute

	NoDotTerragruntStack bool
	NoValidation         bool

	// Files has an item for each file that a block of its kind can add to its source.
	Files []StackEntryFile

	Values      cty.Value // an object; null when unset
	ValuesText  []byte    // the content of its [ValuesFile]; nil when there is to be none
	Autoinclude []byte    // the content of its [AutoincludeFile] or [AutoincludeStackFile]; likewise
}

// StackEntryFile is a file that carries the values or the autoinclude block of a [StackEntry].
type StackEntryFile struct {
	Name    string // within StackEntry.Dir
	Content []byte // nil if the entry has nothing for it, so that one from an earlier generation is stale
	Secret  bool   // Content holds a secret, so only the file's owner may read it
}

// JSONOptions selects the form of [Config.JSON].
type JSONOptions struct {
	Metadata   bool     // say in which file each value was found
	Legacy     bool     // add the keys of Terragrunt 0.67's render-json
	Dependents []string // with Legacy: the value of dependent_modules, left out when nil
}
