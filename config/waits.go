package config

import (
	"slices"
	"sync"
)

// A waitGraph holds the units whose outputs cannot be read until those of others are. It
// catches the cycles that checkAcyclic cannot see, those through read_terragrunt_config,
// even when several goroutines enter one at different units.
type waitGraph struct {
	mu      sync.Mutex
	targets map[*Unit][]*Unit
}

// begin records that waiter needs the outputs of target, unless that closes a cycle.
func (g *waitGraph) begin(waiter, target *Unit) (done func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if back := g.path(target, waiter, map[*Unit]bool{}); back != nil {
		back = append(back, waiter)
		slices.Reverse(back)
		return nil, dependencyCycle(back)
	}
	if g.targets == nil {
		g.targets = map[*Unit][]*Unit{}
	}
	g.targets[waiter] = append(g.targets[waiter], target)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		i := slices.Index(g.targets[waiter], target)
		g.targets[waiter] = slices.Delete(g.targets[waiter], i, i+1)
	}, nil
}

// path lists the units through which from waits for to, last first, or is nil.
func (g *waitGraph) path(from, to *Unit, seen map[*Unit]bool) []*Unit {
	if from == to {
		return []*Unit{to}
	}
	if seen[from] {
		return nil
	}
	seen[from] = true
	for _, next := range g.targets[from] {
		if rest := g.path(next, to, seen); rest != nil {
			return append(rest, from)
		}
	}
	return nil
}
