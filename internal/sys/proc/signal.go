package proc

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Interrupt is the cause of a context that a signal ended.
type Interrupt struct {
	Signal os.Signal
	again  chan struct{} // closed by the next signal
}

func (i *Interrupt) Error() string { return "stopped by signal (" + i.Signal.String() + ")" }

// Unwrap makes an interrupt count as a cancellation.
func (i *Interrupt) Unwrap() error { return context.Canceled }

// NotifyContext returns a context that the first Ctrl-C, SIGTERM or SIGHUP ends. Running programs are then asked to
// stop. A second signal insists, and a third ends the process.
func NotifyContext(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup asked for it to be ignored
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Once SIGPIPE is caught, a write to a closed stdout returns an error instead of ending the process.
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)

	stopped, stop := context.WithCancel(context.WithoutCancel(parent))
	go func() {
		defer signal.Stop(signals)
		interrupt := &Interrupt{again: make(chan struct{})}
		for {
			select {
			case <-stopped.Done():
				return
			case received := <-signals:
				if interrupt.Signal == nil {
					interrupt.Signal = received
					cancel(interrupt)
				} else if received != syscall.SIGHUP { // a closing terminal and its shell each send one
					close(interrupt.again)
					return
				}
			}
		}
	}()
	return ctx, func() {
		stop()
		signal.Stop(pipes)
		cancel(context.Canceled)
	}
}
