package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"furrow/internal/sys/console"
	"furrow/internal/tf/state"
)

const (
	readAttempts  = 3 // For content that arrives broken.
	readTimeout   = 5 * time.Minute
	maxStateBytes = 1 << 30
)

var errIncomplete = errors.New("the state is cut short or is not JSON")

// object is the place of one state.
type object interface {
	fmt.Stringer // Holds no secret.
	// read returns ErrNoState only if the backend said that there is none.
	read(ctx context.Context) ([]byte, error)
}

// open returns the place that the engine would use, or ErrUseEngine if there is any doubt.
func (c *Client) open(ctx context.Context, ref state.Location) (object, error) {
	defer c.awaitCredentials(ref)()
	switch ref = withAbsolutePaths(ref); ref.Backend {
	case "local", "":
		return openLocal(ref)
	case "s3":
		if err := checkDirectS3(ref); err != nil {
			return nil, err
		}
		return c.openS3(ctx, ref)
	case "gcs":
		if err := checkDirectGCS(ref); err != nil {
			return nil, err
		}
		return c.openGCS(ctx, ref)
	case "azurerm":
		if err := checkDirectAzure(ref); err != nil {
			return nil, err
		}
		return c.openAzure(ctx, ref)
	case "http":
		return c.openHTTP(ref)
	}
	return nil, useEngine("the " + ref.Backend + " backend")
}

func (c *Client) awaitCredentials(ref state.Location) (done func()) {
	return console.WaitingFor(c.log, "the credentials of the backend "+ref.Address())
}

// ReadState returns a whole state, which may be opaque. The error is ErrNoState if none has been written, and
// ErrUseEngine if the place is unknown, or if the backend or one of its settings needs the engine. Any other error is a
// failed read, which says nothing about whether there are outputs.
func (c *Client) ReadState(ctx context.Context, ref state.Location) (*state.File, error) {
	if ref.Kind() == state.Unknown {
		return nil, useEngine("finding this state")
	}
	place, err := c.open(ctx, ref)
	if err != nil {
		return nil, err
	}
	file, err := c.readWhole(ctx, place)
	if errors.Is(err, errEntra) && ctx.Err() == nil { // The engines have further ways to sign in.
		return nil, fmt.Errorf("%w: %w", useEngine("this sign-in"), err)
	}
	return file, err
}

// readWhole tries again when the content arrives broken, which the SDKs' own retries cannot see.
func (c *Client) readWhole(ctx context.Context, place object) (*state.File, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	defer console.WaitingFor(c.log, "the state at "+place.String())()
	for attempt := 1; ; attempt++ {
		text, err := place.read(ctx)
		if err == nil {
			if file, damage := state.Parse(text); damage == nil && file.Raw != nil {
				return file, nil
			}
			err = errIncomplete
		}
		if errors.Is(err, errIncomplete) && attempt < readAttempts {
			c.log.Debug(fmt.Sprintf("Reading %s again: %v", place, err))
			if err = sleep(ctx, c.pause*time.Duration(attempt)); err == nil {
				continue
			}
		}
		return nil, fmt.Errorf("reading the state at %s: %w", place, err)
	}
}

// readBody reads and closes the content of a state. To the engines an empty one is no state.
func readBody(body io.ReadCloser) ([]byte, error) {
	defer body.Close()
	state, err := io.ReadAll(io.LimitReader(body, maxStateBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errIncomplete, err)
	case len(state) > maxStateBytes:
		return nil, useEngine("a state of more than 1 GiB")
	case len(state) == 0:
		return nil, ErrNoState
	}
	return state, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
