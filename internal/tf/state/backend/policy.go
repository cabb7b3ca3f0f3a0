package backend

import (
	"context"
	"errors"
	"fmt"
)

// ErrDeclined means that the user answered no, and nothing was done.
var ErrDeclined = errors.New("declined")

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
