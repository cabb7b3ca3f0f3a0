package cloud

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/net/http/httpproxy"

	"furrow/internal/sys/memo"
	"furrow/internal/sys/proc"
)

// This file makes HTTP transports that follow a given environment's proxy and certificate
// variables, where Go's default transport follows the process's.

// TLS holds the choices about TLS. Certificates and keys are PEM.
type TLS struct {
	Authorities      string // If set, the only ones trusted.
	Certificate, Key string // The client's own.
	Insecure         bool
}

type route struct {
	TLS
	proxy    httpproxy.Config
	certFile string
}

// Transports shares connections among callers with equal settings. The zero value is ready for concurrent use.
type Transports struct {
	transports memo.Map[route, *http.Transport]
}

// Transport returns the transport for env and settings. Callers must not change it.
func (p *Transports) Transport(env proc.Env, settings TLS) (*http.Transport, error) {
	r := route{TLS: settings, certFile: env["SSL_CERT_FILE"], proxy: httpproxy.Config{
		HTTPProxy:  cmp.Or(env["HTTP_PROXY"], env["http_proxy"]),
		HTTPSProxy: cmp.Or(env["HTTPS_PROXY"], env["https_proxy"]),
		NoProxy:    cmp.Or(env["NO_PROXY"], env["no_proxy"]),
	}}
	return p.transports.Do(r, r.transport)
}

func (r route) transport() (*http.Transport, error) {
	config, err := r.tlsConfig()
	if err != nil {
		return nil, err
	}
	proxy := r.proxy.ProxyFunc()
	return &http.Transport{
		Proxy:                 func(request *http.Request) (*url.URL, error) { return proxy(request.URL) },
		DialContext:           (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: time.Minute,
		IdleConnTimeout:       90 * time.Second,
		MaxIdleConnsPerHost:   32,
		ForceAttemptHTTP2:     true,
	}, nil
}

func (r route) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: r.Insecure, MinVersion: tls.VersionTLS12}
	if r.Certificate != "" || r.Key != "" {
		pair, err := tls.X509KeyPair([]byte(r.Certificate), []byte(r.Key))
		if err != nil {
			return nil, fmt.Errorf("loading the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if r.Authorities != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(r.Authorities)) {
			return nil, errors.New("the bundle of certificate authorities holds no PEM certificate")
		}
	} else if extra, err := os.ReadFile(r.certFile); err == nil { // Like Go itself, pass over a missing file.
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
		config.RootCAs.AppendCertsFromPEM(extra)
	}
	return config, nil
}
