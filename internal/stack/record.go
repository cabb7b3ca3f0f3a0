package stack

import (
	"errors"
	"slices"

	"furrow/internal/graph"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/tf/engine"
)

// Record is as much of a schedule as its Results need, for a machine without the repository. It survives a round trip
// through JSON, and Args may hold secrets.
type Record struct {
	Args     []string `json:"args"`
	Policy   Policy   `json:"policy"`
	Destroys bool     `json:"destroys,omitempty"`
	Nodes    []Node   `json:"nodes"` // in the order of Schedule.Graph.Nodes

	Removals map[string]*report.Removal `json:"removals,omitempty"`
}

// Node is a unit of a Record. It names other units by their positions.
type Node struct {
	Name         string        `json:"name"`
	Ref          string        `json:"ref,omitempty"`
	Selected     bool          `json:"selected,omitempty"`
	Excluded     bool          `json:"excluded,omitempty"`
	Reason       report.Reason `json:"reason,omitempty"`
	Detailed     bool          `json:"detailed,omitempty"` // its engine gets -detailed-exitcode
	After        []int         `json:"after,omitempty"`    // the units that must end before it
	Dependencies []int         `json:"dependencies,omitempty"`
}

// Record describes the schedule.
func (s *Schedule) Record() Record {
	r := Record{Args: s.Args.List(), Policy: s.Policy, Destroys: s.Destroys, Removals: s.removals}
	nodes, position := s.Graph.Nodes(), map[*discover.Component]int{}
	for i, c := range nodes {
		position[c] = i
	}
	positions := func(units []*discover.Component) (found []int) {
		for _, c := range units {
			if i, ok := position[c]; ok {
				found = append(found, i)
			}
		}
		return found
	}
	for _, c := range nodes {
		e, excluded := s.excluded[c]
		r.Nodes = append(r.Nodes, Node{
			Name: c.Name, Ref: c.Ref, Selected: c.Selected, Excluded: excluded, Reason: e.reason, Detailed: s.detailed[c],
			After: positions(s.Graph.Dependencies(c)), Dependencies: positions(c.Dependencies),
		})
	}
	return r
}

// Schedule is the one that was recorded, except that its units have no configuration, and so no Task.
func (r Record) Schedule() (_ *Schedule, err error) {
	s := &Schedule{
		Request: Request{Args: engine.ParseArgs(r.Args), Policy: r.Policy}, Destroys: r.Destroys, removals: r.Removals,
		excluded: map[*discover.Component]exclusion{}, detailed: map[*discover.Component]bool{},
	}
	units := make([]*discover.Component, len(r.Nodes))
	for i, n := range r.Nodes {
		if slices.ContainsFunc(slices.Concat(n.After, n.Dependencies), func(j int) bool { return j < 0 || j >= len(units) }) {
			return nil, errors.New(n.Name + " depends on a unit that is not listed")
		}
		units[i] = &discover.Component{Kind: discover.Unit, Name: n.Name, Ref: n.Ref, Selected: n.Selected}
	}
	at := func(positions []int) (found []*discover.Component) {
		for _, i := range positions {
			found = append(found, units[i])
		}
		return found
	}
	after := map[*discover.Component][]*discover.Component{}
	for i, n := range r.Nodes {
		units[i].Dependencies, after[units[i]] = at(n.Dependencies), at(n.After)
		s.detailed[units[i]] = n.Detailed || s.Args.Has("-detailed-exitcode")
		if n.Excluded {
			s.excluded[units[i]] = exclusion{reason: n.Reason}
		}
	}
	s.Graph, err = graph.New(units,
		func(c *discover.Component) []*discover.Component { return after[c] },
		func(c *discover.Component) string { return c.Name })
	return s, err
}
