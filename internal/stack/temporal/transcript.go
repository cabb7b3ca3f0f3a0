package temporal

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"furrow/internal/sys/console"
)

// piece is a run of output on one stream.
type piece struct {
	Stderr bool   `json:"stderr,omitempty"`
	Text   []byte `json:"text"`
}

func replay(pieces []piece, out *console.Unit) {
	for _, p := range pieces {
		to := out.Stdout
		if p.Stderr {
			to = out.Stderr
		}
		_, _ = to.Write(p.Text) // a console's writes do not fail
	}
}

// transcript collects an attempt's output, and stores it in numbered chunks, since buckets cannot append.
// Writing to it never waits for the store.
type transcript struct {
	artifacts artifacts
	attempt   attempt
	chunks    atomic.Int64 // that have been stored

	mu      sync.Mutex
	pending []piece
}

type transcriptStream struct {
	*transcript
	stderr bool
}

func (t *transcript) streams() (stdout, stderr io.Writer) {
	return transcriptStream{t, false}, transcriptStream{t, true}
}

func (s transcriptStream) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) == 0 || s.pending[len(s.pending)-1].Stderr != s.stderr {
		s.pending = append(s.pending, piece{Stderr: s.stderr})
	}
	last := &s.pending[len(s.pending)-1]
	last.Text = append(last.Text, text...)
	return len(text), nil
}

// take returns the output that is in no chunk yet.
func (t *transcript) take() (pieces []piece) {
	t.mu.Lock()
	defer t.mu.Unlock()
	pieces, t.pending = t.pending, nil
	return pieces
}

// flush stores the next chunk. After a failure the output waits for the next call. Calls must not overlap.
func (t *transcript) flush(ctx context.Context) error {
	pieces := t.take()
	if len(pieces) == 0 {
		return nil
	}
	if err := save(ctx, t.artifacts, t.attempt.logKey(int(t.chunks.Load())), pieces); err != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.pending = slices.Concat(pieces, t.pending)
		return err
	}
	t.chunks.Add(1)
	return nil
}
