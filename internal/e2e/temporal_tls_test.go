//go:build unix

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"furrow/internal/sys/proc"
)

// newGate stands before a Temporal server as a hosted one's does. It speaks TLS, and lets in those who show both its own
// certificate and the key. It returns its address, and writes the certificate to gate.pem and gate.key.
func (c *cluster) newGate(key string) string {
	var plain http.Protocols
	plain.SetUnencryptedHTTP2(true)
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.server})
	server.Transport, server.ErrorLog = &http.Transport{Protocols: &plain}, log.New(io.Discard, "", 0)
	gate := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		server.ServeHTTP(w, r)
	}))
	gate.EnableHTTP2, gate.TLS, gate.Config.ErrorLog = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}, server.ErrorLog
	gate.StartTLS()
	c.t.Cleanup(gate.Close)

	private, err := x509.MarshalPKCS8PrivateKey(gate.TLS.Certificates[0].PrivateKey)
	c.check(err)
	c.write("gate.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gate.Certificate().Raw})))
	c.write("gate.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	return strings.TrimPrefix(gate.URL, "https://")
}

func tlsAndAPIKey(_ *testing.T, c *cluster) {
	const key = "the-right-key"
	c.server = c.newGate(key)
	c.fakeEngine("echo applied on $WORKER")
	c.unit("only", "", "")
	c.push()
	c.env = c.env.With(proc.Env{
		"TEMPORAL_API_KEY": key, "TEMPORAL_TLS_SERVER_CA_CERT_PATH": c.path("gate.pem"),
		"TEMPORAL_TLS_CLIENT_CERT_PATH": c.path("gate.pem"), "TEMPORAL_TLS_CLIENT_KEY_PATH": c.path("gate.key"),
	})
	c.addWorkers(1, 1)
	got := c.startApply("--log-level", "trace").wait()
	c.expect(got, 0, "applied on worker1", "!"+key)

	attach := func(changes proc.Env) outcome {
		return c.start(".", c.env.With(changes), "attach", "--temporal", c.server, runID(got.stderr)).wait()
	}
	c.expect(attach(nil), 0, "applied on worker1")
	c.expect(attach(proc.Env{"TEMPORAL_API_KEY": "a-wrong-key"}), 1, "does not let this client in: check TEMPORAL_API_KEY", "!a-wrong-key")
	c.expect(attach(proc.Env{"TEMPORAL_TLS_SERVER_CA_CERT_PATH": ""}), 1, "cannot set up TLS", "unknown authority")
	c.expect(attach(proc.Env{"TEMPORAL_TLS_CLIENT_KEY_PATH": c.path("missing")}), 1, "settings for Temporal are wrong", "missing")
}
