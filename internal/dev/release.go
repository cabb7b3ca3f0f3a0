package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/sys/files"
)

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
		if err := files.Write(filepath.Join(dist, name), data, 0o644); err != nil {
			return err
		}
		sums.WriteString(checksumLine(name, data))
		_, _ = fmt.Fprintln(c.stdout, filepath.Join(dist, name))
	}
	_, _ = fmt.Fprintln(c.stdout, sumsFile)
	return files.Write(sumsFile, []byte(sums.String()), 0o644)
}
