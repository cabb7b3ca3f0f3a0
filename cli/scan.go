package cli

import (
	"fmt"
	"slices"
	"strings"
)

// commandLine is what the user typed, sorted out. Terragrunt takes its flags anywhere, also between the engine's,
// whereas urfave/cli wants them first and knows no foreign ones.
type commandLine struct {
	path      commandPath
	options   []*option // all that the command takes
	flags     []use
	variables []use
	rest      []string
}

// use is one flag or variable that was given.
type use struct {
	option   *option
	spelling string // with its dashes, if it is a flag
	text     string
}

func (u use) isOff() bool { return u.option.isSwitch() && isFalse(u.text) }

func (u use) oldFlag() bool { return strings.HasPrefix(strings.TrimLeft(u.spelling, "-"), oldPrefix) }

// uses lists the variables and then the flags, which is the order in which they take effect.
func (l *commandLine) uses() []use { return slices.Concat(l.variables, l.flags) }

func (l *commandLine) has(name string) bool {
	return slices.ContainsFunc(l.flags, func(u use) bool { return u.option.name == name })
}

// legacy reports whether the line could only have been written for Terragrunt 0.67.
func (l *commandLine) legacy() bool {
	return slices.ContainsFunc(l.path, func(c *command) bool { return c.legacy }) ||
		slices.ContainsFunc(l.flags, use.oldFlag)
}

// splitFlag takes "--name=text" apart. name is empty if arg is not a flag.
func splitFlag(arg string) (name, text string, hasText bool) {
	if !strings.HasPrefix(arg, "-") {
		return "", "", false
	}
	return strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
}

// locate finds the command, and returns the other arguments in their order.
func locate(root *command, args []string) (commandPath, []string) {
	path := commandPath{root}
	var others []string
	for len(args) > 0 && args[0] != "--" && len(path.last().subcommands) > 0 {
		name, _, hasText := splitFlag(args[0])
		switch sub := path.last().subcommand(args[0]); {
		case sub != nil:
			path, args = append(path, sub), args[1:]
		case name == "":
			return path, append(others, args...)
		case !hasText && len(args) > 1 && path.takesValue(name):
			others, args = append(others, args[:2]...), args[2:]
		default:
			others, args = append(others, args[0]), args[1:]
		}
	}
	return path, append(others, args...)
}

// takesValue reports whether a flag that precedes its command needs a value. The first command below p that has it decides.
func (p commandPath) takesValue(name string) bool {
	var found *option
	p.walk(func(below commandPath) {
		if found == nil {
			found = findOption(below.options(), name)
		}
	})
	return found != nil && !found.isSwitch()
}

// scan sorts out a line. It sets no option.
func scan(root *command, args []string) (*commandLine, error) {
	path, args := locate(root, args)
	line := &commandLine{path: path, options: path.options()}
	forwards := path.last().forwards
	for ; len(args) > 0; args = args[1:] {
		if args[0] == "--" {
			line.rest = append(line.rest, args[1:]...)
			break
		}
		name, text, hasText := splitFlag(args[0])
		o := line.find(name)
		switch {
		case name == "", forwards && o != nil && meantForEngine(args[0], name):
			line.rest = append(line.rest, args[0])
			continue
		case o == nil && path.last().action == nil && len(line.rest) > 0:
			continue // the unknown command is the mistake to report
		case o == nil && (forwards || path.last().legacy) && !strings.HasPrefix(name, oldPrefix):
			line.rest = append(line.rest, args[0])
			continue
		case o == nil:
			return nil, line.unknownFlag(args[0], name)
		}
		spelling, _, _ := strings.Cut(args[0], "=")
		switch {
		case hasText:
		case o.isSwitch():
			text = "true"
		case len(args) < 2 || args[1] == "--":
			return nil, fmt.Errorf("%s needs a value: write %[1]s %s", spelling, o.value.arg)
		default:
			args = args[1:]
			text = args[0]
		}
		line.flags = append(line.flags, use{o, spelling, text})
	}
	return line, nil
}

// meantForEngine reports whether a flag that both furrow and the engine have is written in the engine's way.
func meantForEngine(arg, name string) bool {
	return !strings.HasPrefix(arg, "--") && slices.Contains([]string{"parallelism", "filter", "config", "help"}, name)
}

func (l *commandLine) find(name string) *option { return findOption(l.options, name) }

func findOption(options []*option, name string) *option {
	for _, o := range options {
		if slices.Contains(o.spellings(), name) {
			return o
		}
	}
	return nil
}
