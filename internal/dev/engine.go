package main

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

const openTofuReleases = "https://github.com/opentofu/opentofu/releases/download"

// engine returns the path of OpenTofu or Terraform. If the machine has neither, it installs OpenTofu: from
// conda-forge where it can, and otherwise from the releases at the given address.
func (t toolchain) engine(ctx context.Context, releases string) (string, error) {
	downloaded := t.path("opentofu-"+openTofuVersion, executable("tofu", runtime.GOOS))
	for _, name := range []string{"tofu", "terraform", t.path("bin", "tofu"), downloaded} {
		if path, err := proc.LookPath(name, t.dir, t.env); err == nil {
			return path, nil
		}
	}
	k := engineKit()
	condaErr := t.provide(ctx, k)
	if path, err := proc.LookPath(t.path(k.name, "bin", "tofu"), t.dir, t.env); condaErr == nil && err == nil {
		return path, nil
	} else if errors.Is(condaErr, errNoConda) {
		condaErr = nil
	}
	_, _ = fmt.Fprintf(t.log, "Downloading OpenTofu %s to %s\n", openTofuVersion, downloaded)
	if err := downloadOpenTofu(ctx, releases, downloaded); err != nil {
		return "", fmt.Errorf("cannot obtain OpenTofu; put tofu or terraform on PATH and run this command again: %w", errors.Join(condaErr, err))
	}
	return downloaded, nil
}

func downloadOpenTofu(ctx context.Context, releases, target string) error {
	folder := releases + "/v" + openTofuVersion + "/"
	name := fmt.Sprintf("tofu_%s_%s_%s.zip", openTofuVersion, runtime.GOOS, runtime.GOARCH)
	sums, err := download(ctx, folder+"tofu_"+openTofuVersion+"_SHA256SUMS")
	if err != nil {
		return err
	}
	data, err := download(ctx, folder+name)
	if err != nil {
		return err
	}
	if !strings.Contains(string(sums)+"\n", checksumLine(name, data)) {
		return fmt.Errorf("%s does not have the checksum that its release lists", name)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	program, err := fs.ReadFile(archive, filepath.Base(target))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	return files.Write(target, program, 0o755)
}

// checksumLine has the format of sha256sum.
func checksumLine(name string, data []byte) string {
	return fmt.Sprintf("%x  %s\n", sha256.Sum256(data), name)
}

func download(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
