// Package backend knows where the engines keep state: it writes a backend's configuration, reads
// state without starting an engine, and creates the buckets and tables that hold it.
package backend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/awsenv"
	"furrow/internal/httpenv"
	"furrow/internal/isolate"
	"furrow/internal/memo"
	"furrow/internal/proc"
)

var (
	// ErrNoState means that the backend answered, and holds no state for the unit yet.
	ErrNoState = errors.New("no state yet")
	// ErrUseEngine means that only the engine can do this exactly: ask it instead.
	ErrUseEngine = errors.New("only the engine supports")
	// ErrNoBucket means that the bucket or container is missing. That is a failed read and not
	// ErrNoState: the name may be misspelt, or the credentials may be another account's.
	ErrNoBucket = errors.New("the bucket does not exist")

	errIncomplete = errors.New("the state is cut short or is not JSON")
)

const (
	defaultWorkspace = "default"
	readAttempts     = 3 // For content that arrives broken.
	requestAttempts  = 6 // For throttling, server errors and lost connections.
	readTimeout      = 5 * time.Minute
	maxStateBytes    = 1 << 30
)

func useEngine(what string) error { return fmt.Errorf("%w %s", ErrUseEngine, what) }

// Ref names one state and the credentials to reach it with.
type Ref struct {
	Backend   string
	Config    map[string]cty.Value // Known and unmarked. A null counts as unset.
	Workspace string               // Empty means "default".
	Dir       string               // The engine's working directory, the base of relative paths.
	Env       proc.Env             // The only source of credentials.
}

func (r Ref) workspace() string {
	if r.Workspace == "" {
		return defaultWorkspace
	}
	return r.Workspace
}

// Client reaches backends on behalf of every unit of one run. It is safe for concurrent use.
type Client struct {
	log   *slog.Logger
	pause time.Duration // The first wait between attempts.

	transports  httpenv.Pool
	aws         awsenv.Sessions
	google      memo.Map[isolate.Key, *googleTokens]
	azureClouds memo.Map[string, string] // The storage domain, by metadata host.
	prepared    memo.Map[string, *preparation]
}

// NewClient returns a Client. It opens no connection until it is used.
func NewClient(log *slog.Logger) *Client {
	return &Client{log: log, pause: 250 * time.Millisecond}
}

// longestPause bounds the SDKs' exponential backoff.
func (c *Client) longestPause() time.Duration { return 16 * c.pause }

// object is the place of one state.
type object interface {
	fmt.Stringer // Holds no secret.
	// read returns ErrNoState only if the backend said that there is none.
	read(ctx context.Context) ([]byte, error)
}

// open returns the place that the engine would use, or ErrUseEngine if there is any doubt.
func (c *Client) open(ctx context.Context, ref Ref) (object, error) {
	switch ref.Backend {
	case "local", "":
		return openLocal(ref)
	case "s3":
		if err := exactS3(ref); err != nil {
			return nil, err
		}
		return c.openS3(ctx, ref)
	case "gcs":
		if err := exactGCS(ref); err != nil {
			return nil, err
		}
		return c.openGCS(ctx, ref)
	case "azurerm":
		return c.openAzure(ctx, ref)
	case "http":
		return c.openHTTP(ref)
	}
	return nil, useEngine("the " + ref.Backend + " backend")
}

// ReadState returns a whole, unencrypted state of format 4. The error is ErrNoState if none has been
// written, and ErrUseEngine if the backend, one of its settings or the state's format needs the engine.
// Any other error is a failed read, which says nothing about whether there are outputs.
func (c *Client) ReadState(ctx context.Context, ref Ref) ([]byte, error) {
	place, err := c.open(ctx, ref)
	if err != nil {
		return nil, err
	}
	state, head, err := c.readWhole(ctx, place)
	switch {
	case err != nil:
		return nil, err
	case head.EncryptionVersion != "":
		return nil, useEngine("encrypted state")
	case head.Version != 4:
		return nil, useEngine("this state's format")
	}
	return state, nil
}

type stateHead struct {
	Version           int    `json:"version"`
	EncryptionVersion string `json:"encryption_version"`
}

// readWhole tries again when the content arrives broken, which the SDKs' own retries cannot see.
func (c *Client) readWhole(ctx context.Context, place object) ([]byte, stateHead, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		var head stateHead
		state, err := place.read(ctx)
		if err == nil && json.Unmarshal(state, &head) != nil {
			err = errIncomplete
		}
		if err == nil {
			return state, head, nil
		}
		if errors.Is(err, errIncomplete) && attempt < readAttempts {
			c.log.Debug(fmt.Sprintf("Reading %s again: %v", place, err))
			if err = sleep(ctx, c.pause*time.Duration(attempt)); err == nil {
				continue
			}
		}
		return nil, head, fmt.Errorf("reading the state at %s: %w", place, err)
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
