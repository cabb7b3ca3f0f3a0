package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"

	"furrow/internal/proc"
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

func (u use) oldFlag() bool { return strings.HasPrefix(strings.TrimLeft(u.spelling, "-"), oldPrefix) }

func (l *commandLine) has(name string) bool {
	return slices.ContainsFunc(l.flags, func(u use) bool { return u.option.name == name })
}

// legacy reports whether the line could only have been written for Terragrunt 0.67.
func (l *commandLine) legacy() bool {
	return slices.ContainsFunc(l.path, func(c *command) bool { return c.legacy }) ||
		slices.ContainsFunc(l.flags, use.oldFlag)
}

// canonical is the line with current names only, in the order that urfave/cli expects.
func (l *commandLine) canonical() []string {
	args := l.path.names()
	for _, u := range l.flags {
		args = append(args, "--"+u.option.name+"="+u.text)
	}
	return append(append(args, "--"), l.rest...)
}

// splitFlag takes "--name=text" apart. name is empty if arg is not a flag.
func splitFlag(arg string) (name, text string, hasText bool) {
	if !strings.HasPrefix(arg, "-") {
		return "", "", false
	}
	return strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
}

// locate finds the command, and returns the other arguments in their order.
func (inv *invocation) locate(root *command, args []string) (commandPath, []string) {
	path := commandPath{root}
	var others []string
	for len(args) > 0 && args[0] != "--" && len(path.last().subcommands) > 0 {
		taken := 1
		if name, _, hasText := splitFlag(args[0]); name == "" {
			sub := path.last().subcommand(args[0])
			if sub == nil {
				break
			}
			path, args = append(path, sub), args[1:]
			continue
		} else if !hasText && len(args) > 1 && inv.takesValue(path, name) {
			taken = 2
		}
		others, args = append(others, args[:taken]...), args[taken:]
	}
	return path, append(others, args...)
}

// takesValue reports whether a flag that precedes its command needs a value.
func (inv *invocation) takesValue(path commandPath, name string) bool {
	found, needs := false, false
	path.walk(func(p commandPath) {
		if found {
			return
		}
		if o := findOption(inv.optionsOf(p.last()), name); o != nil {
			found, needs = true, o.value.arg != ""
		}
	})
	return needs
}

func (inv *invocation) scan(root *command, args []string) (*commandLine, error) {
	path, args := inv.locate(root, args)
	line := &commandLine{path: path, options: inv.optionsOf(path.last())}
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
		case o == nil && forwards && !strings.HasPrefix(name, oldPrefix):
			line.rest = append(line.rest, args[0])
			continue
		case o == nil:
			return nil, line.unknownFlag(args[0], name)
		}
		spelling, _, _ := strings.Cut(args[0], "=")
		switch {
		case hasText:
		case o.value.arg == "":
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

func (l *commandLine) unknownFlag(arg, name string) error {
	var names []string
	for _, o := range l.options {
		names = append(names, o.spellings()...)
	}
	advice := fmt.Sprintf("See %s --help", l.path)
	if strings.Contains(l.path.last().args, "--") && !l.path.last().forwards {
		advice = fmt.Sprintf("Flags for another program go after --: %s %s", l.path, l.path.last().args)
	}
	spelling, _, _ := strings.Cut(arg, "=") // its value may be a secret
	return fmt.Errorf("%s has no flag %s.%s %s", l.path, spelling, didYouMean("--", name, names), advice)
}

// didYouMean is a sentence, after a space, that names the candidate nearest to a mistyped word, if one is near.
func didYouMean(prefix, word string, candidates []string) string {
	nearest, least := "", min(3, len(word)/2+1)
	for _, candidate := range candidates {
		if distance := levenshtein.Distance(word, candidate, nil); distance < least {
			nearest, least = candidate, distance
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %s%s?", prefix, nearest)
}

// readEnv sets each option that no flag gave from its variable, the current one before older ones.
func readEnv(env proc.Env, line *commandLine) ([]use, error) {
	var uses []use
	for _, o := range line.options {
		variables := append([]string{o.variable()}, o.oldVariables()...)
		i := slices.IndexFunc(variables, func(name string) bool { return env[name] != "" })
		if i < 0 || line.has(o.name) {
			continue
		}
		u := use{o, variables[i], env[variables[i]]}
		if err := o.setFromEnv(u); err != nil {
			return nil, fmt.Errorf("invalid value %q for %s: %w", u.text, u.spelling, err)
		}
		uses = append(uses, u)
	}
	return uses, nil
}

func (o *option) setFromEnv(u use) error {
	switch {
	case strings.HasPrefix(u.spelling, "TERRAGRUNT_AUTO_"): // these say the opposite of their no-auto flags
		if _, err := strconv.ParseBool(u.text); err == nil {
			return o.set(strconv.FormatBool(isFalse(u.text)))
		}
	case o.value.repeats:
		for item := range strings.SplitSeq(u.text, ",") {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
			if err := o.set(item); err != nil {
				return err
			}
		}
		return nil
	}
	return o.set(u.text)
}

func isFalse(text string) bool {
	on, err := strconv.ParseBool(text)
	return err == nil && !on
}
