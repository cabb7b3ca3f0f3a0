// Package engine knows OpenTofu and Terraform from the outside: which one to run, its command line, and what it prints.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/go-version"

	"furrow/internal/sys/memo"
	"furrow/internal/sys/proc"
)

// Engine is an OpenTofu or Terraform program.
type Engine struct {
	// Path is the program as the user named it.
	Path string
	// OpenTofu is a guess from the program's name for as long as Version is nil.
	OpenTofu bool
	// Version is nil until the engine has been asked, which costs a process.
	Version *version.Version
}

// AtLeast reports whether the engine is known to be that version or later. Pre-releases count as their release.
func (e Engine) AtLeast(major, minor int) bool {
	if e.Version == nil {
		return false
	}
	v := e.Version.Segments()
	return v[0] > major || v[0] == major && v[1] >= minor
}

var plainName = regexp.MustCompile(`(?i)^((open)?tofu|terraform)[-_v.\d]*(\.exe)?$`)

// IsWrapper reports whether a program's name suggests that it does more than an engine, such as supplying credentials.
func IsWrapper(path string) bool { return path != "" && !plainName.MatchString(filepath.Base(path)) }

// Assumed is the engine to render for where none is installed. name is that of --tf-path, or empty.
func Assumed(name string) Engine {
	return Engine{Path: cmp.Or(name, "tofu"), OpenTofu: !strings.Contains(filepath.Base(name), "terraform")}
}

// Finder identifies engines, asking each one at most once. Its zero value is ready to use.
type Finder struct {
	// VersionFiles are further names of files through which a version manager picks the engine for a directory.
	VersionFiles []string

	found memo.Map[string, Engine]
}

// Locate finds the engine that name means in dir, and runs it only to choose between two. An empty name means tofu if
// that works, and otherwise terraform.
func (f *Finder) Locate(ctx context.Context, name, dir string, env proc.Env) (Engine, error) {
	if name != "" {
		if _, err := proc.LookPath(name, dir, env); err != nil {
			return Engine{}, fmt.Errorf("cannot find the engine set by --tf-path or terraform_binary: %w", err)
		}
		return Assumed(name), nil
	}
	_, noTofu := proc.LookPath("tofu", dir, env)
	_, noTerraform := proc.LookPath("terraform", dir, env)
	switch {
	case noTofu != nil && noTerraform != nil:
		return Engine{}, errors.New("neither tofu nor terraform is on PATH: install one, or name it with --tf-path")
	case noTerraform != nil:
		return Engine{Path: "tofu", OpenTofu: true}, nil
	case noTofu == nil:
		if engine, err := f.identify(ctx, "tofu", dir, env); err == nil || ctx.Err() != nil {
			return engine, err
		}
	}
	return Engine{Path: "terraform"}, nil
}

// Find is Locate, with the version filled in.
func (f *Finder) Find(ctx context.Context, name, dir string, env proc.Env) (Engine, error) {
	engine, err := f.Locate(ctx, name, dir, env)
	if err != nil {
		return Engine{}, err
	}
	return f.identify(ctx, engine.Path, dir, env)
}

func (f *Finder) identify(ctx context.Context, name, dir string, env proc.Env) (Engine, error) {
	path, err := proc.LookPath(name, dir, env)
	if err != nil {
		return Engine{}, err
	}
	engine, err := f.found.Do(path+"\x00"+f.pinnedVersions(dir), func() (Engine, error) { return ask(ctx, name, dir, env) })
	engine.Path = name
	return engine, err
}

// pinnedVersions is the content of every file from which a version manager could choose the engine for dir.
func (f *Finder) pinnedVersions(dir string) string {
	names := append([]string{".terraform-version", ".opentofu-version", ".tool-versions", "mise.toml", ".mise.toml"}, f.VersionFiles...)
	var pins strings.Builder
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		for _, name := range names {
			if content, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
				fmt.Fprintf(&pins, "%s\x00%s\x00", name, content)
			}
		}
	}
	return pins.String()
}

var versionLine = regexp.MustCompile(`(?m)^(OpenTofu|Terraform) v(\d\S*)`)

// ask runs a program to learn which engine it is.
func ask(ctx context.Context, name, dir string, env proc.Env) (Engine, error) {
	// The user's TF_CLI_ARGS would break -version, and the update check would use the network.
	env = env.With(map[string]string{allCommandsVariable: "", "CHECKPOINT_DISABLE": "1"})
	out, err := proc.Output(ctx, proc.Command{Path: name, Args: []string{"-version"}, Dir: dir, Env: env})
	if err != nil {
		return Engine{}, fmt.Errorf("asking the engine for its version: %w", err)
	}
	if match := versionLine.FindSubmatch(out); match != nil {
		if v, err := version.NewVersion(string(match[2])); err == nil {
			return Engine{OpenTofu: string(match[1]) == "OpenTofu", Version: v}, nil
		}
	}
	return Engine{}, fmt.Errorf("%s -version names neither OpenTofu nor Terraform: check --tf-path and terraform_binary", name)
}
