package state

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// DefaultWorkspace is the workspace of a directory in which none was selected.
const DefaultWorkspace = "default"

// localFile is the name of a local state where no setting gives another.
const localFile = "terraform.tfstate"

// Location is the place of one state, with the credentials to reach it. It comes from [Locate].
type Location struct {
	Backend   string               // the backend's type; empty means local
	Config    map[string]cty.Value // its settings, known and unmarked; a null counts as unset
	Workspace string               // empty means DefaultWorkspace
	Dir       string               // the engine's working directory, from which relative paths start
	Env       proc.Env             // the only source of credentials
	// Why, if set, says why the place is not known. It completes "its state cannot be located, because".
	Why string
	// Former is set if the place is not known because the working directory has been used with another state than it
	// declares. It is the Address of that state.
	Former string
}

// Kind says how far a state can be reached.
type Kind int

// The kinds. Nothing may be deleted, moved or run on another machine on the strength of Unknown.
const (
	Unknown Kind = iota
	Local
	Remote
)

// Kind tells a file on this machine from a state that other machines can reach too.
func (l Location) Kind() Kind {
	switch {
	case l.Why != "":
		return Unknown
	case l.Backend == "" || l.Backend == "local":
		return Local
	}
	return Remote
}

// Err is nil unless the place is Unknown.
func (l Location) Err() error {
	if l.Why == "" {
		return nil
	}
	return fmt.Errorf("the state cannot be located, because %s", l.Why)
}

// WorkspaceName is Workspace, and never empty.
func (l Location) WorkspaceName() string { return cmp.Or(l.Workspace, DefaultWorkspace) }

// Setting returns a setting of the backend that is a string, and "" for any other.
func (l Location) Setting(name string) string { return text(l.Config[name]) }

// Path resolves a path as the engine would, from the real location of its working directory.
func (l Location) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(files.Resolve(l.Dir), path)
}

// Address is equal for two locations of one state, whatever their credentials, and holds no secret. For a local state it
// is the absolute path of the file. It is empty if the place is Unknown.
func (l Location) Address() string { return l.address(l.addressParts()) }

// Identity is Address with the symbolic links resolved that may lead to a local state.
func (l Location) Identity() string {
	if l.Kind() == Local {
		return files.Resolve(l.Address())
	}
	return l.Address()
}

// Object is Address without the server. It is equal for two locations that may be one, where one of them takes its
// endpoint from the environment and the other spells it out.
func (l Location) Object() string {
	return l.address(slices.DeleteFunc(l.addressParts(), func(p part) bool { return strings.Contains(p.names[0], "endpoint") }))
}

func (l Location) address(parts []part) string {
	switch l.Kind() {
	case Unknown:
		return ""
	case Local:
		path := cmp.Or(text(l.Config["path"]), localFile)
		if l.WorkspaceName() != DefaultWorkspace {
			path = filepath.Join(cmp.Or(text(l.Config["workspace_dir"]), localFile+".d"), l.Workspace, localFile)
		}
		return filepath.Clean(l.Path(path))
	}
	address := l.Backend
	for _, part := range parts {
		setting := withoutCredentials(part.find(l))
		if l.Backend == "gcs" { // its prefix means the same with or without slashes around it
			setting = strings.Trim(setting, "/")
		}
		if setting != "" {
			address += fmt.Sprintf(" %s=%q", part.names[0], setting)
		}
	}
	if l.WorkspaceName() != DefaultWorkspace {
		address += fmt.Sprintf(" workspace=%q", l.Workspace)
	}
	return address
}

// A part is one setting that decides which state a backend uses.
type part struct {
	// names are where the engine looks for it, in order: settings, with a dot for a nested one, and environment
	// variables, in capitals.
	names    []string
	fallback string // the engine's default, which is left out of an address
}

func (p part) find(l Location) string {
	for _, name := range p.names {
		found := l.Env[name]
		if name != strings.ToUpper(name) {
			found = setting(l.Config, name)
		}
		if found == p.fallback && found != "" {
			return ""
		} else if found != "" {
			return found
		}
	}
	return ""
}

func setting(config map[string]cty.Value, name string) string {
	outer, inner, nested := strings.Cut(name, ".")
	v, set := config[outer]
	switch {
	case !set || v.IsNull():
		return ""
	case nested && (v.Type().IsObjectType() || v.Type().IsMapType()):
		return setting(v.AsValueMap(), inner)
	case nested:
		return ""
	case v.Type() == cty.String:
		return v.AsString()
	}
	encoded, _ := ctyjson.SimpleJSONValue{Value: v}.MarshalJSON() // it is known and unmarked
	return string(encoded)
}

// addressParts lists what identifies a state in each backend. Of a backend that furrow does not know, that is every
// setting whose name does not suggest a credential.
func (l Location) addressParts() (parts []part) {
	add := func(fallback string, names ...string) { parts = append(parts, part{names, fallback}) }
	each := func(names ...string) {
		for _, name := range names {
			add("", name)
		}
	}
	switch l.Backend {
	case "s3":
		add("", "endpoints.s3", "endpoint", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL")
		if each("bucket", "key"); l.WorkspaceName() != DefaultWorkspace {
			add("env:", "workspace_key_prefix")
		}
	case "gcs":
		add("", "storage_custom_endpoint", "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT")
		each("bucket", "prefix")
	case "azurerm":
		add("public", "environment", "ARM_ENVIRONMENT")
		each("storage_account_name", "container_name", "key")
	case "http":
		add("", "address", "TF_HTTP_ADDRESS")
	case "consul":
		add("", "address", "CONSUL_HTTP_ADDR")
		each("datacenter", "path")
	case "pg":
		add("", "conn_str", "PG_CONN_STR")
		add("terraform_remote_state", "schema_name", "PG_SCHEMA_NAME")
		add("states", "table_name", "PG_TABLE_NAME")
		each("PGHOST", "PGPORT", "PGDATABASE")
	case "kubernetes":
		add("", "host", "KUBE_HOST")
		add("", "config_context", "KUBE_CTX")
		add("default", "namespace", "KUBE_NAMESPACE")
		each("secret_suffix")
	case "cloud", "remote":
		add("app.terraform.io", "hostname", "TF_CLOUD_HOSTNAME")
		add("", "organization", "TF_CLOUD_ORGANIZATION")
		each("workspaces.name", "workspaces.prefix")
	default:
		credential := regexp.MustCompile(`secret|token|passw|passphrase|credential|private|access_key|fingerprint|role|profile|user`)
		each(slices.DeleteFunc(slices.Sorted(maps.Keys(l.Config)), credential.MatchString)...)
	}
	return parts
}

// withoutCredentials removes the user, the password and the secret parameters from a URL or a connection string.
func withoutCredentials(setting string) string {
	if !strings.ContainsAny(setting, ":=") {
		return setting
	}
	const secret = `(?i)user|passw|token|secret|sig|credential|auth|ssl|api_?key|access_?key`
	parsed, err := url.Parse(setting)
	if err != nil || parsed.Host == "" {
		return strings.TrimSpace(regexp.MustCompile(`(?i)(^|\s)(user|password|ssl\w+)\s*=\s*('(\\.|[^'])*'|\S*)|//[^/]*@`).ReplaceAllString(setting, ""))
	}
	query := parsed.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool { return regexp.MustCompile(secret).MatchString(name) })
	parsed.User, parsed.RawQuery, parsed.Path = nil, query.Encode(), strings.TrimSuffix(parsed.Path, "/")
	return parsed.String()
}
