package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	urfave "github.com/urfave/cli/v3"

	"furrow/internal/sys/proc"
)

// option is a flag with its environment variable. It is the one description from which parsing, help, completion and
// the command reference all work.
type option struct {
	name    string
	aliases []string
	value   value
	usage   string

	// env is the variable: empty for TG_ and the name in capitals, or noEnv.
	env string
	// old is the name that follows --terragrunt- in 0.67. Its variable is TERRAGRUNT_ and that name in capitals.
	old string
	// oldOnly says that the flag has no other spelling than the old one.
	oldOnly bool
	// oldEnv lists other variables that Terragrunt once had for it.
	oldEnv []string

	hidden bool
	// inert says why the flag has no effect.
	inert string
	// missed says that the user loses something where the flag has no effect, such as a selection or a file, and so is told.
	missed bool
	// controls names the strict controls that forbid the flag.
	controls []string
	// group is the heading under which help lists it; empty for a command's own flags.
	group string
}

const noEnv = "-"

// under puts options under a heading in help.
func under(group string, options ...option) []option {
	for i := range options {
		options[i].group = group
	}
	return options
}

// missedIfIdle marks options as missed, except for the named ones, which only tune how work is done.
func missedIfIdle(options []option, except ...string) []option {
	for i, o := range options {
		options[i].missed = !slices.Contains(except, o.name)
	}
	return options
}

// ignored makes options inert, for a command that takes them only because Terragrunt's does. Their variables are
// meant for other commands, and are not read.
func ignored(reason string, options ...option) []option {
	for i, o := range options {
		options[i].value = value{arg: o.value.arg}
		options[i].inert, options[i].hidden, options[i].env, options[i].oldEnv = reason, true, noEnv, nil
	}
	return options
}

// only keeps the named options.
func only(options []option, names ...string) []option {
	return slices.DeleteFunc(options, func(o option) bool { return !slices.Contains(names, o.name) })
}

// withEnvPrefix gives options variables such as TG_LIST_FORMAT.
func withEnvPrefix(prefix string, options ...option) []option {
	for i, o := range options {
		if o.env == "" {
			options[i].env = envName(prefix, o.name)
		}
	}
	return options
}

func envName(prefix, name string) string {
	return prefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// variable is the option's current variable, or "".
func (o *option) variable() string {
	switch {
	case o.env == noEnv || o.oldOnly:
		return ""
	case o.env != "":
		return o.env
	}
	return envName("TG_", o.name)
}

// oldVariables are the variables that Terragrunt 0.67 and its successors had for the option.
func (o *option) oldVariables() []string {
	if o.old == "" || o.env == noEnv {
		return o.oldEnv
	}
	return append([]string{envName("TERRAGRUNT_", o.old)}, o.oldEnv...)
}

// spellings lists every name that the option answers to, without dashes, the current one first.
func (o *option) spellings() []string {
	var names []string
	if !o.oldOnly {
		names = append([]string{o.name}, o.aliases...)
	}
	if o.old != "" {
		names = append(names, oldPrefix+o.old)
	}
	return names
}

// isSwitch reports whether the option needs no value.
func (o *option) isSwitch() bool { return o.value.arg == "" }

// String is the option as help and the reference show it: "--all, -a" or "--config FILE".
func (o *option) String() string {
	var names []string
	for _, name := range o.spellings() {
		if o.oldOnly || !strings.HasPrefix(name, oldPrefix) {
			names = append(names, dashed(name))
		}
	}
	return strings.TrimSpace(strings.Join(names, ", ") + " " + o.value.arg)
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

func (o *option) answersTo(name string) bool {
	old, isOld := strings.CutPrefix(name, oldPrefix)
	return isOld && o.old != "" && old == o.old || !o.oldOnly && (name == o.name || slices.Contains(o.aliases, name))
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

// libraryFlags describe the option to urfave/cli, which notes in line what it finds. The spelling of 0.67 is a hidden
// flag of its own, since using it turns on that version's behaviour.
func (o *option) libraryFlags(line *commandLine, env proc.Env) (flags []urfave.Flag) {
	if o.name == "help" { // the library's own
		return nil
	}
	names := o.spellings()
	value := &recorder{line, use{option: o, spelling: dashed(names[0])}}
	first := &urfave.GenericFlag{Name: names[0], Aliases: o.aliases, Usage: o.usage, Category: o.group, Hidden: o.hidden, Value: value, Local: true}
	for _, name := range append([]string{o.variable()}, o.oldVariables()...) {
		if env[name] != "" {
			first.Sources.Chain = append(first.Sources.Chain, variable{name, env[name], value})
		}
	}
	first.SetStringer(func(urfave.Flag) string {
		return urfave.FlagEnvHinter(strings.Fields(o.variable()), o.String()+"\t"+o.explanation())
	})
	if old := oldPrefix + o.old; o.old != "" && !o.oldOnly {
		flags = append(flags, &urfave.GenericFlag{Name: old, Hidden: true, Value: &recorder{line, use{option: o, spelling: dashed(old)}}, Local: true})
	}
	return append(flags, first)
}

// recorder is the value of a flag for urfave/cli. It keeps each use, because strict controls, workers and the command
// for a rerun need to know how it was spelled.
type recorder struct {
	line *commandLine
	use
}

func (r *recorder) Set(text string) error {
	if r.text = text; r.isFlag() {
		r.line.flags = append(r.line.flags, r.use)
	} else {
		r.line.variables = append(r.line.variables, r.use)
	}
	return nil
}

func (r *recorder) IsBoolFlag() bool { return r.option.isSwitch() }
func (r *recorder) String() string   { return r.text }
func (r *recorder) Get() any         { return r.text }

// variable is a source for urfave/cli, whose own would read the process's environment and not the one handed to Main.
type variable struct {
	name, text string
	value      *recorder
}

// Lookup is called, after all flags were read, just before the library sets the value.
func (v variable) Lookup() (string, bool) { v.value.spelling = v.name; return v.text, true }
func (v variable) String() string         { return v.name }
func (v variable) GoString() string       { return v.name }

// use is one flag or variable that was given.
type use struct {
	option   *option
	spelling string // with its dashes, if it is a flag
	text     string
}

func (u use) isFlag() bool  { return strings.HasPrefix(u.spelling, "-") }
func (u use) oldFlag() bool { return strings.HasPrefix(strings.TrimLeft(u.spelling, "-"), oldPrefix) }
func (u use) isOff() bool   { return u.option.isSwitch() && isFalse(u.text) }

// apply parses the text into the setting that the option is bound to.
func (u use) apply() error {
	items := []string{u.text}
	if on, err := strconv.ParseBool(u.text); err == nil && strings.HasPrefix(u.spelling, "TERRAGRUNT_AUTO_") {
		items[0] = strconv.FormatBool(!on) // these say the opposite of their no-auto flags
	} else if u.option.value.repeats && !u.isFlag() {
		items = strings.Split(u.text, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		items = slices.DeleteFunc(items, func(item string) bool { return item == "" })
	}
	for _, item := range items {
		if set := u.option.value.set; set != nil {
			if err := set(item); err != nil {
				return fmt.Errorf("invalid value %q for %s: %w", u.text, u.spelling, err)
			}
		}
	}
	return nil
}

func isFalse(text string) bool {
	on, err := strconv.ParseBool(text)
	return err == nil && !on
}
