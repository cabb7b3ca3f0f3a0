package cli

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	// inert says why the flag has no effect. The user is told so whenever it is given.
	inert string
	// controls names the strict controls that forbid the flag.
	controls []string
	// group is the heading under which help lists it; empty for a command's own flags.
	group string
}

const noEnv = "-"

// value parses an option's text into the variable that it is bound to.
type value struct {
	arg     string // what help calls the text; empty for a switch, which needs none
	repeats bool
	choices []string
	set     func(text string) error // nil: nothing is kept
}

func boolean(into *bool) value {
	return toggle(func(on bool) { *into = on })
}

// toggle is a switch that does something other than store its state.
func toggle(set func(on bool)) value {
	return value{set: func(text string) error {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("use true or false")
		}
		set(on)
		return nil
	}}
}

// shorthand is a switch that stands for one value of another flag, as --json does for --format json.
func shorthand(into *string, meaning string) value {
	return toggle(func(on bool) {
		if on {
			*into = meaning
		}
	})
}

func text(into *string, arg string) value {
	return value{arg: arg, set: func(text string) error { *into = text; return nil }}
}

func choice(into *string, choices ...string) value {
	return value{arg: strings.Join(choices, "|"), choices: choices, set: func(text string) error {
		if !slices.Contains(choices, text) {
			return fmt.Errorf("use one of %s", strings.Join(choices, ", "))
		}
		*into = text
		return nil
	}}
}

// positive is a whole number above 0. It stays 0 if it is not given.
func positive(into *int, arg string) value {
	return value{arg: arg, set: func(text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 1 {
			return errors.New("use a whole number above 0")
		}
		return nil
	}}
}

// list may be given several times. Its variable is separated by commas.
func list(into *[]string, arg string) value {
	return value{arg: arg, repeats: true, set: func(text string) error { *into = append(*into, text); return nil }}
}

// pairs is a list of KEY=VALUE. cut says where the key ends, as strings.Cut does.
func pairs(into *map[string]string, arg string, cut func(text, sep string) (string, string, bool)) value {
	return value{arg: arg, repeats: true, set: func(text string) error {
		key, value, ok := cut(text, "=")
		if !ok || key == "" {
			return fmt.Errorf("write it as %s", arg)
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key] = value
		return nil
	}}
}

// discarded is the value of an inert flag that takes one. An inert switch needs no value at all.
func discarded(arg string) value { return value{arg: arg} }

// under puts options under a heading in help.
func under(group string, options ...option) []option {
	for i := range options {
		options[i].group = group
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

func (o *option) set(text string) error {
	if o.value.set == nil {
		return nil
	}
	return o.value.set(text)
}

// Apply, Names, IsSet and String make an option a flag of urfave/cli, which sees it by its current name only.
func (o *option) Apply(flags *flag.FlagSet) error {
	flags.Func(o.name, o.usage, o.set)
	return nil
}

func (o *option) Names() []string { return []string{o.name} }
func (o *option) IsSet() bool     { return false }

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
