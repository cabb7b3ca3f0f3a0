package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	helpWidth  = 100
	helpIndent = 34 // where explanations begin
)

func helpCommand(inv *invocation, root *command) *command {
	return &command{
		name: "help", args: "[COMMAND]", usage: "Show the help of a command",
		action: func(_ context.Context, args []string) error {
			path, rest := locate(root, args)
			if len(rest) > 0 {
				return unknownCommand(path, rest[0])
			}
			return inv.showHelp(path)
		},
	}
}

func (inv *invocation) showHelp(path commandPath) error {
	var help strings.Builder
	c := path.last()
	fmt.Fprintf(&help, "%s.\n\nUsage: %s\n", c.usage, synopsis(path))
	if len(c.aliases) > 0 {
		fmt.Fprintf(&help, "Also called: %s\n", strings.Join(c.aliases, ", "))
	}
	if c.details != "" {
		fmt.Fprintf(&help, "\n%s\n", c.details)
	}
	writeCommands(&help, c)
	writeOptions(&help, path.options())
	help.WriteString("\nA flag's variable is TG_ and its name in capitals, such as TG_WORKING_DIR, unless one is shown.\n")
	if len(c.subcommands) > 0 {
		fmt.Fprintf(&help, "For a command's own flags, run %s COMMAND --help.\n", path)
	}
	_, err := io.WriteString(inv.console.Stdout, help.String())
	return err
}

func synopsis(path commandPath) string {
	if path.last().action == nil {
		return path.String() + " COMMAND [FLAGS]"
	}
	return strings.TrimSpace(path.String() + " [FLAGS] " + path.last().args)
}

func writeCommands(help *strings.Builder, c *command) {
	shown := slices.DeleteFunc(slices.Clone(c.subcommands), func(sub *command) bool { return sub.hidden })
	for _, commands := range grouped(shown, func(sub *command) string { return sub.group }) {
		fmt.Fprintf(help, "\n%s:\n", cmp.Or(commands[0].group, "Commands"))
		for _, sub := range commands {
			writeEntry(help, strings.Join(append([]string{sub.name}, sub.aliases...), ", "), sub.usage)
		}
	}
}

func writeOptions(help *strings.Builder, all []*option) {
	shown := slices.DeleteFunc(all, func(o *option) bool { return o.hidden })
	for _, options := range grouped(shown, func(o *option) string { return o.group }) {
		if group := options[0].group; group == "" {
			help.WriteString("\nFlags:\n")
		} else {
			fmt.Fprintf(help, "\nFlags: %s\n", lowerFirst(group))
		}
		for _, o := range options {
			usage := o.explanation()
			switch variable := o.variable(); {
			case variable == "" && o.value.set != nil:
				usage += " [no variable]"
			case variable != "" && variable != envName("TG_", o.name):
				usage += " [" + variable + "]"
			}
			writeEntry(help, o.String(), usage)
		}
	}
}

func (o *option) explanation() string {
	switch {
	case o.inert != "":
		return "No effect: " + o.inert
	case o.value.repeats:
		return o.usage + ". May be repeated"
	}
	return o.usage
}

// grouped sorts items into groups, which come in the order of their first items.
func grouped[T any](items []T, key func(T) string) [][]T {
	var groups [][]T
	for _, item := range items {
		i := slices.IndexFunc(groups, func(group []T) bool { return key(group[0]) == key(item) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// writeEntry writes a term and its explanation in two columns.
func writeEntry(help *strings.Builder, term, explanation string) {
	line := "  " + term + " "
	for i, word := range strings.Fields(explanation) {
		if i == 0 && len(line) >= helpIndent || len(line)+1+len(word) > helpWidth {
			help.WriteString(strings.TrimRight(line, " ") + "\n")
			line = ""
		}
		line = fmt.Sprintf("%-*s %s", helpIndent-1, line, word)
	}
	help.WriteString(line + "\n")
}
