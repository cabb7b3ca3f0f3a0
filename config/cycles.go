package config

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"furrow/internal/sys/files"
)

// checkAcyclic follows dependency blocks from u, visiting each unit once in an invocation.
// It passes over a unit that cannot be evaluated, which fails when its outputs are read. Render
// forgives a failed read, so there it reports such a unit itself, as Terragrunt does.
func (u *Unit) checkAcyclic(ctx context.Context, path []*Unit) error {
	if u.acyclic.Load() {
		return nil
	}
	if i := slices.Index(path, u); i >= 0 {
		return dependencyCycle(append(slices.Clone(path[i:]), u))
	}
	strict := len(path) > 0 && isRender(u.loader.invocation.Command)
	dependencies, err := ask(ctx, u, question{}, func(p *pass) (units []*Unit, _ error) {
		targets, _, err := p.targets()
		for _, found := range targets {
			if units = append(units, p.unitsOf(found)...); strict {
				err = also(err, found.missing)
			}
		}
		if strict {
			err = also(err, p.allLocals(p.root))
		}
		return units, err
	})
	if strict && err != nil && !errors.Is(err, ErrNeedsOutputs) {
		return err
	}
	path = append(path, u)
	for _, next := range dependencies {
		if err := next.checkAcyclic(ctx, path); err != nil {
			return err
		}
	}
	u.acyclic.Store(true)
	return nil
}

func dependencyCycle(units []*Unit) error {
	names := make([]string, len(units))
	for i, unit := range units {
		names[i] = files.Relative(filepath.Dir(units[0].Dir), unit.Dir)
	}
	return fmt.Errorf("%s: dependency cycle: %s; remove one of these dependency blocks", units[0].Path, strings.Join(names, " -> "))
}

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
