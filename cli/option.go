package cli

import (
	"flag"
	"slices"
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

// isSwitch reports whether the option needs no value.
func (o *option) isSwitch() bool { return o.value.arg == "" }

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
