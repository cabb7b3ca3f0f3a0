package source

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	svchost "github.com/hashicorp/terraform-svchost"

	"furrow/internal/lang/syntax"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// registryToken returns the token for a host, or "". It looks where the engine does, then in Terragrunt's variable.
func registryToken(host string, env proc.Env, openTofu bool) (string, error) {
	for name, token := range env {
		if encoded, ok := strings.CutPrefix(name, "TF_TOKEN_"); ok && token != "" &&
			sameHost(strings.NewReplacer("__", "-", "_", ".").Replace(encoded), host) {
			return token, nil
		}
	}
	for _, file := range cliConfigFiles(env, openTofu) {
		if token, err := tokenInFile(file, host); token != "" || err != nil {
			return token, err
		}
	}
	return env["TG_TF_REGISTRY_TOKEN"], nil
}

func sameHost(a, b string) bool {
	first, err := svchost.ForComparison(svchost.ForDisplay(a))
	second, _ := svchost.ForComparison(svchost.ForDisplay(b))
	return err == nil && first == second
}

// cliConfigFiles lists the files that may hold credentials, the strongest first.
func cliConfigFiles(env proc.Env, openTofu bool) []string {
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
	var files []string
	for _, dir := range dirs {
		names, _ := fs.Glob(os.DirFS(dir), "*.tfrc*") // the pattern is well-formed
		for _, name := range names {
			if strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfrc") {
				files = append(files, filepath.Join(dir, name))
			}
		}
	}
	if chosen := cmp.Or(env["TF_CLI_CONFIG_FILE"], env["TERRAFORM_CONFIG"]); chosen != "" {
		return append([]string{chosen}, files...)
	}
	return append(files, mains...)
}

// tokenInFile reads a CLI configuration, which the engines still parse as HCL 1.
func tokenInFile(file, host string) (string, error) {
	if !files.Exists(file) {
		return "", nil
	}
	text, diags := syntax.Read(file)
	if diags.HasErrors() {
		return "", syntax.Err(diags)
	}
	var config struct {
		Credentials map[string]map[string]any `hcl:"credentials"`
	}
	if hcl1.Decode(&config, string(text)) != nil {
		// The parser's message may quote a token.
		return "", fmt.Errorf("cannot read credentials from %s: it is not a valid CLI configuration; any engine command shows why", file)
	}
	for name, credentials := range config.Credentials {
		if token, ok := credentials["token"].(string); ok && sameHost(name, host) {
			return token, nil
		}
	}
	return "", nil
}
