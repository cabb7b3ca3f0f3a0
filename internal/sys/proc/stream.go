package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// tailSize is how much of a stream is kept for error messages and retry patterns.
	tailSize = 128 << 10
	// silenceLimit is how long a stream may stay open and silent after its program ended. A background process that the
	// program left behind would hold it open for ever.
	silenceLimit = time.Second
)

// stream carries one output of a child to a writer. It keeps reading when the writer fails, because a child that cannot
// write dies in the middle of its work.
type stream struct {
	child, parent *os.File // parent is nil when the child writes to the destination itself
	done          chan struct{}

	mu    sync.Mutex
	dst   io.Writer
	err   error
	tail  []byte
	reads int
}

func newStream(dst io.Writer, direct bool) (*stream, error) {
	if file, ok := dst.(*os.File); ok && direct {
		return &stream{child: file}, nil
	}
	parent, child, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return &stream{child: child, parent: parent, dst: dst, done: make(chan struct{})}, nil
}

func (s *stream) start() {
	if s.parent == nil {
		return
	}
	_ = s.child.Close()
	go func() {
		defer close(s.done)
		buf := make([]byte, 32<<10)
		for {
			n, err := s.parent.Read(buf)
			s.pass(buf[:n])
			if err != nil {
				return
			}
		}
	}()
}

func (s *stream) pass(p []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads++
	if len(s.tail) > 2*tailSize {
		s.tail = append(s.tail[:0], s.tail[len(s.tail)-tailSize:]...)
	}
	s.tail = append(s.tail, p...)
	if s.dst != nil && s.err == nil && len(p) > 0 {
		_, s.err = s.dst.Write(p)
	}
}

// finish returns once all that the child wrote has been passed on. A reader that went away is no error.
func (s *stream) finish() error {
	if s.parent == nil {
		return nil
	}
	for seen, waiting := s.progress(), true; waiting; {
		select {
		case <-s.done:
			waiting = false
		case <-time.After(silenceLimit):
			now := s.progress()
			seen, waiting = now, now != seen || hasUnread(s.parent)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dst = nil
	if s.err == nil || errors.Is(s.err, syscall.EPIPE) {
		return nil
	}
	return fmt.Errorf("passing on output: %w", s.err)
}

func (s *stream) progress() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads
}

func (s *stream) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.tail)
}

func (s *stream) close() {
	if s.parent != nil {
		_ = s.child.Close()
		_ = s.parent.Close()
	}
}
