package console

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALongWaitIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := slog.New(slog.NewTextHandler(&out, nil))
		for what, takes := range map[string]time.Duration{"a quick lock": time.Second, "a slow lock": time.Minute} {
			done := WaitingFor(log, what)
			time.Sleep(takes)
			done()
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		if got := out.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "Still waiting for a slow lock") {
			t.Errorf("logged %q", got)
		}
	})
}
