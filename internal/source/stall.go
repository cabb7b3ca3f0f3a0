package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"time"
)

// stallLimit is how long a download may go without getting a byte.
const stallLimit = 30 * time.Second

// A watchdog ends a context when it is not fed for some time.
type watchdog struct {
	ctx    context.Context
	limit  time.Duration
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

type stallError struct{ limit time.Duration }

func (e stallError) Error() string {
	return fmt.Sprintf("the server sent nothing for %s; check the network and any proxy, and try again", e.limit)
}

// watch starts a watchdog, which the caller must stop.
func watch(ctx context.Context, limit time.Duration) *watchdog {
	w := &watchdog{limit: limit}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(limit, func() { w.cancel(stallError{limit}) })
	return w
}

func (w *watchdog) feed() { w.timer.Reset(w.limit) }

// Write feeds the watchdog, so that it can follow a program's output.
func (w *watchdog) Write(p []byte) (int, error) {
	w.feed()
	return len(p), nil
}

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// explain replaces the error of work that the watchdog has ended.
func (w *watchdog) explain(err error) error {
	if stall, ok := errors.AsType[stallError](context.Cause(w.ctx)); ok && err != nil && !errors.Is(err, io.EOF) {
		return stall
	}
	return err
}

// followGrowth feeds the watchdog, until it is stopped, whenever a file or folder has grown.
func (w *watchdog) followGrowth(path string) {
	var before int64
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-time.After(w.limit / 10):
		}
		var size int64
		_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil { // the download may not have begun
				if info, err := entry.Info(); err == nil {
					size += 1 + info.Size()
				}
			}
			return nil
		})
		if size != before {
			before = size
			w.feed()
		}
	}
}

// watchedTransport fails a request whose response, or the next part of it, takes longer than the limit.
type watchedTransport struct {
	base  http.RoundTripper
	limit *time.Duration
}

func (t watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	w := watch(request.Context(), *t.limit)
	response, err := t.base.RoundTrip(request.WithContext(w.ctx))
	if err != nil {
		defer w.stop()
		return nil, w.explain(err)
	}
	response.Body = watchedBody{response.Body, w}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	watchdog *watchdog
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.watchdog.feed()
	n, err := b.ReadCloser.Read(p)
	return n, b.watchdog.explain(err)
}

func (b watchedBody) Close() error {
	defer b.watchdog.stop()
	return b.ReadCloser.Close()
}
