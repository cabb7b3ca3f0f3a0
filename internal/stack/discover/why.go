package discover

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// A Reason says how one filter came to select a component. Paths are spelled as the names of components are.
type Reason struct {
	Filter string `json:"filter"`
	// Changed is one of the files in a git range that bear on the component.
	Changed string `json:"changed,omitempty"`
	Removed bool   `json:"removed,omitempty"`
	// Reads is a file that reading= matched.
	Reads string `json:"reads,omitempty"`
	// DependsOn and NeededBy name the neighbour through which "..." reached the component.
	DependsOn string `json:"depends_on,omitempty"`
	NeededBy  string `json:"needed_by,omitempty"`
}

func (r Reason) String() string {
	switch {
	case r.DependsOn != "":
		return r.Filter + ": it depends on " + r.DependsOn
	case r.NeededBy != "":
		return r.Filter + ": " + r.NeededBy + " depends on it"
	case r.Removed:
		return r.Filter + ": it was removed"
	case r.Changed != "":
		return r.Filter + ": " + r.Changed + " changed"
	case r.Reads != "":
		return r.Filter + ": it reads " + r.Reads
	}
	return r.Filter
}

// Why has a reason for each filter that selected a component, under Query.Explain. There is none if no filter was needed.
func (s *Selection) Why(c *Component) []Reason { return s.search.reasons[c.home] }

// explains is false in the searches that only try out an assumption.
func (s *search) explains() bool { return s.Explain && s.assume == notMatching }

// noteReasons ends the evaluation of a query.
func (s *search) noteReasons(query Filter, found []*Component) {
	if !s.explains() {
		return
	}
	for _, c := range found {
		reason := s.trail[c.home]
		reason.Filter = query.String()
		s.reasons[c.home] = append(s.reasons[c.home], reason)
	}
	clear(s.trail)
}

// noteMatch says what made each of some components a target of a term, unless an earlier term has told more.
func (s *search) noteMatch(term Term, targets []*Component, detail func(*Component) Reason) {
	for _, c := range targets {
		if s.explains() && !term.Negated && s.trail[c.home] == (Reason{}) {
			s.trail[c.home] = detail(c)
		}
	}
}

// noteWalk says through which neighbour a term reached each component, on a shortest way from its targets.
func (s *search) noteWalk(term Term, targets, reached []*Component) {
	if !s.explains() || term.Negated {
		return
	}
	needs := func(user, used *Component) bool {
		return slices.Contains(used.formerUsers, user.home) || slices.ContainsFunc(user.Dependencies, func(d *Component) bool { return d.home == used.home })
	}
	for _, upward := range []bool{true, false} {
		rest, wave := subtract(reached, targets), targets
		for len(wave) > 0 && (upward && term.Dependents.On || !upward && term.Dependencies.On) {
			wave = keep(rest, func(c *Component) bool {
				i := slices.IndexFunc(wave, func(near *Component) bool { return upward && needs(c, near) || !upward && needs(near, c) })
				if i >= 0 && upward {
					s.trail[c.home] = Reason{DependsOn: s.pathName(wave[i].home)}
				} else if i >= 0 {
					s.trail[c.home] = Reason{NeededBy: s.pathName(wave[i].home)}
				}
				return i >= 0
			})
			rest = subtract(rest, wave)
		}
	}
}

// changedFile picks a changed file that is a path, or lies in it. One that lies right in a folder comes first.
func (c *comparison) changedFile(name string) string {
	within := slices.DeleteFunc(slices.Sorted(maps.Keys(c.files)), func(file string) bool {
		return file != name && name != "." && !strings.HasPrefix(file, name+"/")
	})
	if len(within) == 0 {
		return ""
	}
	return within[max(0, slices.IndexFunc(within, func(file string) bool { return path.Dir(file) == name }))]
}
