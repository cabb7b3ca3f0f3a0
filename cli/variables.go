package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/sys/proc"
)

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
