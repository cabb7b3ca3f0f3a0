package stack

import (
	"context"
	"fmt"
	"strings"

	"furrow/internal/stack/discover"
	"furrow/internal/sys/console"
)

// Announce logs the units that are left out.
func (s *Schedule) Announce(out *console.Console) {
	for _, c := range s.Graph.Order(func(c *discover.Component) bool { _, excluded := s.excluded[c]; return excluded }) {
		message := c.Name + " is left out, because " + s.excluded[c].why
		if s.excluded[c].reason == "" {
			out.Log.Warn(message)
		} else {
			out.Log.Info(message)
		}
	}
}

// Confirm lists the units in their order and asks whether to run them.
func (s *Schedule) Confirm(ctx context.Context, out *console.Console) (bool, error) {
	var list strings.Builder
	units := s.Units()
	for _, c := range units {
		list.WriteString("\n  - " + c.Name)
		if c.Removed {
			list.WriteString(" (removed, so it is destroyed)")
		}
	}
	listing := "The units, in an order in which they can run:" + list.String()
	if out.Interactive() { // whatever the log level, since the answer depends on it
		fmt.Fprintln(out.Stderr, listing)
	} else {
		out.Log.Info(listing)
	}
	where := fmt.Sprintf("these %d units", len(units))
	if len(units) == 1 {
		where = "this unit"
	}
	if s.Destroys {
		return out.Confirm(ctx, "Destroy all that is in "+where+"? That cannot be undone.")
	}
	return out.Confirm(ctx, "Run "+strings.TrimSpace(s.Args.Command()+" "+s.Args.Subcommand())+" in "+where+"?")
}
