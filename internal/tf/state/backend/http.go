package backend

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/cloud"
	"furrow/internal/tf/state"
)

// httpState is a state behind the http backend.
type httpState struct {
	client  *retryablehttp.Client
	address *url.URL
	config  settings
}

func httpSchema() schema {
	return schema{
		aText: {
			"address", "username", "password", "update_method", "lock_address", "lock_method", "unlock_address",
			"unlock_method", "client_ca_certificate_pem", "client_certificate_pem", "client_private_key_pem",
		},
		aFlag:  {"skip_cert_verification"},
		aCount: {"retry_max", "retry_wait_min", "retry_wait_max"},
		aTable: {"headers"},
	}
}

// httpConfig fills each unset string and number from its TF_HTTP_ variable.
func httpConfig(ref state.Location) settings {
	config := engineConfig("http", ref.Config)
	known := httpSchema()
	for _, key := range append(known[aText], known[aCount]...) {
		if !config.has(key) {
			config[key] = cty.StringVal(ref.Env["TF_HTTP_"+strings.ToUpper(key)])
		}
	}
	return config
}

func (c *Client) openHTTP(ref state.Location) (object, error) {
	config := httpConfig(ref)
	if err := config.exactly(httpSchema()); err != nil {
		return nil, err
	}
	address, err := url.Parse(config.text("address"))
	switch {
	case err != nil || address.Scheme != "http" && address.Scheme != "https":
		return nil, useEngine("this address")
	case ref.WorkspaceName() != state.DefaultWorkspace:
		return nil, useEngine("a workspace on the http backend")
	}
	transport, err := c.transports.Transport(ref.Env, cloud.TLS{
		Authorities: config.text("client_ca_certificate_pem"), Insecure: config.flag("skip_cert_verification"),
		Certificate: config.text("client_certificate_pem"), Key: config.text("client_private_key_pem"),
	})
	if err != nil {
		return nil, err
	}
	client := c.retrying(transport)
	if retries, ok := config.count("retry_max"); ok {
		client.RetryMax = retries
	}
	for key, wait := range map[string]*time.Duration{"retry_wait_min": &client.RetryWaitMin, "retry_wait_max": &client.RetryWaitMax} {
		if seconds, ok := config.count(key); ok {
			*wait = time.Duration(seconds) * time.Second
		}
	}
	return httpState{client, address, config}, nil
}

// retrying returns a client that retries lost connections, 429 and 5xx, and then hands over the last answer.
func (c *Client) retrying(transport http.RoundTripper) *retryablehttp.Client {
	return &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: transport},
		RetryMax:   requestAttempts - 1, RetryWaitMin: c.pause, RetryWaitMax: c.longestPause(),
		CheckRetry: retryablehttp.DefaultRetryPolicy, Backoff: retryablehttp.DefaultBackoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
}

// String leaves out the user and the query, where tokens go.
func (s httpState) String() string {
	return (&url.URL{Scheme: s.address.Scheme, Host: s.address.Host, Path: s.address.Path}).String()
}

func (s httpState) read(ctx context.Context) ([]byte, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, s.address.String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	for name, value := range s.config.table("headers") {
		request.Header.Set(name, value)
	}
	if s.config.has("username") {
		request.SetBasicAuth(s.config.text("username"), s.config.text("password"))
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	if response.StatusCode == http.StatusOK {
		return readBody(response.Body)
	}
	response.Body.Close()
	if response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotFound {
		return nil, ErrNoState
	}
	return nil, fmt.Errorf("the server answered %s", response.Status)
}

// withoutURL strips the address, whose query may hold a token, from an error of net/http.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func withScheme(address, scheme string) string {
	if address == "" || strings.Contains(address, "://") {
		return address
	}
	return scheme + "://" + address
}
