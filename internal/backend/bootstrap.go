package backend

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
)

// ErrDeclined means that the user answered no, and nothing was done.
var ErrDeclined = errors.New("declined")

func errNeedsBootstrap() error {
	return fmt.Errorf("%w; check its name, or create it with `furrow backend bootstrap`", ErrNoBucket)
}

// Policy says what may be done to a backend.
type Policy struct {
	Require  bool // Fail instead of creating a bucket.
	NoUpdate bool // Leave an existing bucket as it is.
	Force    bool // Delete or move a state although its bucket keeps no versions.
	// Confirm is asked before a bucket is created or changed, and before a state is deleted or moved. Nil means yes.
	Confirm func(ctx context.Context, question string) (bool, error)
}

func (p Policy) ask(ctx context.Context, format string, args ...any) error {
	if p.Confirm == nil {
		return nil
	}
	yes, err := p.Confirm(ctx, fmt.Sprintf(format, args...))
	if err == nil && !yes {
		return ErrDeclined
	}
	return err
}

// Bootstrap creates the bucket and table that an s3 or gcs backend needs, or brings them up to date.
// Units that ask for the same bucket with the same settings share one check and one question.
// It does nothing for other backends, or if the user declines.
func (c *Client) Bootstrap(ctx context.Context, ref Ref, policy Policy) error {
	if !Manages(ref.Backend) {
		return nil
	}
	place, err := c.openManaged(ctx, ref)
	if err != nil {
		return err
	}
	if err := place.bootstrap(ctx, policy); !errors.Is(err, ErrDeclined) {
		return err
	}
	return nil
}

// preparation serializes the work on one bucket or table.
type preparation struct {
	mu      sync.Mutex
	outcome map[string]error // Nil or ErrDeclined, by the settings that were asked for.
}

// once does work unless it has been done for this resource and these settings. A failure is not
// remembered, as the next unit may have better credentials.
func (c *Client) once(resource, wanted string, work func() error) error {
	p, _ := c.prepared.Do(resource, func() (*preparation, error) { return &preparation{outcome: map[string]error{}}, nil })
	p.mu.Lock()
	defer p.mu.Unlock()
	err, done := p.outcome[wanted]
	if !done {
		if err = work(); err == nil || errors.Is(err, ErrDeclined) {
			p.outcome[wanted] = err
		}
	}
	return err
}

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

func (c *Client) ensure(ctx context.Context, plan bucketPlan, policy Policy) error {
	exists, err := plan.exists(ctx)
	switch {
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

// fingerprint is equal for two configurations that ask the same of a bucket.
func (s settings) fingerprint(backend string) string {
	asked := map[string]string{} // fmt sorts it.
	for key, value := range s {
		if bootstrapOnly(backend, key) {
			asked[key] = oneLine(value)
		}
	}
	return fmt.Sprint(asked)
}
