package console

import (
	"log/slog"
	"time"
)

// slowAfter is how long furrow waits in silence.
const slowAfter = 5 * time.Second

// WaitingFor logs what furrow is waiting for, unless done is called within a few seconds. log may be nil.
func WaitingFor(log *slog.Logger, what string) (done func()) {
	if log == nil {
		return func() {}
	}
	timer := time.AfterFunc(slowAfter, func() { log.Info("Still waiting for " + what) })
	return func() { timer.Stop() }
}
