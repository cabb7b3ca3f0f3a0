package console

import (
	"io"
	"strings"
	"testing"
)

func TestLogsHideWhatWasConcealed(t *testing.T) {
	var stderr strings.Builder
	c := New(Options{}, nil, io.Discard, &stderr)
	for _, secret := range []string{"on", "prod", "a b/\"c\"-token", "long-secret", "long-secret-2"} {
		c.Conceal(secret)
	}
	c.Log.Error(`on prod, product; ?q=a+b%2F%22c%22-token "a b/\"c\"-token" xlong-secret-2x`)
	const want = `on <redacted>, product; ?q=<redacted> "<redacted>" x<redacted>x`
	if err := c.Close(); err != nil || !strings.Contains(stderr.String(), want) {
		t.Errorf("got %q, %v", &stderr, err)
	}
}
