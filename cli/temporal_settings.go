package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/graph"
	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/stack/temporal"
	"furrow/internal/sys/files"
)

// describesMachine reports whether an option is a credential or a place of the machine that it is given on.
func describesMachine(o *option) bool {
	return slices.Contains([]string{
		"download-dir", "iam-assume-role-web-identity-token", "provider-cache-dir", "no-auto-provider-cache-dir", "provider-cache",
	}, o.name)
}

// staysHere reports whether an option is kept from workers.
func staysHere(o *option) bool {
	return o.inert != "" || o.group == machinesGroup || o.name == "working-dir" || o.name == "no-stack-validate" || describesMachine(o)
}

func (u use) portable() temporal.Flag {
	return temporal.Flag{Name: u.option.name, Spelling: u.spelling, Text: u.text}
}

// remoteSettings describes this invocation to workers.
func (inv *invocation) remoteSettings(local temporal.Checkout) (temporal.Settings, error) {
	s := temporal.Settings{Legacy: inv.legacy, Color: inv.console.Color(), Interactive: inv.console.Interactive(), Root: local.Root}
	var inside bool
	if s.Dir, inside = local.Relative(inv.dir); !inside {
		return s, fmt.Errorf("%s leads into the repository %s through a symbolic link: start from the real directory", inv.dir, local.Root)
	}
	if s.ProcessDir, inside = local.Relative(inv.processDir); !inside {
		s.ProcessDir = s.Dir
	}
	for _, word := range inv.argv {
		if token := inv.credentials.webIdentityToken; token != "" {
			word = strings.ReplaceAll(word, token, report.Redacted)
		}
		s.Argv = append(s.Argv, word)
	}
	s.Purpose = fmt.Sprint(s.Legacy, s.Dir, inv.global.compat, inv.global.activeExperiments())
	for _, u := range slices.DeleteFunc(inv.line.uses(), func(u use) bool { return staysHere(u.option) }) {
		s.Flags = append(s.Flags, u.portable())
		if u.option.group != globalGroup && u.option.group != manyGroup {
			s.Purpose += fmt.Sprintf(" %s=%q", u.option.name, u.text)
		}
	}
	return s, nil
}

// stacksElsewhere lists the stacks that hold a unit which the schedule runs or reads, and that generating below the start
// directory does not reach. The client has them from an earlier command.
func (inv *invocation) stacksElsewhere(local temporal.Checkout, schedule *stack.Schedule) (dirs []string) {
	units := schedule.Units()
	read := graph.Reach(units, 0, func(c *discover.Component) []*discover.Component { return c.Dependencies })
	for _, c := range slices.Concat(units, read) {
		path, inside := local.Relative(c.Dir)
		above, _, generated := strings.Cut("./"+path, "/"+config.StackDir+"/")
		if dir := filepath.Join(local.Root, above); inside && generated && !files.Within(inv.dir, dir) &&
			files.Exists(filepath.Join(dir, config.StackFile)) {
			dirs = append(dirs, above)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// adopt sets options as another invocation's flags and variables did. Of two values for one option the later counts.
func adopt(options []option, flags []temporal.Flag) error {
	for _, flag := range flags {
		i := slices.IndexFunc(options, func(o option) bool { return o.name == flag.Name })
		if i < 0 {
			return fmt.Errorf("the furrow of this machine, %s, has no flag --%s: use one release on the client and on all workers", ownVersion(), flag.Name)
		}
		set := func() error { return options[i].set(flag.Text) }
		if !strings.HasPrefix(flag.Spelling, "-") {
			set = func() error { return options[i].setFromEnv(use{&options[i], flag.Spelling, flag.Text}) }
		}
		if err := set(); err != nil {
			return fmt.Errorf("invalid value for %s: %w", flag.Spelling, err)
		}
	}
	return nil
}
