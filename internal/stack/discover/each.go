package discover

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Each calls visit for every component, several at a time, and stops early if ctx ends.
func Each(ctx context.Context, components []*Component, visit func(i int, c *Component)) {
	// Evaluation may wait for run_cmd or a cloud, so there are more workers than cores.
	workers := min(len(components), 2*runtime.GOMAXPROCS(0))
	var next atomic.Int64
	var done sync.WaitGroup
	for range workers {
		done.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(components) && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				visit(i, components[i])
			}
		})
	}
	done.Wait()
}

// keepEvaluated returns the components that pass a test which evaluates them. Those of which it cannot tell are warned of.
func (s *search) keepEvaluated(ctx context.Context, components []*Component, test func(*Component) (bool, error)) []*Component {
	kept := make([]*Component, len(components))
	Each(ctx, components, func(i int, c *Component) {
		if passes, err := test(c); passes {
			kept[i] = c
		} else if err != nil {
			s.warn(ctx, c, err)
		}
	})
	return keep(kept, func(c *Component) bool { return c != nil })
}
