package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"furrow/internal/sys/git"
	"furrow/internal/sys/proc"
)

const versionVariable = "furrow/cli.version"

// buildArchive returns the name and the content of a target's archive.
func (c checkout) buildArchive(ctx context.Context, version, target string) (name string, data []byte, err error) {
	goos, goarch, _ := strings.Cut(target, "/")
	c.env = c.env.With(proc.Env{"GOOS": goos, "GOARCH": goarch})
	contents := fstest.MapFS{}
	if err := errors.Join(c.addManual(ctx, contents), c.addLicenses(ctx, contents)); err != nil {
		return "", nil, err
	}
	binary, err := c.compile(ctx, version)
	if err != nil {
		return "", nil, err
	}
	add(contents, executable("furrow", goos), binary, 0o755)

	name = fmt.Sprintf("furrow_%s_%s_%s", version, goos, goarch)
	var archive bytes.Buffer
	if goos == "windows" {
		w := zip.NewWriter(&archive)
		err = errors.Join(w.AddFS(contents), w.Close())
		return name + ".zip", archive.Bytes(), err
	}
	compressed := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressed)
	err = errors.Join(w.AddFS(contents), w.Close(), compressed.Close())
	return name + ".tar.gz", archive.Bytes(), err
}

// add puts a file and its folders among an archive's contents, where they have no owner and a fixed time.
func add(contents fstest.MapFS, name string, data []byte, mode fs.FileMode) {
	contents[name] = &fstest.MapFile{Data: data, Mode: mode, ModTime: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	if dir := path.Dir(name); dir != "." {
		add(contents, dir, nil, fs.ModeDir|0o755)
	}
}

func (c checkout) compile(ctx context.Context, version string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "furrow-release-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	binary := filepath.Join(scratch, "furrow")
	if err := c.run(ctx, "go", "build", "-ldflags=-s -w -X "+versionVariable+"="+version, "-o", binary, "."); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

// addManual adds the docs and the examples. It takes only what git tracks: an example that was run holds state.
func (c checkout) addManual(ctx context.Context, contents fstest.MapFS) error {
	listed, err := git.New(c.env).List(ctx, c.dir, "ls-files", "-z", "--", "README.md", "LICENSE", "terragrunt.hcl.example", "docs", "fixtures")
	if err != nil {
		return err
	}
	for _, name := range listed {
		data, err := os.ReadFile(filepath.Join(c.dir, name))
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if bytes.HasPrefix(data, []byte("#!")) {
			mode = 0o755
		}
		add(contents, name, data, mode)
	}
	return nil
}

var licenseFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)([-.]\w+)*$`)

// addLicenses adds the terms of Go and of the modules in the binary, most of which ask that a copy go with it.
func (c checkout) addLicenses(ctx context.Context, contents fstest.MapFS) error {
	const format = `{{if eq .ImportPath "runtime"}}Go{{"\t"}}{{.Root}}{{end}}` +
		`{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}{{"\t"}}{{.Dir}}{{end}}{{end}}`
	listed, err := proc.Output(ctx, proc.Command{Path: "go", Args: []string{"list", "-deps", "-f", format, "."}, Dir: c.dir, Env: c.env})
	if err != nil {
		return err
	}
	var text bytes.Buffer
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), "\t")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		fmt.Fprintf(&text, "==== %s\n\n", module)
		for _, entry := range entries {
			if entry.IsDir() || !licenseFile.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
				continue
			}
			terms, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return err
			}
			fmt.Fprintf(&text, "%s\n\n", bytes.TrimSpace(terms))
		}
	}
	add(contents, "THIRD_PARTY_LICENSES", text.Bytes(), 0o644)
	return nil
}
