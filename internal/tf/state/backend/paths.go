package backend

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/tf/state"
)

// homePath resolves a path in one of the settings in which the engine also expands a leading "~".
func homePath(ref state.Location, path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		return filepath.Join(cmp.Or(ref.Env["HOME"], ref.Env["USERPROFILE"]), rest)
	}
	return ref.Path(path)
}

// fileOrText returns the content of the file that text names, or else text.
func fileOrText(ref state.Location, text string) string {
	if content, err := os.ReadFile(homePath(ref, text)); err == nil {
		return string(content)
	}
	return text
}

// pathVariables lists the variables of the cloud SDKs that name a file or a folder.
func pathVariables(backend string) []string {
	switch backend {
	case "s3":
		return []string{
			"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE", "AWS_WEB_IDENTITY_TOKEN_FILE",
			"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "SSL_CERT_FILE",
		}
	case "gcs":
		return []string{"GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "SSL_CERT_FILE"}
	case "azurerm":
		return []string{"AZURE_CONFIG_DIR", "SSL_CERT_FILE"}
	}
	return nil
}

// HasRelativePaths reports whether a variable names credentials by a relative path. That starts at the engine's working
// directory, so the directory must have been filled before the state is read.
func HasRelativePaths(ref state.Location) bool {
	return !maps.Equal(withAbsolutePaths(ref).Env, ref.Env)
}

// withAbsolutePaths makes those paths mean in furrow's process what they do in the engine's.
func withAbsolutePaths(ref state.Location) state.Location {
	for _, name := range pathVariables(ref.Backend) {
		if path := ref.Env[name]; path != "" && !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") && ref.Dir != "" {
			ref.Env = ref.Env.With(map[string]string{name: ref.Path(path)})
		}
	}
	return ref
}
