//go:build !unix

package relay

import (
	"errors"
	"time"
)

// stampFile fails, and so leaves the relay out. It also needs sockets that are private to the user.
func stampFile(string) (string, time.Time, error) {
	return "", time.Time{}, errors.New("it needs Linux or macOS")
}
