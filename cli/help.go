package cli

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strings"
)

// templatesHelp shows the syntax of templates. It is a valid template itself, which a test checks.
//
//go:embed help_templates.hcl
var templatesHelp string

func helpCommand(inv *invocation, root *command) *command {
	return &command{
		name: "help", args: "[COMMAND|templates]", usage: "Show a command with all its flags, or the syntax of templates",
		action: func(_ context.Context, args []string) error {
			if slices.Equal(args, []string{"templates"}) {
				_, err := io.WriteString(inv.console.Stdout, templatesHelp)
				return err
			}
			inv.listsAllFlags = true
			return inv.dispatch(context.Background(), root, append(args, "--help")) // ctx would make the root a child of help
		},
	}
}

// maxHelpFlags is the number of flags above which --help leaves some out.
const maxHelpFlags = 32

// everydayFlags are the shared flags that most people need.
var everydayFlags = []string{
	"all", "graph", "filter", "filter-affected", "parallelism", "fail-fast", "review", "out-dir", "plan-summary",
	"tf-path", "source", "working-dir", "non-interactive", "log-level",
}

// abridgeHelp shortens the --help of a command that has many flags to its own flags and the everyday ones. The others
// are hidden, which does not keep them from being parsed.
func (l *commandLine) abridgeHelp() {
	shown := slices.DeleteFunc(slices.Clone(l.options), func(o *option) bool { return o.hidden })
	if len(shown) <= maxHelpFlags {
		return
	}
	for _, o := range shown {
		o.hidden = o.group != "" && !slices.Contains(everydayFlags, o.name)
	}
	l.helpNote = fmt.Sprintf("Below are the flags that most people need. To see all of them, run %s help %s.", programName, l.path[1:])
}

// description is the text that help shows between a command's usage and its flags.
func (l *commandLine) description() string {
	return strings.Trim(l.path.last().details+"\n\n"+l.helpNote, "\n")
}
