package cli

import (
	"context"
	"slices"
	"strings"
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
	// global gives the flags that all commands have. Only the root has it.
	global func() []option

	// forwards passes unknown flags on to the action, as arguments for the engine.
	forwards bool
	// ignoresArgs lets arguments pass with a warning, as pipelines rely on Terragrunt's overlooking them. A command that
	// deletes refuses them instead: they may be meant to narrow it down.
	ignoresArgs bool
	hidden      bool
	// legacy marks a command that only Terragrunt 0.67 has, and so asks for that version's behaviour.
	legacy bool
	// controls names the strict controls that forbid the command.
	controls []string

	// action gets the arguments that are not furrow's flags. It is nil for a mere group of subcommands.
	action action
}

// action does a command's work.
type action func(ctx context.Context, args []string) error

// Headings of the main help.
const (
	runGroup      = "Run"
	shortcutGroup = "Shortcuts for run"
	inspectGroup  = "Inspect"
	maintainGroup = "Write and maintain"
	legacyGroup   = "Terragrunt 0.67"
	aboutGroup    = "About furrow"
)

func rootCommand(inv *invocation) *command {
	root := &command{
		name:   programName,
		usage:  "Run a Terragrunt repository with OpenTofu or Terraform",
		global: inv.global.options,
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
				driftCommand(inv),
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
				moveCommand(inv),
				scaffoldCommand(inv),
				catalogCommand(inv),
			),
			listed(legacyGroup, legacyCommands(inv)...),
		),
	}
	root.subcommands = append(root.subcommands, listed(aboutGroup, helpCommand(inv, root), versionCommand(inv))...)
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

// options lists all that the path's last command takes.
func (p commandPath) options() []*option {
	c := p.last()
	var shared []option
	if c.shared != nil {
		shared = c.shared()
	}
	all := slices.Concat(c.options, shared, p[0].global())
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
