package discover

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
)

// checkState refuses a run in a temporary worktree unless the state of each unit, and of each dependency whose outputs
// it reads, is the same there as in the user's checkout. Otherwise the run would see no state, create everything again,
// and write new state where nobody looks.
func (s *search) checkState(ctx context.Context, components []*Component) error {
	var needed []*Component
	for _, c := range components {
		if c.Selected && c.tree != s.checkout && (!c.Removed || s.AllowDestroy) {
			needed = append(append(needed, c), c.Dependencies...)
		}
	}
	needed = distinct(keep(needed, func(c *Component) bool { return isUnit(c) && c.tree != s.checkout }))
	faults := make([]string, len(needed))
	Each(ctx, needed, func(i int, c *Component) {
		if fault := stateFault(ctx, c); fault != "" {
			faults[i] = fmt.Sprintf("\n  %s (at %s): %s", c.Name, c.tree.ref, fault)
		}
	})
	if list := strings.Join(faults, ""); list != "" {
		return fmt.Errorf("a git filter would use these units from a temporary worktree, where their state is out of reach:%s\n"+
			"Check out the end of the range, with nothing uncommitted, and its units run where they are. "+
			"To destroy a removed unit with local state, check out a commit that has it", list)
	}
	return nil
}

// stateFault says why a unit's state may be tied to its directory. It returns "" if the state is elsewhere.
func stateFault(ctx context.Context, c *Component) string {
	state, err := c.Unit.RemoteState(ctx)
	switch {
	case err != nil:
		return err.Error()
	case state == nil && declaresRemoteBackend(ctx, c.Unit):
		return ""
	case state == nil:
		return "it has no remote_state, and declares no other backend"
	}
	for _, key := range slices.Sorted(maps.Keys(state.Config)) {
		if strings.Contains(filepath.FromSlash(stringOf(state.Config[key])), filepath.Base(filepath.Dir(c.tree.root))) {
			return fmt.Sprintf("the %s of its remote_state depends on the checkout's path", key)
		}
	}
	if state.Backend == "local" && !filepath.IsAbs(stringOf(state.Config["path"])) {
		return "its state is local"
	}
	return ""
}

// stringOf is empty for a setting that is absent or no string.
func stringOf(v cty.Value) string {
	if v == cty.NilVal || v.IsNull() || v.Type() != cty.String {
		return ""
	}
	return v.AsString()
}

var backendBlock = regexp.MustCompile(`(?m)^[^#/\n]*\b(?:backend\s+\\?"(\w+)\\?"|(cloud))\s*\{`)

// declaresRemoteBackend looks for a backend block in the text of a unit's own files, where it may be inside a generate
// block, and in its local module. If that misleads, the worktree is still kept once it holds state.
func declaresRemoteBackend(ctx context.Context, unit *config.Unit) bool {
	includes, _ := unit.Includes(ctx) // RemoteState has succeeded, so this does
	files := append(slices.Collect(maps.Values(includes)), unit.Path)
	module, _ := localModule(ctx, unit)
	for _, dir := range []string{unit.Dir, module} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if isModuleFile(entry) {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	remote := false
	for _, file := range files {
		content, _ := os.ReadFile(file)
		for _, block := range backendBlock.FindAllSubmatch(content, -1) {
			if string(block[1]) == "local" {
				return false
			}
			remote = true
		}
	}
	return remote
}
