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
	// lingerLimit is how long a stream may stay open after its program ended. A background process that the program left
	// behind, such as a tunnel, would hold it open for ever.
	lingerLimit = time.Second
	// pipeCapacity is the most that a program can have left in a pipe when it ended.
	pipeCapacity = 1 << 20
)

// stream carries one output of a child to a writer. It keeps reading when the writer fails, because a child that cannot
// write dies in the middle of its work.
type stream struct {
	child, parent *os.File // parent is nil when the child writes to the destination itself
	done          chan struct{}
	abandoned     bool // a background process still writes to it

	mu    sync.Mutex
	dst   io.Writer
	err   error
	tail  []byte
	total int // the bytes that have been read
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
	s.total += len(p)
	if len(s.tail) > 2*tailSize {
		s.tail = append(s.tail[:0], s.tail[len(s.tail)-tailSize:]...)
	}
	s.tail = append(s.tail, p...)
	if s.dst != nil && s.err == nil && len(p) > 0 {
		_, s.err = s.dst.Write(p)
	}
}

// finish returns once all that the child wrote has been passed on. A reader that went away is no error.
func (s *stream) finish(ended time.Time) error {
	if s.parent == nil {
		return nil
	}
	s.linger(ended)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dst = nil
	if s.err == nil || errors.Is(s.err, syscall.EPIPE) {
		return nil
	}
	return fmt.Errorf("passing on output: %w", s.err)
}

// linger waits for the stream to end. If a background process keeps it open, it waits only until the program's own
// output must have been read, and arranges that the process can go on writing.
func (s *stream) linger(ended time.Time) {
	own := s.progress() + pipeCapacity
	for pause := time.Until(ended.Add(lingerLimit)); ; pause = lingerLimit / 20 {
		select {
		case <-s.done:
			return
		case <-time.After(max(pause, lingerLimit/20)):
		}
		if s.progress() >= own || !hasUnread(s.parent) {
			s.abandoned = true
			drain(s.parent)
			return
		}
	}
}

func (s *stream) progress() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
}

func (s *stream) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.tail)
}

func (s *stream) close() {
	switch {
	case s.abandoned:
		go func() {
			<-s.done
			_ = s.parent.Close()
		}()
	case s.parent != nil:
		_ = s.child.Close()
		_ = s.parent.Close()
	}
}
