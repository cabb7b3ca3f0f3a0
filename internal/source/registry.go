package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/hashicorp/go-version"
	svchost "github.com/hashicorp/terraform-svchost"
	"github.com/hashicorp/terraform-svchost/auth"
	"github.com/hashicorp/terraform-svchost/disco"
)

const (
	registryScheme  = "tfr"
	maxRegistryBody = 32 << 20
	anyStable       = ">= 0.0.0" // a constraint admits a pre-release only if it names one
)

var (
	modulePath   = regexp.MustCompile(`^(/[\w.-]+){3}/?$`)
	exactVersion = regexp.MustCompile(`^=?\s*(v?\d+\.\d+\.\d+[\w.+-]*)$`)
	relativeURL  = regexp.MustCompile(`^\.{0,2}/`)
)

func (r Request) registryHost() string {
	host := "registry.terraform.io"
	if r.OpenTofu {
		host = "registry.opentofu.org"
	}
	return cmp.Or(r.Address.root.Host, r.Env["TG_TF_DEFAULT_REGISTRY_HOST"], host)
}

func (f *Fetcher) registryModule(r Request) (*registryModule, error) {
	if !modulePath.MatchString(r.Address.root.Path) {
		return nil, errors.New("write a registry source as tfr://HOST/NAMESPACE/NAME/PROVIDER?version=VERSION, where HOST may be empty")
	}
	tokens, err := loadTokens(r.Env, r.OpenTofu)
	return &registryModule{
		client: f.client, host: r.registryHost(), path: strings.Trim(r.Address.root.Path, "/"),
		token: cmp.Or(tokens.of(r.registryHost()), r.Env["TG_TF_REGISTRY_TOKEN"]), tokens: tokens,
	}, err
}

func (f *Fetcher) fromRegistry(ctx context.Context, r Request) (Snapshot, error) {
	module, err := f.registryModule(r)
	if err != nil {
		return Snapshot{}, err
	}
	release, err := module.choose(ctx, strings.TrimSpace(r.Address.root.Query().Get("version")))
	if err != nil {
		return Snapshot{}, err
	}
	return f.obtain(ctx, r, "tfr "+module.host+"/"+module.path+" "+release, func(dir string) error {
		location, err := module.location(ctx, release)
		if err != nil {
			return err
		}
		return f.getFolder(ctx, r, location, dir)
	})
}

// A registryModule speaks the module registry protocol about one module.
type registryModule struct {
	client            *http.Client
	host, path, token string
	tokens            registryTokens // for an endpoint on another host
	base              *url.URL       // the module's endpoint, once discovered
}

// choose returns the newest release that meets the constraint. An exact version is not looked up.
func (m *registryModule) choose(ctx context.Context, constraint string) (string, error) {
	if exact := exactVersion.FindStringSubmatch(constraint); exact != nil {
		return exact[1], nil
	}
	constraint = cmp.Or(constraint, anyStable)
	wanted, err := version.NewConstraint(constraint)
	if err != nil {
		return "", fmt.Errorf("?version= must be a version or a constraint such as ~> 1.2: %w", err)
	}
	var listing struct {
		Modules []struct {
			Versions []struct {
				Version string `json:"version"`
			} `json:"versions"`
		} `json:"modules"`
	}
	if _, err := m.ask(ctx, "versions", &listing); err != nil {
		return "", err
	}
	var releases []string
	for _, module := range listing.Modules[:min(1, len(listing.Modules))] { // any others are its dependencies
		for _, release := range module.Versions {
			releases = append(releases, release.Version)
		}
	}
	if best := newest(releases, wanted); best != "" {
		return best, nil
	}
	return "", fmt.Errorf("none of the module's %d versions meets %q", len(releases), constraint)
}

// newest returns the highest of the names that is a version and meets the constraints, or "".
func newest(names []string, wanted version.Constraints) string {
	var best *version.Version
	for _, name := range names {
		if v, err := version.NewSemver(name); err == nil && wanted.Check(v) && (best == nil || v.GreaterThan(best)) {
			best = v
		}
	}
	if best == nil {
		return ""
	}
	return best.Original()
}

// location returns the go-getter address of a release.
func (m *registryModule) location(ctx context.Context, release string) (string, error) {
	var body struct {
		Location string `json:"location"`
	}
	response, err := m.ask(ctx, release+"/download", &body)
	if err != nil {
		return "", err
	}
	location := cmp.Or(response.Header.Get("X-Terraform-Get"), body.Location)
	if location == "" {
		return "", fmt.Errorf("the registry gave no address for version %s", release)
	}
	if !relativeURL.MatchString(location) {
		return location, nil
	}
	resolved, err := response.Request.URL.Parse(location)
	if err != nil {
		return "", err
	}
	return resolved.String(), nil
}

// ask requests a path below the module's endpoint.
func (m *registryModule) ask(ctx context.Context, path string, answer any) (*http.Response, error) {
	if m.base == nil {
		service, err := m.discover(ctx)
		if err != nil {
			return nil, err
		}
		m.base = service.JoinPath(m.path)
	}
	return m.request(ctx, m.base.JoinPath(path).String(), answer)
}

// discover asks the host where its module service is.
func (m *registryModule) discover(ctx context.Context) (*url.URL, error) {
	host, err := svchost.ForComparison(m.host)
	if err != nil {
		return nil, fmt.Errorf("%q is not the name of a registry: %w", m.host, err)
	}
	services := disco.New()
	services.Transport = discoveryTransport{ctx, m.client.Transport}
	if m.token != "" {
		services.SetCredentialsSource(auth.StaticCredentialsSource(map[svchost.Hostname]map[string]any{host: {"token": m.token}}))
	}
	service, err := services.DiscoverServiceURL(host, "modules.v1")
	if err != nil && (strings.HasSuffix(err.Error(), "401 Unauthorized") || strings.HasSuffix(err.Error(), "403 Forbidden")) {
		return nil, fmt.Errorf("%w; %s", err, m.tokenAdvice())
	}
	return service, err
}

// A discoveryTransport gives a context to the requests of a library that takes none. It also lets a registry send its
// JSON under any content type, as Terragrunt does.
type discoveryTransport struct {
	ctx  context.Context
	base http.RoundTripper
}

func (t discoveryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.base.RoundTrip(request.WithContext(t.ctx))
	if err == nil {
		response.Header.Set("Content-Type", "application/json")
	}
	return response, err
}

func (m *registryModule) tokenAdvice() string {
	return "give a valid token for " + m.host + " in the engine's CLI configuration, in a TF_TOKEN_ variable or in TG_TF_REGISTRY_TOKEN"
}

// request decodes the JSON of a successful response into answer, and closes its body.
func (m *registryModule) request(ctx context.Context, target string, answer any) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	if token := cmp.Or(m.tokens.of(request.URL.Host), m.token); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := m.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return nil, fmt.Errorf("%s answered %s; %s", target, response.Status, m.tokenAdvice())
	case code/100 != 2:
		return nil, fmt.Errorf("%s answered %s", target, response.Status)
	case code == http.StatusNoContent || response.Header.Get("X-Terraform-Get") != "":
		return response, nil
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxRegistryBody)).Decode(answer); err != nil {
		return nil, fmt.Errorf("cannot read the answer of %s: %w", target, err)
	}
	return response, nil
}
