package backend

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"furrow/internal/sys/console"
)

// bucketPlan says how to bring a bucket about.
type bucketPlan struct {
	name     string // As messages call it.
	exists   func(context.Context) (bool, error)
	create   func(context.Context) error
	features []feature
}

// feature is one setting that a bucket should have. Applying one twice does no harm, so an
// interrupted bootstrap is completed by the next.
type feature struct {
	name, skipKey string
	present       func(context.Context) (bool, error) // Nil if only a new bucket gets it.
	apply         func(context.Context) error
}

func (f feature) failed(err error) error {
	return fmt.Errorf("%s (see %s): %w", f.name, f.skipKey, err)
}

// wanted returns the features whose skip key is not set.
func (s settings) wanted(features ...feature) []feature {
	var kept []feature
	for _, f := range features {
		if !s.flag(f.skipKey) {
			kept = append(kept, f)
		}
	}
	return kept
}

// ensure creates the bucket, or gives an existing one the features that it lacks, as far as the policy allows.
func (c *Client) ensure(ctx context.Context, plan bucketPlan, policy Policy) error {
	done := console.WaitingFor(c.log, "the "+plan.name)
	exists, err := plan.exists(ctx)
	switch done(); {
	case err != nil:
	case !exists:
		err = c.createBucket(ctx, plan, policy)
	case !policy.NoUpdate:
		err = c.updateBucket(ctx, plan, policy)
	}
	if err != nil {
		return fmt.Errorf("bootstrapping the %s: %w", plan.name, err)
	}
	return nil
}

func (c *Client) createBucket(ctx context.Context, plan bucketPlan, policy Policy) error {
	if policy.Require {
		return fmt.Errorf("%w, and --backend-require-bootstrap forbids creating it here", ErrNoBucket)
	}
	if err := policy.ask(ctx, "The %s does not exist. Create it?", plan.name); err != nil {
		return err
	}
	c.log.Info("Creating the " + plan.name)
	if err := plan.create(ctx); err != nil {
		return err
	}
	return applyAll(ctx, plan.features)
}

func (c *Client) updateBucket(ctx context.Context, plan bucketPlan, policy Policy) error {
	var (
		missing []feature
		names   []string
	)
	for _, f := range plan.features {
		if f.present == nil {
			continue
		}
		if present, err := f.present(ctx); err != nil {
			return f.failed(err)
		} else if !present {
			missing, names = append(missing, f), append(names, f.name)
		}
	}
	if missing == nil {
		return nil
	}
	lacks := strings.Join(names, ", ")
	if err := policy.ask(ctx, "The %s lacks: %s. Update it?", plan.name, lacks); errors.Is(err, ErrDeclined) {
		return nil // The bucket still serves.
	} else if err != nil {
		return err
	}
	c.log.Info(fmt.Sprintf("Updating the %s: %s", plan.name, lacks))
	return applyAll(ctx, missing)
}

func applyAll(ctx context.Context, features []feature) error {
	for _, f := range features {
		if err := f.apply(ctx); err != nil {
			return f.failed(err)
		}
	}
	return nil
}
