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
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"furrow/internal/atomicfile"
	"furrow/internal/proc"
)

const versionVariable = "furrow/cli.version"

var releaseVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func releaseTargets() []string {
	return []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
}

// release writes an archive for each target, or for all, and then their checksums. Equal sources give equal bytes.
func (c checkout) release(ctx context.Context, version string, targets []string) error {
	if !releaseVersion.MatchString(version) {
		return fmt.Errorf("%q is not a version such as 1.2.0 or 1.2.0-rc1", version)
	}
	version = strings.TrimPrefix(version, "v")
	if len(targets) == 0 {
		targets = releaseTargets()
	}
	for _, target := range targets {
		if !slices.Contains(releaseTargets(), target) {
			return fmt.Errorf("%q is not one of %s", target, strings.Join(releaseTargets(), ", "))
		}
	}
	dist := filepath.Join(c.dir, "dist")
	if err := os.MkdirAll(dist, 0o777); err != nil {
		return err
	}
	sumsFile := filepath.Join(dist, "furrow_"+version+"_SHA256SUMS")
	if err := os.RemoveAll(sumsFile); err != nil { // a release that stops halfway has none
		return err
	}
	var sums strings.Builder
	for _, target := range targets {
		name, data, err := c.buildArchive(ctx, version, target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		if err := atomicfile.Write(filepath.Join(dist, name), data, 0o644); err != nil {
			return err
		}
		sums.WriteString(checksumLine(name, data))
		_, _ = fmt.Fprintln(c.stdout, filepath.Join(dist, name))
	}
	_, _ = fmt.Fprintln(c.stdout, sumsFile)
	return atomicfile.Write(sumsFile, []byte(sums.String()), 0o644)
}

func (c checkout) buildArchive(ctx context.Context, version, target string) (name string, data []byte, err error) {
	goos, goarch, _ := strings.Cut(target, "/")
	scratch, err := os.MkdirTemp("", "furrow-release-")
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	binary := filepath.Join(scratch, executable("furrow", goos))
	c.env = c.env.With(proc.Env{"GOOS": goos, "GOARCH": goarch})
	if err := c.run(ctx, "go", "build", "-ldflags=-s -w -X "+versionVariable+"="+version, "-o", binary, "."); err != nil {
		return "", nil, err
	}
	contents, err := c.releaseFiles(binary)
	if err != nil {
		return "", nil, err
	}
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

// releaseFiles holds the archive's contents in memory, where they have no owner and a fixed time.
func (c checkout) releaseFiles(binary string) (fs.FS, error) {
	modes := map[string]fs.FileMode{binary: 0o755}
	for _, name := range []string{"README.md", "LICENSE"} {
		if file := filepath.Join(c.dir, name); exists(file) {
			modes[file] = 0o644
		}
	}
	contents := fstest.MapFS{}
	for file, mode := range modes {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		contents[filepath.Base(file)] = &fstest.MapFile{Data: data, Mode: mode, ModTime: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	}
	return contents, nil
}
