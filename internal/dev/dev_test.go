package main

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"furrow/internal/sys/proc"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

// bareToolchain is that of a machine with nothing on PATH.
func bareToolchain(t *testing.T) toolchain {
	return toolchain{dir: t.TempDir(), env: proc.Env{"PATH": t.TempDir()}, log: io.Discard}
}

func TestEngineIsDownloadedAndVerified(t *testing.T) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	check(t, w.AddFS(fstest.MapFS{"tofu": {Data: []byte("engine")}, "LICENSE": {}}))
	check(t, w.Close())
	name := "tofu_1.11.5_" + runtime.GOOS + "_" + runtime.GOARCH + ".zip"
	sums := &fstest.MapFile{Data: []byte(checksumLine(name, []byte("other")) + checksumLine("other.zip", archive.Bytes()))}
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"v1.11.5/" + name: {Data: archive.Bytes()}, "v1.11.5/tofu_1.11.5_SHA256SUMS": sums}))
	defer server.Close()

	tools := bareToolchain(t)
	_, err := tools.engine(t.Context(), server.URL+"/elsewhere")
	wantError(t, err, "404")
	_, err = tools.engine(t.Context(), server.URL)
	wantError(t, err, "does not have the checksum")

	sums.Data = []byte(checksumLine(name, archive.Bytes()))
	for range 2 { // the second time without the server
		path, err := tools.engine(t.Context(), server.URL)
		check(t, err)
		if program, _ := os.ReadFile(path); string(program) != "engine" {
			t.Fatalf("%s holds %q", path, program)
		}
		server.Close()
	}
}

func TestKitsAreInstalledOnce(t *testing.T) {
	tools := bareToolchain(t)
	k := kit{name: "k", packages: []string{"a=1"}}
	wantError(t, tools.provide(t.Context(), k), "Install micromamba, mamba or conda")

	calls := filepath.Join(t.TempDir(), "calls")
	script := "#!/bin/sh\necho \"$9\" >>" + shellQuote(calls) + "\n/bin/mkdir \"$5\"\n[ \"$9\" != broken ]\n"
	check(t, os.WriteFile(filepath.Join(tools.env["PATH"], "conda"), []byte(script), 0o755))
	for _, pin := range []string{"a=1", "a=1", "broken", "broken", "a=2", "a=2"} {
		k.packages = []string{pin}
		if err := tools.provide(t.Context(), k); (err != nil) != (pin == "broken") {
			t.Fatalf("%s: %v", pin, err)
		}
	}
	if got, _ := os.ReadFile(calls); string(got) != "a=1\nbroken\nbroken\na=2\n" {
		t.Fatalf("installed %q", got)
	}
}

// Compiling for another system takes minutes, so a wrapper of go builds every target for this one.
func TestRelease(t *testing.T) {
	c, err := openCheckout(proc.ParseEnv(os.Environ()))
	check(t, err)
	realGo, err := proc.LookPath("go", c.dir, c.env)
	check(t, err)
	c.dir, c.stdout = t.TempDir(), io.Discard
	check(t, os.CopyFS(c.dir, fstest.MapFS{
		"go.mod":             {Data: []byte("module furrow\ngo 1.26\nrequire lib v1.0.0\nreplace lib => ./lib\n")},
		"main.go":            {Data: []byte("package main\nimport \"furrow/cli\"\nfunc main() { cli.Main() }\n")},
		"cli/cli.go":         {Data: []byte("package cli\nimport _ \"lib\"\nvar version string\nfunc Main() { print(version) }\n")},
		"README.md":          {Data: []byte("read me")},
		"fixtures/a/main.tf": {},
		"lib/go.mod":         {Data: []byte("module lib\ngo 1.26\n")},
		"lib/lib.go":         {Data: []byte("package lib\n")},
		"lib/LICENSE.md":     {Data: []byte("the terms of lib")},
		"bin/go":             {Mode: 0o755, Data: []byte("#!/bin/sh\n[ $1 = build ] && echo $GOOS/$GOARCH >>targets\nGOOS= GOARCH= exec " + shellQuote(realGo) + " \"$@\"\n")},
	}))
	check(t, c.run(t.Context(), "sh", "-c", "git init --quiet && git add . && touch fixtures/a/terraform.tfstate"))
	c.env["GOFLAGS"] += " -buildvcs=false"
	c.env["PATH"] = filepath.Join(c.dir, "bin") + ":" + c.env["PATH"]
	wantError(t, c.release(t.Context(), "1.2 -X", nil), "is not a version")
	wantError(t, c.release(t.Context(), "1.2.3", []string{"plan9/386"}), "is not one of")
	check(t, c.release(t.Context(), "v1.2.3", nil))

	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(c.dir, name))
		check(t, err)
		return data
	}
	if got := strings.Fields(string(read("targets"))); strings.Join(got, " ") != strings.Join(releaseTargets(), " ") {
		t.Fatalf("built %v", got)
	}
	var want strings.Builder
	for _, suffix := range []string{"linux_amd64.tar.gz", "linux_arm64.tar.gz", "darwin_amd64.tar.gz", "darwin_arm64.tar.gz", "windows_amd64.zip", "windows_arm64.zip"} {
		want.WriteString(checksumLine("furrow_1.2.3_"+suffix, read("dist/furrow_1.2.3_"+suffix)))
	}
	if got := string(read("dist/furrow_1.2.3_SHA256SUMS")); got != want.String() {
		t.Fatalf("checksums:\n%s\nwant:\n%s", got, &want)
	}
	if !bytes.Equal(read("dist/furrow_1.2.3_linux_amd64.tar.gz"), read("dist/furrow_1.2.3_darwin_arm64.tar.gz")) {
		t.Fatal("two builds of one program differ")
	}
	zipped := read("dist/furrow_1.2.3_windows_arm64.zip")
	windows, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	check(t, err)
	if names, _ := fs.Glob(windows, "*"); strings.Join(names, " ") != "README.md THIRD_PARTY_LICENSES fixtures furrow.exe" {
		t.Fatalf("the zip file holds %v", names)
	}
	if names, _ := fs.Glob(windows, "fixtures/*/*"); strings.Join(names, " ") != "fixtures/a/main.tf" {
		t.Fatalf("the examples are %v", names)
	}
	if terms, _ := fs.ReadFile(windows, "THIRD_PARTY_LICENSES"); !bytes.Contains(terms, []byte("==== lib v1.0.0\n\nthe terms of lib\n")) {
		t.Fatalf("the licenses are %s", terms)
	}
	var version bytes.Buffer
	c.stderr = &version
	check(t, c.run(t.Context(), "sh", "-c", "cd dist && tar xzf furrow_1.2.3_linux_amd64.tar.gz && ./furrow"))
	if version.String() != "1.2.3" {
		t.Fatalf("the binary's version is %q", &version)
	}
}
