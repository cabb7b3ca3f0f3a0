package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/credentials/impersonate"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/state"
)

// Google's library looks for default credentials in the environment of its process.
const googleTask proc.Isolated[googleSource, googleToken] = "google"

func init() { googleTask.Serve(fetchGoogleToken) }

// googleSource is where a token comes from. With neither AccessToken nor JSON, it is the default credentials.
type googleSource struct {
	AccessToken, JSON string
	Impersonate       string
	Delegates         []string
}

type googleToken struct {
	Token        auth.Token
	QuotaProject string
}

func googleSourceOf(ref state.Location, config settings) (googleSource, error) {
	source := googleSource{
		AccessToken: cmp.Or(config.text("access_token"), ref.Env["GOOGLE_OAUTH_ACCESS_TOKEN"]),
		Impersonate: cmp.Or(config.text("impersonate_service_account"),
			ref.Env["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT"], ref.Env["GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"]),
		Delegates: config.list("impersonate_service_account_delegates"),
	}
	given := cmp.Or(config.text("credentials"), ref.Env["GOOGLE_BACKEND_CREDENTIALS"], ref.Env["GOOGLE_CREDENTIALS"])
	if source.AccessToken == "" && given != "" {
		if source.JSON = fileOrText(ref, given); !json.Valid([]byte(source.JSON)) {
			return source, errors.New("the Google credentials are neither JSON nor the path of a readable JSON file")
		}
	}
	return source, nil
}

func fetchGoogleToken(ctx context.Context, source googleSource) (googleToken, error) {
	scopes := []string{"https://www.googleapis.com/auth/cloud-platform"}
	found, err := source.base(scopes)
	if err != nil {
		return googleToken{}, err
	}
	if source.Impersonate != "" {
		found, err = impersonate.NewCredentials(&impersonate.CredentialsOptions{
			Credentials: found, TargetPrincipal: source.Impersonate, Delegates: source.Delegates, Scopes: scopes,
		})
		if err != nil {
			return googleToken{}, err
		}
	}
	token, err := found.Token(ctx)
	if err != nil {
		return googleToken{}, err
	}
	quota, err := found.QuotaProjectID(ctx)
	return googleToken{auth.Token{Value: token.Value, Expiry: token.Expiry}, quota}, err
}

func (s googleSource) base(scopes []string) (*auth.Credentials, error) {
	options := &credentials.DetectOptions{Scopes: scopes}
	switch {
	case s.AccessToken != "":
		return auth.NewCredentials(&auth.CredentialsOptions{TokenProvider: s}), nil
	case s.JSON != "":
		var file struct{ Type credentials.CredType }
		if json.Unmarshal([]byte(s.JSON), &file) != nil {
			return nil, errors.New("the credentials are not a JSON object with a type")
		}
		return credentials.NewCredentialsFromJSON(file.Type, []byte(s.JSON), options)
	}
	return credentials.DetectDefault(options)
}

// Token makes an access token a provider of itself.
func (s googleSource) Token(context.Context) (*auth.Token, error) {
	return &auth.Token{Value: s.AccessToken, Type: "Bearer"}, nil
}

// googleTokens keeps the token of one identity until shortly before it expires.
type googleTokens struct {
	env    proc.Env
	source googleSource

	mu      sync.Mutex
	current googleToken
}

func (c *Client) googleTokensFor(ref state.Location, config settings) (*googleTokens, error) {
	source, err := googleSourceOf(ref, config)
	if err != nil {
		return nil, err
	}
	key, err := googleTask.Key(ref.Env, source)
	if err != nil {
		return nil, err
	}
	return c.google.Do(key, func() (*googleTokens, error) { return &googleTokens{env: ref.Env.With(nil), source: source}, nil })
}

func (g *googleTokens) token(ctx context.Context) (googleToken, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.current.Token.IsValid() {
		fresh, err := googleTask.Call(ctx, g.env, g.source)
		if err != nil {
			return googleToken{}, fmt.Errorf("getting Google credentials: %w", err)
		}
		g.current = fresh
	}
	return g.current, nil
}

// googleTransport signs requests.
type googleTransport struct {
	tokens *googleTokens
	next   http.RoundTripper
}

func (t googleTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	current, err := t.tokens.token(request.Context())
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+current.Token.Value)
	if current.QuotaProject != "" {
		request.Header.Set("X-Goog-User-Project", current.QuotaProject)
	}
	return t.next.RoundTrip(request)
}
