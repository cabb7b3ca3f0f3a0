package cloudtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"furrow/internal/sys/proc"
)

// The one storage account of the emulated Azure.
const (
	AzureAccount = "furrow"
	AzureKey     = "dGVzdCBrZXk="
	azureDomain  = "storage.test"
	azureHost    = AzureAccount + ".blob." + azureDomain
	publicHost   = AzureAccount + ".blob.core.windows.net"
)

// Azurite starts Azure's blob emulator, and returns its URL and a handler that passes requests to it.
func Azurite(t testing.TB) (string, http.Handler) {
	address := serve(t, Env(t).With(map[string]string{"AZURITE_ACCOUNTS": AzureAccount + ":" + AzureKey}), func(port string) []string {
		return []string{
			"azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", port,
			"--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry", "--silent",
		}
	})
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return address, httputil.NewSingleHostReverseProxy(target)
}

// Azure returns an environment in which services answers for AzureAccount, the sign-in and the resource manager.
// The backend has no setting for an endpoint, so this poses as a private cloud whose storage is behind a proxy.
// The proxy also answers for the account's name in the public cloud.
func Azure(t testing.TB, services http.Handler) proc.Env {
	routes := http.NewServeMux()
	routes.Handle("/", services)
	routes.HandleFunc("/metadata/endpoints", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name": "test", "resourceManager": "https://%[1]s/", "microsoftGraphResourceId": "https://%[1]s/",
			"authentication": {"loginEndpoint": "https://%[1]s/", "audiences": ["https://%[1]s/"], "tenant": "common", "identityProvider": "AAD"},
			"suffixes": {"storage": %[2]q}}`, r.Host, azureDomain)
	})
	cloud := httptest.NewUnstartedServer(routes)
	certificate, certFile := selfSigned(t)
	cloud.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	cloud.StartTLS()
	t.Cleanup(cloud.Close)

	proxy := httptest.NewServer(tunnel(cloud.Listener.Addr().String(), azureHost+":443", publicHost+":443"))
	t.Cleanup(proxy.Close)
	return Env(t).With(map[string]string{
		"HTTPS_PROXY": proxy.URL, "SSL_CERT_FILE": certFile,
		"ARM_METADATA_HOSTNAME": cloud.Listener.Addr().String(), "ARM_METADATA_HOST": cloud.Listener.Addr().String(),
	})
}

// tunnel is a proxy that connects hosts to a local address, and refuses every other.
func tunnel(address string, hosts ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || !slices.Contains(hosts, r.Host) {
			http.Error(w, "unknown host", http.StatusForbidden)
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		_, _ = io.Copy(client, server)
	}
}

func selfSigned(t testing.TB) (certificate tls.Certificate, file string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{azureHost, publicHost}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	file = filepath.Join(t.TempDir(), "cloud.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, file
}
