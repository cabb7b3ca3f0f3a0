package discover

import (
	"fmt"
	"path/filepath"
	"slices"

	"furrow/config"
	"furrow/internal/sys/files"
)

// encloses reports whether a walk may return what is in dir.
func (w Walk) encloses(dir string) bool {
	return w.Boundary == "" || files.Within(w.Boundary, dir) || files.Within(files.Resolve(w.Boundary), dir)
}

// within keeps the components that a walk may return.
func (w Walk) within(components []*Component) []*Component {
	if w.Boundary == "" {
		return components
	}
	return keep(components, func(c *Component) bool { return w.encloses(c.home) })
}

// placeBoundaries makes each boundary absolute, and gives the walks that have none the one of --discovery-boundary.
func (s Filters) placeBoundaries(start, common string) error {
	if common != "" && !files.IsDir(common) {
		return fmt.Errorf("--discovery-boundary is %s, which is not a directory", common)
	}
	for _, query := range s {
		for i := range query {
			for _, walk := range []*Walk{&query[i].Dependents, &query[i].Dependencies} {
				if walk.Boundary == "" {
					if walk.On {
						walk.Boundary = common
					}
					continue
				}
				if walk.Boundary = boundaryDir(start, walk.Boundary, query[i].Kind == ByGit); !files.IsDir(walk.Boundary) {
					return fmt.Errorf("the boundary of a filter is %s, which is not a directory", walk.Boundary)
				}
			}
		}
	}
	return nil
}

// boundaryDir reads a relative boundary from the start directory. Beside a git range it starts at the repository's root,
// as that range's paths do.
func boundaryDir(start, written string, ofRange bool) string {
	for dir := start; ofRange && filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if files.Exists(filepath.Join(dir, ".git")) {
			return files.From(dir, written)
		}
	}
	return files.From(start, written)
}

// Encloses reports whether the stack in dir is to be generated, as far as boundaries go. common is --discovery-boundary.
// It is not if it lies outside the boundary of every query's dependents.
func (s Filters) Encloses(common, dir string) bool {
	var walks []Walk
	for _, query := range s {
		if i := slices.IndexFunc(query, func(t Term) bool { return !t.Negated && t.Dependents.Boundary != "" }); i >= 0 {
			walks = append(walks, query[i].Dependents)
		} else if !query.IsExclusion() {
			walks = append(walks, Walk{Boundary: common})
		}
	}
	if len(walks) == 0 {
		walks = []Walk{{Boundary: common}}
	}
	// A stack above a boundary generates units within it.
	return slices.ContainsFunc(walks, func(w Walk) bool {
		return w.encloses(dir) || files.Within(filepath.Join(dir, config.StackDir), w.Boundary)
	})
}
