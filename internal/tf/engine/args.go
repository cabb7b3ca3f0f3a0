package engine

import (
	"slices"
	"strconv"
	"strings"
)

// Args is an engine's command line, taken apart so that flags can be added in the right place. Methods return copies.
type Args struct {
	global     []flag   // before the command, such as -chdir
	words      []string // the command and its subcommand
	flags      []flag
	positional []string
}

// flag is one option.
type flag struct {
	items   []string // the one or two items that spell it
	fromEnv bool     // it comes from TF_CLI_ARGS, and must stay off the command line, where others could read it
}

func (f flag) name() string {
	name, _, _ := strings.Cut(f.items[0], "=")
	return name
}

func (f flag) value() (string, bool) {
	if len(f.items) > 1 {
		return f.items[1], true
	}
	_, value, ok := strings.Cut(f.items[0], "=")
	return value, ok
}

// isOn reads a switch as the engine does. A value that the engine would refuse is not on.
func (f flag) isOn() bool {
	value, given := f.value()
	on, _ := strconv.ParseBool(value)
	return on || !given
}

// takesValue reports whether a flag written without "=" owns the next item.
func takesValue(name string) bool {
	switch name {
	case "-backend-config", "-backup", "-backup-out", "-chdir", "-config", "-deprecation", "-exclude", "-exclude-file", "-filter",
		"-from-module", "-fs-mirror", "-generate-config-out", "-id", "-invoke", "-json-into", "-junit-xml", "-lock-timeout",
		"-lockfile", "-module-depth", "-net-mirror", "-out", "-parallelism", "-platform", "-plugin-dir", "-provider", "-replace",
		"-state", "-state-out", "-target", "-target-file", "-test-directory", "-type", "-var", "-var-file":
		return true
	}
	return false
}

// ParseArgs reads a command line. "--flag" becomes "-flag", and "apply -destroy" becomes "destroy".
func ParseArgs(items []string) Args {
	var a Args
	a.add(items)
	if a.Command() == "apply" && a.Has("-destroy") && len(a.positional) == 0 {
		return a.Without("-destroy").WithCommand("destroy")
	}
	return a
}

func (a *Args) add(items []string) {
	for i := 0; i < len(items); i++ {
		item := items[i]
		switch {
		case item == "--" && len(a.words) > 0:
			a.positional = append(a.positional, items[i:]...)
			return
		case item == "--": // before the command it separates nothing
		case len(item) > 1 && item[0] == '-':
			f := flag{items: []string{"-" + strings.TrimPrefix(item[1:], "-")}}
			showSwitch := a.Command() == "show" && (f.items[0] == "-config" || f.items[0] == "-state")
			if takesValue(f.items[0]) && i+1 < len(items) && !showSwitch {
				i++
				f.items = append(f.items, items[i])
			}
			if len(a.words) == 0 && f.name() == "-chdir" {
				a.global = append(a.global, f)
			} else {
				a.flags = append(a.flags, f)
			}
		case len(a.words) == 0, len(a.words) == 1 && a.Is(hasSubcommands) && len(a.positional) == 0:
			a.words = append(a.words, item)
		default:
			a.positional = append(a.positional, item)
		}
	}
}

func (a Args) clone() Args {
	return Args{slices.Clone(a.global), slices.Clone(a.words), slices.Clone(a.flags), slices.Clone(a.positional)}
}

// Command is the first word, such as "plan" or "state".
func (a Args) Command() string {
	if len(a.words) == 0 {
		return ""
	}
	return a.words[0]
}

// Subcommand is the second word of commands such as "state list".
func (a Args) Subcommand() string {
	if len(a.words) < 2 {
		return ""
	}
	return a.words[1]
}

// last finds the flag of that name that counts.
func (a Args) last(name string) (flag, bool) {
	for _, f := range slices.Backward(slices.Concat(a.global, a.flags)) {
		if f.name() == name {
			return f, true
		}
	}
	return flag{}, false
}

// Has reports whether a flag, named with its dash, is given and, if it is a switch, is on.
func (a Args) Has(name string) bool {
	f, given := a.last(name)
	return given && (takesValue(name) || f.isOn())
}

// TurnsOff reports whether a switch is given and is not on, as in -backend=false.
func (a Args) TurnsOff(name string) bool {
	f, given := a.last(name)
	return given && !f.isOn()
}

// Values lists the values given to a flag, in order.
func (a Args) Values(name string) []string {
	var values []string
	for _, f := range a.Flags(name) {
		values = append(values, f.Value)
	}
	return values
}

// Flag is a flag with a value.
type Flag struct{ Name, Value string }

// Flags lists the named flags that have a value, in the order in which they were given.
func (a Args) Flags(names ...string) []Flag {
	var found []Flag
	for _, f := range slices.Concat(a.global, a.flags) {
		if value, ok := f.value(); ok && slices.Contains(names, f.name()) {
			found = append(found, Flag{f.name(), value})
		}
	}
	return found
}

// TargetingFlags names the flags that limit a command to some addresses.
func TargetingFlags() []string {
	return []string{"-target", "-target-file", "-exclude", "-exclude-file"}
}

// ScopeFlags names the flags that decide what a plan sets out to do.
func ScopeFlags() []string {
	return append(TargetingFlags(), "-replace", "-destroy", "-refresh", "-refresh-only", "-invoke")
}

// VariableFlags names the flags that give variables their values.
func VariableFlags() []string { return []string{"-var", "-var-file"} }

// IsTargeted reports whether one of TargetingFlags is given.
func (a Args) IsTargeted() bool { return len(a.Flags(TargetingFlags()...)) > 0 }

// Positional lists what follows the flags, such as a plan file.
func (a Args) Positional() []string { return slices.Clone(a.positional) }

// Destroys reports whether the command destroys, or plans to.
func (a Args) Destroys() bool { return a.Command() == "destroy" || a.Has("-destroy") }

// SavedPlan is the plan file that an apply names, or "".
func (a Args) SavedPlan() string {
	if !a.Is(Applies) || len(a.positional) == 0 {
		return ""
	}
	return a.positional[len(a.positional)-1]
}

// With adds items after the present flags.
func (a Args) With(items ...string) Args {
	b := a.clone()
	b.add(items)
	return b
}

// WithTargets adds a -target flag for each address.
func (a Args) WithTargets(addresses []string) Args {
	b := a.clone()
	for _, address := range addresses {
		b.flags = append(b.flags, flag{items: []string{"-target=" + address}})
	}
	return b
}

// WithFirst adds items before the present flags, so that those win.
func (a Args) WithFirst(items ...string) Args {
	b := Args{global: slices.Clone(a.global), words: slices.Clone(a.words)}
	b.add(items)
	b.flags = append(b.flags, a.flags...)
	b.positional = append(b.positional, a.positional...)
	return b
}

// Without drops the named flags, with their values.
func (a Args) Without(names ...string) Args {
	b := a.clone()
	b.flags = slices.DeleteFunc(b.flags, func(f flag) bool { return slices.Contains(names, f.name()) })
	return b
}

// WithoutValues drops each use of a flag for whose value drop returns true.
func (a Args) WithoutValues(name string, drop func(value string) bool) Args {
	b := a.clone()
	b.flags = slices.DeleteFunc(b.flags, func(f flag) bool {
		value, given := f.value()
		return f.name() == name && given && drop(value)
	})
	return b
}

// Only keeps the named flags, and drops the other flags and the positional arguments.
func (a Args) Only(names ...string) Args {
	b := a.WithPositional()
	b.flags = slices.DeleteFunc(b.flags, func(f flag) bool { return !slices.Contains(names, f.name()) })
	return b
}

// WithCommand replaces the command and its subcommand.
func (a Args) WithCommand(words ...string) Args {
	b := a.clone()
	b.words = slices.Clone(words)
	return b
}

// AsPlan returns the plan that shows what an apply or a destroy would do.
func (a Args) AsPlan() Args {
	planning := a.WithCommand("plan").WithPositional().Without("-auto-approve", "-backup", "-state-out")
	if a.Destroys() && !planning.Has("-destroy") {
		return planning.With("-destroy")
	}
	return planning
}

// WithPositional replaces the positional arguments.
func (a Args) WithPositional(items ...string) Args {
	b := a.clone()
	b.positional = slices.Clone(items)
	return b
}

// List is the command line: command, subcommand, flags, positional arguments.
func (a Args) List() []string {
	return slices.Concat(spell(a.global), a.words, spell(a.flags), a.positional)
}

// FlagList is the part of List that holds the command's flags.
func (a Args) FlagList() []string { return spell(a.flags) }

func spell(flags []flag) (items []string) {
	for _, f := range flags {
		items = append(items, f.items...)
	}
	return items
}
