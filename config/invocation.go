package config

import (
	"context"
	"io"
	"log/slog"
	"os"

	"furrow/internal/lang/value"
)

// The names that the language gives a meaning.
const (
	UnitFile     = "terragrunt.hcl"
	UnitFileJSON = "terragrunt.hcl.json" // wins over UnitFile in the same directory
	StackFile    = "terragrunt.stack.hcl"
	ValuesFile   = "terragrunt.values.hcl"
	StackDir     = ".terragrunt-stack" // the directory, beside a stack file, in which its units are generated
)

// The files that a stack's autoinclude blocks become.
const (
	autoincludeFileName      = "terragrunt.autoinclude.hcl"
	stackAutoincludeFileName = "terragrunt.autoinclude.stack.hcl"
)

// Invocation is what a configuration can learn about the command that reads it.
type Invocation struct {
	// Command is the engine command that the user typed ("destroy" for apply -destroy), or one of furrow's own.
	// Some of those change how files are read:
	//   - "render", "render-json": mocks are always allowed, and a failed read of outputs only warns.
	//   - "find", "list", "dag": inputs and mocks are not even parsed until something needs them.
	//   - "hcl": a stack file fetches no outputs.
	Command string
	Args    []string          // the engine's arguments, command first
	Env     map[string]string // for get_env and for programs; the process's own environment is not read

	ProcessDir  string // relative paths given to the loader, and abspath(), start here; if empty, in the current directory
	StartDir    string // --working-dir, absolute; some functions of stack files and of ConfigFile start here
	ConfigFile  string // the absolute path of the file that --config names in a single run
	ConfigName  string // the base name of --config; empty for the default names
	Source      string // --source
	DownloadDir string // --download-dir

	NoHooks   bool // --no-hooks: units have no hooks
	NoOutputs bool // --no-dependency-outputs: mocks stand in where they may, and any other input that needs outputs is unset

	Role        Role              // --iam-assume-role and its relatives, each of which wins over a unit's attribute
	Features    map[string]string // --feature, by name
	Experiments []string          // --experiment; of these, deep-merge counts here
	// StrictControls turn outdated usage into errors. Those that count here are bare-include,
	// deprecated-configs, duplicate-dependency-labels, legacy-base64gzip and root-terragrunt-hcl.
	StrictControls []string
	// Compat says which releases a terragrunt_version_constraint may choose from.
	Compat Compat
	// Legacy is --compat 0.67. It adds what only that release lets a file refer to, such as the inputs of a dependency.
	Legacy bool
}

// Services are the outside things that functions use. They are called concurrently, and must not change the
// environment that they are given. Without the streams or the log, what would go there is dropped.
type Services struct {
	Stdin          *os.File     // for run_cmd; a file, so that a program which reads nothing consumes nothing
	Stdout, Stderr io.Writer    // for run_cmd
	Log            *slog.Logger // for warnings

	// Conceal is told of each secret plain string of a [Config] or a [Stack], with all secrets that it may have been made from.
	// It may be nil.
	Conceal func(text string, origins []string)
	// Environment gives the whole environment of one unit. When nil, that is Invocation.Env.
	Environment func(ctx context.Context, unitDir string) (map[string]string, error)
	// Decrypt gives the plain text of a file, for sops_decrypt_file.
	Decrypt func(ctx context.Context, path string, env map[string]string) ([]byte, error)
	// Identity gives one field of the AWS caller, for the get_aws_ functions: account, arn, user_id or alias.
	// It must refuse a field that it does not know.
	Identity func(ctx context.Context, env map[string]string, role Role, field string) (string, error)
	// WorkDir gives the directory in which the engine runs, for get_working_dir. source and downloadDir may be empty.
	WorkDir func(unitDir, source, downloadDir string) (string, error)
	// Outputs serves stack files that read a configuration with dependencies.
	Outputs Outputs
}

// Outputs reads the outputs of dependencies. It is called concurrently, and must hand ctx
// on to the methods of target.
type Outputs interface {
	// Outputs returns an object, which is empty if target has no outputs. A failed read is an error.
	// A secret carries the cty mark "sensitive", and a value that is known only after apply is
	// unknown and may carry an [value.Awaited].
	Outputs(ctx context.Context, target *Unit) (*value.Lazy, error)
}
