package temporal

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
)

// pausingServer counts heartbeats, and answers each as for a paused activity.
type pausingServer struct {
	client.Client
	heartbeats int
}

func (s *pausingServer) RecordActivityHeartbeat(context.Context, []byte, ...any) error {
	s.heartbeats++
	return activity.ErrActivityPaused
}

func TestHeartbeatsAreFewAndAPauseStopsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		server := &pausingServer{}
		p := &pulse{
			daemon: &daemon{Connection: &Connection{client: server, log: slog.New(slog.NewTextHandler(&log, nil))}},
			task:   activity.Info{HeartbeatTimeout: time.Minute}, last: time.Now(),
			stop: func(cause error) { t.Errorf("the unit was stopped: %v", cause) },
		}
		for range time.Minute / tick {
			time.Sleep(tick)
			p.beatIfDue(t.Context())
		}
		if server.heartbeats != 6 || strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "paused") {
			t.Errorf("sent %d heartbeats in a minute and logged %q, want 6 and one line about the pause", server.heartbeats, &log)
		}
	})
}
