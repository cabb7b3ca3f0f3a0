package proc

import (
	"maps"
	"slices"
	"strings"
)

// Env is a process environment. Units run side by side, so each has its own; treat one as read-only once it is shared.
type Env map[string]string

// ParseEnv reads NAME=value entries, as os.Environ returns them.
func ParseEnv(entries []string) Env {
	env := make(Env, len(entries))
	for _, entry := range entries {
		if entry == "" {
			continue
		}
		// Windows has names that start with "=", so the search starts after the first byte.
		if i := strings.IndexByte(entry[1:], '='); i >= 0 {
			env[entry[:i+1]] = entry[i+2:]
		}
	}
	return env
}

// List returns sorted NAME=value entries. It is never nil, which os/exec would take for "inherit".
func (e Env) List() []string {
	entries := make([]string, 0, len(e))
	for name, value := range e {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return entries
}

// With returns a copy in which the given variables are set.
func (e Env) With(vars map[string]string) Env {
	env := make(Env, len(e)+len(vars))
	maps.Copy(env, e)
	maps.Copy(env, vars)
	return env
}
