package source

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
)

// An ociRegistry serves the repository team/vpc by the pull half of the distribution protocol.
type ociRegistry struct {
	*httptest.Server
	host     string
	password string            // of the user "me"; empty for a public registry
	objects  map[string][]byte // manifests by tag and digest, and blobs by digest
}

func serveOCI(t *testing.T, s *site) *ociRegistry {
	r := &ociRegistry{objects: map[string][]byte{}}
	r.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		object, found := r.objects[filepath.Base(request.URL.Path)]
		switch user, password, _ := request.BasicAuth(); {
		case r.password != "" && (user != "me" || password != r.password):
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case !found || !strings.HasPrefix(request.URL.Path, "/v2/team/vpc/"):
			w.WriteHeader(http.StatusNotFound)
		default:
			if strings.Contains(request.URL.Path, "/manifests/") {
				w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
				w.Header().Set("Docker-Content-Digest", "sha256:"+checksum(object))
			}
			w.Header().Set("Content-Length", fmt.Sprint(len(object)))
			_, _ = w.Write(object)
		}
	}))
	t.Cleanup(r.Close)
	s.prepare, r.host = func(f *Fetcher) { f.client = r.Client() }, r.Listener.Addr().String()
	return r
}

// push publishes an artifact, and returns the digests of its manifest and of its layer.
func (r *ociRegistry) push(t *testing.T, tag, artifactType, text string) (manifestDigest, layerDigest string) {
	zipped := archive(t, contents{"sub/main.tf": text})
	layer := content.NewDescriptorFromBytes(ociLayerType, zipped)
	manifest, err := json.Marshal(ocispec.Manifest{MediaType: ocispec.MediaTypeImageManifest, ArtifactType: artifactType, Layers: []ocispec.Descriptor{layer}})
	check(t, err)
	manifestDigest = "sha256:" + checksum(manifest)
	r.objects[tag], r.objects[manifestDigest], r.objects[layer.Digest.String()] = manifest, manifest, zipped
	return manifestDigest, layer.Digest.String()
}

func TestOCI(t *testing.T) {
	s := newSite(t, "")
	r := serveOCI(t, s)
	base := "oci://" + r.host + "/team/vpc"
	r.push(t, "latest", ociArtifactType, "latest")
	first, _ := r.push(t, "v1", ociArtifactType, "first")
	for query, want := range map[string]string{"": "latest", "?tag=v1": "first", "?digest=" + first: "first"} {
		s.source = base + "//sub" + query
		wantFiles(t, s.sync(), contents{"main.tf": want})
	}
	r.push(t, "v1", ociArtifactType, "moved")
	s.source = base + "//sub?tag=v1"
	wantFiles(t, s.sync(), contents{"main.tf": "moved"})

	r.push(t, "image", "application/other", "")
	_, layer := r.push(t, "tampered", ociArtifactType, "good")
	r.objects[layer] = archive(t, contents{"sub/main.tf": "evil"})
	for suffix, want := range map[string]string{
		":v1": "team/vpc?tag=v1", "@" + first: "team/vpc?digest=" + first, "?tag=v1&digest=" + first: "one tag or one digest",
		"?version=1": "one tag or one digest", "?digest=v1": "invalid digest", "?tag=none": "not found",
		"?tag=image": "it is no module", "?tag=tampered": "not the one that its manifest names",
	} {
		s.source = base + suffix
		_, err := s.try()
		wantError(t, err, want)
	}
	r.Close()
	s.source = base + "//sub?digest=" + first
	wantFiles(t, s.sync(), contents{"main.tf": "first"})
}

func TestOCICredentials(t *testing.T) {
	s := newSite(t, "")
	r := serveOCI(t, s)
	r.push(t, "latest", ociArtifactType, "private")
	s.source, r.password = "oci://"+r.host+"/team/vpc", "unknown"
	_, err := s.try()
	wantError(t, err, "docker login")

	home := s.env["HOME"]
	write(t, home, contents{"docker-credential-test": "#!/bin/sh\nprintf '{\"Username\": \"me\", \"Secret\": \"%s\"}' \"$HELPER_SECRET\"\n"})
	check(t, os.Chmod(filepath.Join(home, "docker-credential-test"), 0o755))
	s.env["PATH"], s.env["HELPER_SECRET"] = home+string(os.PathListSeparator)+s.env["PATH"], "helper"
	login := func(scope, password string) string {
		return fmt.Sprintf("oci_credentials %q {\nusername = \"me\"\npassword = %q\n}\n", scope, password)
	}
	for _, step := range []struct{ password, file, text string }{ // each outranks those before it
		{"helper", ".tofurc", `oci_default_credentials { docker_credentials_helper = "test" }`},
		{"docker", ".docker/config.json", fmt.Sprintf(`{"auths": {"https://%s/v2/": {"auth": %q}}}`, r.host, base64.StdEncoding.EncodeToString([]byte("me:docker")))},
		{"host", ".tofurc", login(r.host, "host") + login(r.host+"/tea", "another repository")},
		{"team", ".tofurc", login(r.host, "host") + login(r.host+"/team", "team")},
	} {
		write(t, home, contents{step.file: step.text})
		r.password = step.password
		s.sync()
	}
	write(t, home, contents{".tofurc": `oci_default_credentials { discover_ambient_credentials = false }`})
	r.password = "docker"
	_, err = s.try()
	wantError(t, err, "docker login")
}
