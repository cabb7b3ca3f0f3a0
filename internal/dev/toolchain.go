package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

const (
	// completeFile ends a kit's installation, and says what was installed. An empty one vouches for any version.
	completeFile = ".complete"
	cliConfig    = "cli.tfrc"
)

var errNoConda = errors.New("the tests and the linter need programs from conda-forge. " +
	"Install micromamba, mamba or conda, put it on PATH, and run this command again")

// A toolchain is a folder, shared by all checkouts, of the real programs that furrow is tested against.
type toolchain struct {
	dir string
	env proc.Env
	log io.Writer
}

func newToolchain(env proc.Env, log io.Writer) (toolchain, error) {
	dir := env["FURROW_TOOLCHAIN"]
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return toolchain{}, fmt.Errorf("%w; set FURROW_TOOLCHAIN to a folder for the test programs", err)
		}
		dir = filepath.Join(cache, "furrow-toolchain")
	}
	dir, err := filepath.Abs(dir)
	return toolchain{dir: dir, env: env, log: log}, err
}

func (t toolchain) path(parts ...string) string { return filepath.Join(t.dir, filepath.Join(parts...)) }

// provide installs the kits that are missing, and offers their programs and providers.
func (t toolchain) provide(ctx context.Context, kits ...kit) error {
	if err := os.MkdirAll(t.path("bin"), 0o777); err != nil {
		return err
	}
	lock := flock.New(t.path(".lock"))
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	for _, k := range kits {
		if err := t.install(ctx, k); err != nil {
			return fmt.Errorf("cannot install %s: %w", strings.Join(k.packages, ", "), err)
		}
		if err := errors.Join(t.offerPrograms(k), t.offerProviders(k)); err != nil {
			return err
		}
	}
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", t.path("mirror"))
	_, err := files.Update(t.path(cliConfig), []byte(config), 0o644)
	return err
}

func (t toolchain) install(ctx context.Context, k kit) error {
	wanted := strings.Join(append(slices.Clone(k.packages), k.npm), " ")
	if have, err := os.ReadFile(t.path(k.name, completeFile)); err == nil && (len(have) == 0 || string(have) == wanted) {
		return nil
	}
	conda, err := t.findConda()
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(t.log, "Installing %s into %s\n", strings.TrimSpace(wanted), t.path(k.name))
	if err := os.RemoveAll(t.path(k.name)); err != nil {
		return err
	}
	args := []string{"create", "--quiet", "--yes", "--prefix", t.path(k.name), "--override-channels", "--channel", "conda-forge"}
	if k.alone {
		args = append(args, "--no-deps")
	}
	if err := t.run(ctx, k, conda, append(args, k.packages...)...); err != nil {
		return err
	}
	if k.npm != "" {
		err := t.run(ctx, k, "npm", "install", "--global", "--prefix", t.path(k.name), "--loglevel=error", "--ignore-scripts", "--no-audit", "--no-fund", k.npm)
		if err != nil {
			return err
		}
	}
	return files.Write(t.path(k.name, completeFile), []byte(wanted), 0o644)
}

func (t toolchain) findConda() (string, error) {
	// An activated shell knows these programs as functions, and their files by these variables.
	for _, name := range []string{"micromamba", "mamba", t.env["MAMBA_EXE"], "conda", t.env["CONDA_EXE"]} {
		if path, err := proc.LookPath(name, t.dir, t.env); err == nil {
			return path, nil
		}
	}
	return "", errNoConda
}

func (t toolchain) run(ctx context.Context, k kit, program string, args ...string) error {
	env := t.env.With(proc.Env{"PATH": t.path(k.name, "bin") + string(os.PathListSeparator) + t.env["PATH"]})
	return proc.Run(ctx, proc.Command{Path: program, Args: args, Dir: t.dir, Env: env, Stdout: t.log, Stderr: t.log})
}

func (t toolchain) offerPrograms(k kit) error {
	for name, program := range k.programs {
		offered, target := t.path("bin", name), t.path(k.name, "bin", program)
		if k.npm != "" { // its first line would pick the machine's own Node.js
			script := fmt.Sprintf("#!/bin/sh\nexec %s %s \"$@\"\n", shellQuote(t.path(k.name, "bin", "node")), shellQuote(target))
			if _, err := files.Update(offered, []byte(script), 0o755); err != nil {
				return err
			}
		} else if current, _ := os.Readlink(offered); current != target {
			_ = os.Remove(offered) // Symlink reports what is still in the way
			if err := os.Symlink(target, offered); err != nil {
				return err
			}
		}
	}
	return nil
}

// offerProviders links the kit's providers into the mirror, under the default host name of each engine.
func (t toolchain) offerProviders(k kit) error {
	hosts := []string{"registry.terraform.io", "registry.opentofu.org"}
	providers := t.path(k.name, "plugins", hosts[0])
	if !files.Exists(providers) {
		return nil
	}
	return fs.WalkDir(os.DirFS(providers), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		for _, host := range hosts {
			link := t.path("mirror", host, name)
			if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
				return err
			}
			if err := os.Link(filepath.Join(providers, name), link); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		return nil
	})
}
