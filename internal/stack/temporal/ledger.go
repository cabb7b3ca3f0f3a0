package temporal

import (
	"context"
	"fmt"
	"maps"
	"path"

	"furrow/internal/unit/rules"
)

// ledger is the rules.Ledger of one unit on a worker. It keeps the findings among the run's artifacts, where the workers
// of the other units see them. Every store shows a write to all later reads.
type ledger struct {
	artifacts artifacts
	unit      int
}

const findingsExtension = ".findings"

// Record implements rules.Ledger.
func (l ledger) Record(ctx context.Context, unit string, findings []rules.Finding) (rules.Findings, error) {
	if err := save(ctx, l.artifacts, fmt.Sprint(l.unit, findingsExtension), rules.Findings{unit: findings}); err != nil {
		return nil, err
	}
	names, err := l.artifacts.store.List(ctx, l.artifacts.run)
	if err != nil {
		return nil, err
	}
	all := rules.Findings{}
	for _, name := range names {
		if path.Ext(name) != findingsExtension {
			continue
		}
		recorded, err := load[rules.Findings](ctx, l.artifacts, name)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, recorded)
	}
	return all, nil
}
