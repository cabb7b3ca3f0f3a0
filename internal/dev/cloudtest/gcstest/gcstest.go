// Package gcstest starts an emulator of GCS for tests. It is apart from cloudtest, since it links the whole server.
package gcstest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/sys/proc"
)

// Start returns an empty server that lasts as long as the test, and an environment that leads to it.
func Start(t testing.TB) (*fakestorage.Server, proc.Env) {
	t.Helper()
	var gcs *fakestorage.Server
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { gcs.HTTPHandler().ServeHTTP(w, r) }))
	host := front.Listener.Addr().String()
	gcs, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, PublicHost: host, ExternalURL: "http://" + host})
	if err != nil {
		t.Fatal(err)
	}
	front.Start()
	t.Cleanup(front.Close)
	return gcs, cloudtest.Env(t).With(map[string]string{"STORAGE_EMULATOR_HOST": host})
}
