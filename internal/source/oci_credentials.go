package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote/auth"

	"furrow/internal/sys/cliconfig"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// An ociLogin is one place that may hold the credentials for a repository.
type ociLogin struct {
	scope      string // HOST or HOST/PATH; empty for any registry
	credential auth.Credential
	helper     string // the NAME of the program docker-credential-NAME, in place of credential
}

// ociCredential chooses as OpenTofu does: the login with the narrowest scope that covers the repository, and among
// equals the first, with the CLI configuration before Docker's. Without any the registry is asked anonymously.
func ociCredential(ctx context.Context, ref registry.Reference, dir string, env proc.Env) (auth.Credential, error) {
	logins, err := ociLogins(env)
	if err != nil {
		return auth.EmptyCredential, err
	}
	var best *ociLogin
	for _, login := range logins {
		covers := login.scope == "" || strings.HasPrefix(canonicalScope(ref.Registry)+"/"+ref.Repository+"/", login.scope+"/")
		if covers && (best == nil || len(login.scope) > len(best.scope)) {
			best = &login
		}
	}
	switch {
	case best == nil:
		return auth.EmptyCredential, nil
	case best.helper == "":
		return best.credential, nil
	}
	return askHelper(ctx, best.helper, ref.Registry, dir, env)
}

func ociLogins(env proc.Env) ([]ociLogin, error) {
	config, err := cliconfig.Load(env, true)
	if err != nil {
		return nil, err
	}
	var logins []ociLogin
	for _, c := range config.OCICredentials {
		logins = append(logins, ociLogin{scope: canonicalScope(c.Scope), helper: c.Helper, credential: auth.Credential{
			Username: c.Username, Password: c.Password, AccessToken: c.AccessToken, RefreshToken: c.RefreshToken,
		}})
	}
	defaults := config.OCIDefaults
	if defaults.Helper != "" {
		logins = append(logins, ociLogin{helper: defaults.Helper})
	}
	if defaults.Discover != nil && !*defaults.Discover {
		return logins, nil
	}
	if defaults.DockerFiles == nil {
		defaults.DockerFiles = dockerFiles(env)
	}
	for _, file := range defaults.DockerFiles {
		more, err := dockerLogins(file)
		if err != nil {
			return nil, err
		}
		logins = append(logins, more...)
	}
	return logins, nil
}

// dockerFiles lists where Podman and Docker keep their logins.
func dockerFiles(env proc.Env) []string {
	home := cmp.Or(env["HOME"], env["USERPROFILE"])
	paths := []string{
		filepath.Join(env["XDG_RUNTIME_DIR"], "containers", "auth.json"),
		filepath.Join(cmp.Or(env["XDG_CONFIG_HOME"], filepath.Join(home, ".config")), "containers", "auth.json"),
		filepath.Join(cmp.Or(env["DOCKER_CONFIG"], filepath.Join(home, ".docker")), "config.json"),
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

func dockerLogins(file string) ([]ociLogin, error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var config struct {
		Auths map[string]struct {
			Auth, Username, Password, IdentityToken, RegistryToken string
		} `json:"auths"`
		CredHelpers map[string]string `json:"credHelpers"`
		CredsStore  string            `json:"credsStore"`
	}
	if json.Unmarshal(files.Decode(text), &config) != nil { // the parser's message may quote a password
		return nil, fmt.Errorf("cannot read credentials from %s: it is not a valid Docker configuration", file)
	}
	var logins []ociLogin
	for _, scope := range slices.Sorted(maps.Keys(config.CredHelpers)) {
		logins = append(logins, ociLogin{scope: canonicalScope(scope), helper: config.CredHelpers[scope]})
	}
	for _, scope := range slices.Sorted(maps.Keys(config.Auths)) {
		entry := config.Auths[scope]
		if pair, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && len(pair) > 0 {
			entry.Username, entry.Password, _ = strings.Cut(string(pair), ":")
		}
		credential := auth.Credential{Username: entry.Username, Password: entry.Password, RefreshToken: entry.IdentityToken, AccessToken: entry.RegistryToken}
		if credential != auth.EmptyCredential { // an empty entry says that credsStore has the login
			logins = append(logins, ociLogin{scope: canonicalScope(scope), credential: credential})
		}
	}
	if config.CredsStore != "" {
		logins = append(logins, ociLogin{helper: config.CredsStore})
	}
	return logins, nil
}

const dockerHub = "docker.io"

// canonicalScope reads the name of a registry as Docker writes it, which may be a URL.
func canonicalScope(scope string) string {
	bare := webScheme.ReplaceAllString(scope, "")
	host, path, _ := strings.Cut(bare, "/")
	if host = strings.ToLower(host); host == "index."+dockerHub || host == "registry-1."+dockerHub {
		host = dockerHub
	}
	if path == "" || bare != scope {
		return host
	}
	return host + "/" + strings.TrimRight(path, "/")
}

// askHelper runs a Docker credential program, with the unit's environment.
func askHelper(ctx context.Context, helper, host, dir string, env proc.Env) (auth.Credential, error) {
	if strings.ContainsAny(helper, `/\`) {
		return auth.EmptyCredential, fmt.Errorf("the credential helper %q must be a name, such as ecr-login, and not a path", helper)
	}
	if canonicalScope(host) == dockerHub {
		host = "https://index.docker.io/v1/" // the name under which docker login stores it
	}
	program := "docker-credential-" + helper
	out, err := proc.Output(ctx, proc.Command{Path: program, Args: []string{"get"}, Dir: dir, Env: env, Stdin: strings.NewReader(host)})
	if err != nil && strings.Contains(string(out), "credentials not found") {
		return auth.EmptyCredential, nil
	} else if err != nil {
		return auth.EmptyCredential, errors.New("cannot get credentials: " + err.Error()) // without its exit code
	}
	var answer struct{ Username, Secret string }
	if json.Unmarshal(out, &answer) != nil {
		return auth.EmptyCredential, fmt.Errorf("%s did not answer with JSON", program)
	}
	if answer.Username == "<token>" {
		return auth.Credential{RefreshToken: answer.Secret}, nil
	}
	return auth.Credential{Username: answer.Username, Password: answer.Secret}, nil
}
