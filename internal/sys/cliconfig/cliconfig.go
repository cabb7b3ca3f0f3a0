// Package cliconfig reads the CLI configuration of OpenTofu and Terraform, such as ~/.terraformrc.
package cliconfig

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// Config holds the settings that furrow acts on. Each list has the strongest item first.
type Config struct {
	PluginCacheDir string // with variables expanded
	DevOverrides   bool   // some providers are taken from a developer's folders
	Tokens         []Token
	OCICredentials []OCICredentials
	OCIDefaults    OCIDefaults
}

// Token is a credentials block.
type Token struct {
	Host  string `hcl:"-"`
	Token string `hcl:"token"`
}

// OCICredentials is an oci_credentials block.
type OCICredentials struct {
	Scope        string `hcl:"-"` // its label: HOST or HOST/PATH
	Username     string `hcl:"username"`
	Password     string `hcl:"password"`
	AccessToken  string `hcl:"access_token"`
	RefreshToken string `hcl:"refresh_token"`
	Helper       string `hcl:"docker_credentials_helper"`
}

// OCIDefaults is the oci_default_credentials block.
type OCIDefaults struct {
	Discover    *bool    `hcl:"discover_ambient_credentials"`
	DockerFiles []string `hcl:"docker_style_config_files"` // absolute; nil if unset
	Helper      string   `hcl:"docker_credentials_helper"`
}

// Load reads the files that the engine would read in an environment.
func Load(env proc.Env, openTofu bool) (Config, error) {
	var config Config
	for _, path := range paths(env, openTofu) {
		if !files.Exists(path) {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return Config{}, err
		}
		if config.add(path, files.Decode(text), env) != nil {
			// The parser's message may quote a token.
			return Config{}, fmt.Errorf("cannot read credentials from %s: it is not a valid CLI configuration; any engine command shows why", path)
		}
	}
	return config, nil
}

// add reads one file, which the engines still parse as HCL 1. What is set already wins.
func (c *Config) add(path string, text []byte, env proc.Env) error {
	var file struct {
		PluginCacheDir string                    `hcl:"plugin_cache_dir"`
		Tokens         map[string]Token          `hcl:"credentials"`
		OCICredentials map[string]OCICredentials `hcl:"oci_credentials"`
	}
	parsed, err := hcl1.ParseBytes(text)
	if err != nil {
		return err
	}
	if err := hcl1.DecodeObject(&file, parsed); err != nil {
		return err
	}
	c.PluginCacheDir = cmp.Or(c.PluginCacheDir, os.Expand(file.PluginCacheDir, func(name string) string { return env[name] }))
	for _, host := range slices.Sorted(maps.Keys(file.Tokens)) {
		c.Tokens = append(c.Tokens, Token{Host: host, Token: file.Tokens[host].Token})
	}
	for _, scope := range slices.Sorted(maps.Keys(file.OCICredentials)) {
		credentials := file.OCICredentials[scope]
		credentials.Scope = scope
		c.OCICredentials = append(c.OCICredentials, credentials)
	}
	ast.Walk(parsed, func(node ast.Node) (ast.Node, bool) {
		if key, ok := node.(*ast.ObjectKey); ok && strings.Trim(key.Token.Text, `"`) == "dev_overrides" {
			c.DevOverrides = true
		}
		return node, true
	})
	top, _ := parsed.Node.(*ast.ObjectList)
	for _, block := range cmp.Or(top, &ast.ObjectList{}).Filter("oci_default_credentials").Items {
		var defaults OCIDefaults
		if err := hcl1.DecodeObject(&defaults, block.Val); err != nil {
			return err
		}
		for i, name := range defaults.DockerFiles {
			defaults.DockerFiles[i] = files.From(filepath.Dir(path), name)
		}
		if c.OCIDefaults.DockerFiles == nil {
			c.OCIDefaults.DockerFiles = defaults.DockerFiles
		}
		c.OCIDefaults.Discover, c.OCIDefaults.Helper = cmp.Or(c.OCIDefaults.Discover, defaults.Discover), cmp.Or(c.OCIDefaults.Helper, defaults.Helper)
	}
	return nil
}

// paths lists the files of the configuration, the strongest first.
func paths(env proc.Env, openTofu bool) []string {
	var dirs, mains []string
	if appData := env["APPDATA"]; appData != "" {
		dirs = append(dirs, filepath.Join(appData, "terraform.d"))
		mains = append(mains, filepath.Join(appData, "tofu.rc"), filepath.Join(appData, "terraform.rc"))
	}
	if home := env["HOME"]; home != "" {
		dirs = append(dirs, filepath.Join(home, ".terraform.d"))
		if openTofu {
			mains = append(mains, filepath.Join(home, ".tofurc"))
		}
		mains = append(mains, filepath.Join(home, ".terraformrc"))
	}
	if config := env["XDG_CONFIG_HOME"]; config != "" && openTofu {
		dirs = append(dirs, filepath.Join(config, "opentofu"))
		mains = append(mains, filepath.Join(config, "opentofu", "tofurc"))
	}
	var found []string
	for _, dir := range dirs {
		names, _ := fs.Glob(os.DirFS(dir), "*.tfrc*") // the pattern is well-formed
		for _, name := range names {
			if strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfrc") {
				found = append(found, filepath.Join(dir, name))
			}
		}
	}
	if chosen := cmp.Or(env["TF_CLI_CONFIG_FILE"], env["TERRAFORM_CONFIG"]); chosen != "" {
		return append([]string{chosen}, found...)
	}
	return append(found, mains...)
}
