package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"furrow/internal/telemetry/export"
)

// command is a node of the command tree.
type command struct {
	name    string
	aliases []string
	args    string // how help shows what follows the flags; empty if nothing may
	usage   string // one line
	details string // more for the command's own help
	group   string // the heading under which its parent lists it

	options     []option // besides the global ones; of two with one name the first counts
	subcommands []*command
	// shared gives the flags that many commands have. Listing them takes time, which only the command that runs spends.
	shared func() []option

	// forwards passes unknown flags on to the action, as arguments for the engine.
	forwards bool
	hidden   bool
	// legacy marks a command that only Terragrunt 0.67 has, and so asks for that version's behaviour.
	legacy bool
	// controls names the strict controls that forbid the command.
	controls []string

	// action gets the arguments that are not furrow's flags. It is nil for a mere group of subcommands.
	action func(ctx context.Context, args []string) error
}

// Headings of the main help.
const (
	runGroup      = "Run"
	shortcutGroup = "Shortcuts for run"
	inspectGroup  = "Inspect"
	maintainGroup = "Write and maintain"
	legacyGroup   = "Terragrunt 0.67"
)

func rootCommand(inv *invocation) *command {
	root := &command{
		name:  programName,
		usage: "Run a Terragrunt repository with OpenTofu or Terraform",
		subcommands: slices.Concat(
			listed(runGroup,
				runCommand(inv),
				execCommand(inv),
				stackCommand(inv),
				workerCommand(inv),
				attachCommand(inv),
			),
			listed(shortcutGroup, shortcutCommands(inv)...),
			listed(inspectGroup,
				findCommand(inv),
				listCommand(inv),
				dagCommand(inv),
				renderCommand(inv),
				infoCommand(inv),
			),
			listed(maintainGroup,
				expandCommand(inv),
				hclCommand(inv),
				backendCommand(inv),
				scaffoldCommand(inv),
				catalogCommand(inv),
			),
			listed(legacyGroup, legacyCommands(inv)...),
			[]*command{versionCommand(inv)},
		),
	}
	root.subcommands = append(root.subcommands, helpCommand(inv, root))
	root.subcommands = append(root.subcommands, listed(maintainGroup, completionCommands(inv, root)...)...)
	return root
}

func listed(group string, commands ...*command) []*command {
	for _, c := range commands {
		c.group = group
	}
	return commands
}

func (c *command) subcommand(name string) *command {
	for _, sub := range c.subcommands {
		if sub.name == name || slices.Contains(sub.aliases, name) {
			return sub
		}
	}
	return nil
}

// commandPath leads from the root to a command.
type commandPath []*command

func (p commandPath) last() *command { return p[len(p)-1] }

func (p commandPath) names() []string {
	names := make([]string, len(p))
	for i, c := range p {
		names[i] = c.name
	}
	return names
}

func (p commandPath) String() string { return strings.Join(p.names(), " ") }

// walk visits the path's last command and all below it.
func (p commandPath) walk(visit func(commandPath)) {
	visit(p)
	for _, sub := range p.last().subcommands {
		append(slices.Clip(p), sub).walk(visit)
	}
}

// optionsOf lists all that a command takes.
func (inv *invocation) optionsOf(c *command) []*option {
	all := slices.Concat(c.options, inv.sharedOptions(c), inv.global.options())
	var options []*option
	seen := map[string]bool{}
	for i := range all {
		if !seen[all[i].name] {
			seen[all[i].name] = true
			options = append(options, &all[i])
		}
	}
	return options
}

func (inv *invocation) sharedOptions(c *command) []option {
	var options []option
	if c.shared != nil {
		options = c.shared()
	}
	if c.legacy { // 0.67 takes the flags of run everywhere
		options = append(options, inv.ignoredRunOptions()...)
	}
	return options
}

// dispatch runs the command that args name.
func (inv *invocation) dispatch(ctx context.Context, root *command, args []string) error {
	line, err := inv.scan(root, args)
	if err != nil {
		return err
	}
	selected := line.path.last()
	switch {
	case line.has("version"):
		return inv.showVersion(line)
	case selected.action == nil && len(line.rest) > 0:
		return unknownCommand(line.path, line.rest[0])
	case line.has("help") || selected.action == nil:
		return inv.showHelp(line.path)
	case selected.args == "" && len(line.rest) > 0:
		return fmt.Errorf("%s takes no arguments, but got %q; see %[1]s --help", line.path, line.rest[0])
	}
	// Variables come first, so that a flag also beats the variable of another that sets the same thing.
	if line.variables, err = readEnv(inv.env, line); err != nil {
		return err
	}
	return inv.app(line).RunContext(ctx, line.canonical())
}

// app is the path to the selected command, as urfave/cli runs it.
func (inv *invocation) app(line *commandLine) *urfave.App {
	selected := line.path.last()
	current := &urfave.Command{
		Name: selected.name, HideHelp: true,
		Before: func(*urfave.Context) error { return inv.settle(line) },
		Action: func(c *urfave.Context) error { return inv.traced(c.Context, line.path, c.Args().Slice()) },
		OnUsageError: func(_ *urfave.Context, err error, _ bool) error {
			return errors.New(strings.Replace(err.Error(), " for flag -", " for --", 1))
		},
	}
	for _, o := range line.options {
		current.Flags = append(current.Flags, o)
	}
	for _, parent := range slices.Backward(line.path[1 : len(line.path)-1]) {
		current = &urfave.Command{Name: parent.name, HideHelp: true, Subcommands: []*urfave.Command{current}}
	}
	return &urfave.App{
		Name: programName, HideHelp: true, Commands: []*urfave.Command{current},
		Writer: inv.console.Stdout, ErrWriter: inv.console.Stderr,
		ExitErrHandler: func(*urfave.Context, error) {}, // Main decides the exit code
	}
}

// settle acts on the global flags, and says what will not work as the user expects.
func (inv *invocation) settle(line *commandLine) error {
	inv.given, inv.legacy = line.flags, line.legacy()
	inv.global.noColor = inv.global.noColor || slices.Contains(line.rest, "-no-color")
	if err := inv.begin(); err != nil {
		return err
	}
	uses := slices.Concat(line.flags, line.variables)
	if err := inv.enforceControls(line.path, uses); err != nil {
		return err
	}
	inv.explainInert(uses)
	return nil
}

// traced runs a command's action, as the root span of a trace if the environment asks for one.
func (inv *invocation) traced(ctx context.Context, path commandPath, args []string) error {
	ctx, end, err := export.Start(ctx, export.Run{
		Command: path.String(), Version: ownVersion(), Env: inv.env, Console: inv.console.Stdout, Log: inv.log,
	})
	if err != nil {
		return err
	}
	err = path.last().action(ctx, args)
	if errors.Is(err, exitChanges) || errors.Is(err, exitDeclined) {
		end(nil)
	} else {
		end(err)
	}
	return err
}

func (inv *invocation) explainInert(uses []use) {
	told := map[*option]bool{}
	for _, u := range uses {
		off := u.option.value.arg == "" && isFalse(u.text)
		if u.option.inert != "" && !off && !told[u.option] {
			told[u.option] = true
			inv.log.Warn(fmt.Sprintf("%s has no effect: %s.", u.spelling, u.option.inert))
		}
	}
	inv.explainExperiments()
	inv.explainControls()
}

func unknownCommand(path commandPath, word string) error {
	var names []string
	for _, sub := range path.last().subcommands {
		names = append(names, sub.name)
	}
	if len(path) > 1 && slices.Contains(names, "run") && isEngineCommand(word) {
		return fmt.Errorf("%s has no command %q. Use %[1]s run %[2]s", path, word)
	}
	advice := fmt.Sprintf("See %s --help", path)
	if len(path) == 1 {
		advice = fmt.Sprintf("To pass it to the engine, use %s run -- %s", programName, word)
	}
	return fmt.Errorf("%s has no command %q.%s %s", path, word, didYouMean("", word, names), advice)
}
