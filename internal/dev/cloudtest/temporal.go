package cloudtest

import (
	"strings"
	"testing"
)

// Temporal starts an empty Temporal server that lasts as long as the test, and returns its HOST:PORT. Each setting is
// a NAME=VALUE of its dynamic configuration.
func Temporal(t testing.TB, settings ...string) string {
	return strings.TrimPrefix(serve(t, Env(t), func(port string) []string {
		argv := []string{"temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--log-level", "error"}
		for _, setting := range settings {
			argv = append(argv, "--dynamic-config-value", setting)
		}
		return argv
	}), "http://")
}
