package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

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

// oneOf is a list whose items must be among names.
func oneOf(into *[]string, names []string) value {
	var item string
	one := choice(&item, names...)
	return value{arg: "NAME", repeats: true, choices: names, set: func(text string) error {
		err := one.set(text)
		if err == nil && !slices.Contains(*into, item) {
			*into = append(*into, item)
		}
		return err
	}}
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

// replacing returns v, which also unsets another setting when it is given.
func replacing(other *string, v value) value {
	set := v.set
	v.set = func(text string) error {
		*other = ""
		return set(text)
	}
	return v
}
