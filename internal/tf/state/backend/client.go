// Package backend knows where the engines keep state: it writes a backend's configuration, reads
// state without starting an engine, and creates the buckets and tables that hold it.
package backend

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"furrow/internal/sys/cloud"
	"furrow/internal/sys/memo"
	"furrow/internal/sys/proc"
)

var (
	// ErrNoState means that the backend answered, and holds no state for the unit yet.
	ErrNoState = errors.New("no state yet")
	// ErrUseEngine means that only the engine can do this exactly: ask it instead.
	ErrUseEngine = errors.New("only the engine supports")
	// ErrNoBucket means that the bucket or container is missing. That is a failed read and not
	// ErrNoState: the name may be misspelt, or the credentials may be another account's.
	ErrNoBucket = errors.New("the bucket does not exist")
)

// requestAttempts is how often a request is sent that meets throttling, a server error or a lost connection.
const requestAttempts = 6

func useEngine(what string) error { return fmt.Errorf("%w %s", ErrUseEngine, what) }

func errNeedsBootstrap() error {
	return fmt.Errorf("%w; check its name, or create it with `furrow backend bootstrap`", ErrNoBucket)
}

// Client reaches backends on behalf of every unit of one run. It is safe for concurrent use.
type Client struct {
	log   *slog.Logger
	pause time.Duration // The first wait between attempts.

	transports  cloud.Transports
	aws         cloud.AWSSessions
	google      memo.Map[proc.CallKey, *googleTokens]
	entra       memo.Map[proc.CallKey, *entraTokens]
	azureClouds memo.Map[string, azureCloud] // By metadata host.
	prepared    memo.Map[string, *preparation]
}

// NewClient returns a Client. It opens no connection until it is used.
func NewClient(log *slog.Logger) *Client {
	return &Client{log: log, pause: 250 * time.Millisecond}
}

// longestPause bounds the SDKs' exponential backoff.
func (c *Client) longestPause() time.Duration { return 16 * c.pause }
