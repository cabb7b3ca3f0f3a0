package backend

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"furrow/internal/lang/value"
	"furrow/internal/tf/state"
)

// Bootstrap creates what an s3, gcs or azurerm backend needs, or brings them up to date.
// Units that ask for the same bucket with the same settings share one check and one question.
// It does nothing for other backends, or if the user declines.
func (c *Client) Bootstrap(ctx context.Context, ref state.Location, policy Policy) error {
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

// fingerprint is equal for two configurations that ask the same of a bucket.
func (s settings) fingerprint(backend string) string {
	asked, known := map[string]string{}, bootstrapSchema(backend) // fmt sorts a map.
	for key, val := range s {
		if known.has(key) {
			asked[key] = value.Packed(val)
		}
	}
	return fmt.Sprint(asked)
}
