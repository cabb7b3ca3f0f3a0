package unit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-getter"
	"github.com/hashicorp/go-version"

	"furrow/internal/lang/syntax"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
	"furrow/render/patch"
)

// moduleFinder finds the files of a module call for a render that is not on disk, and so may never have been
// initialized. It downloads what is missing to a temporary directory.
type moduleFinder struct {
	root      module.Root
	engine    string
	rootCalls []module.Call
	manifest  *module.Manifest
	downloads map[download]string // the module's directory
	temporary []string
}

type download struct {
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
}

func (f Folder) newModuleFinder(files []workdir.File) (*moduleFinder, error) {
	written, err := workdir.OpenLedger(f.hook.Dir)
	if err != nil {
		return nil, err
	}
	templates, err := module.TemplateNames(f.hook.Dir)
	if err != nil {
		return nil, err
	}
	overlay := written.Pristine()
	for _, name := range templates { // what they declare is in files too
		overlay[name] = nil
	}
	for _, file := range files {
		overlay[file.Name] = file.Content
	}
	module, diags := module.LoadOver(f.hook.Dir, f.hook.OpenTofu, overlay)
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	manifest, err := f.root().Manifest()
	return &moduleFinder{
		root: f.root(), engine: f.engine, rootCalls: module.Calls(), manifest: manifest, downloads: map[download]string{},
	}, err
}

func (m *moduleFinder) close() {
	for _, dir := range m.temporary {
		_ = os.RemoveAll(dir)
	}
}

// find returns the directory of the module that a patch is for.
func (m *moduleFinder) find(ctx context.Context, p patch.Patch) (dir string, err error) {
	names, calls := strings.Split(p.Key, "."), m.rootCalls
	for i, name := range names {
		if i > 0 {
			parent, diags := module.LoadRendered(m.root.Path(dir), m.root.OpenTofu)
			if diags.HasErrors() {
				return "", syntax.Err(diags)
			}
			calls = parent.Calls()
		}
		call, found := module.FindCall(calls, name)
		if !found {
			return "", patch.NotCalled(p)
		}
		if dir, err = m.follow(ctx, dir, strings.Join(names[:i+1], "."), call); err != nil {
			return "", err
		}
	}
	return m.root.Path(dir), nil
}

// follow returns the directory of one call, made from the directory parent, for root.Path.
func (m *moduleFinder) follow(ctx context.Context, parent, key string, call module.Call) (string, error) {
	record := m.manifest.Find(key)
	switch {
	case module.IsLocal(call.Source):
		return filepath.Join(parent, call.Source), nil
	case record != nil && (call.Computed || strings.HasSuffix(record.Source, call.Source) && satisfies(record.Version, call.Version)):
		return patch.OriginalDir(m.root, *record), nil
	case call.Computed:
		return "", fmt.Errorf("%s has a source that the engine computes: run init first", module.CallAddress(key))
	}
	wanted := download{call.Source, call.Version}
	if m.downloads[wanted] == "" {
		dir, err := m.download(ctx, wanted)
		if err != nil {
			return "", fmt.Errorf("fetching %s: %w", module.CallAddress(key), err)
		}
		m.downloads[wanted] = dir
	}
	return m.downloads[wanted], nil
}

func satisfies(installed, constraint string) bool {
	wanted, err1 := version.NewConstraint(constraint)
	have, err2 := version.NewVersion(installed)
	return constraint == "" || err1 == nil && err2 == nil && wanted.Check(have)
}

// download has the engine fetch a module, which knows the user's credentials and registries.
func (m *moduleFinder) download(ctx context.Context, wanted download) (string, error) {
	dir, err := os.MkdirTemp("", "furrow-module-")
	if err != nil {
		return "", err
	}
	m.temporary = append(m.temporary, dir)
	caller, err := json.Marshal(map[string]map[string]download{"module": {"patched": wanted}})
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "main.tf.json"), caller, 0o600); err != nil {
		return "", err
	}
	scratch := module.Root{Dir: dir, Env: engine.WithoutStanding(m.root.Env).With(map[string]string{"TF_DATA_DIR": ".terraform"})}
	_, failure := proc.Output(ctx, proc.Command{Path: m.engine, Args: []string{"get", "-no-color"}, Dir: dir, Env: scratch.Env})
	if manifest, err := scratch.Manifest(); err == nil && manifest.Find("patched") != nil {
		return scratch.Path(manifest.Find("patched").Dir), nil
	}
	// Terraform objects to a call without arguments after it has fetched the module, and then writes no manifest.
	_, subdir := getter.SourceDirSubdir(wanted.Source)
	fetched := filepath.Join(dir, ".terraform", "modules", "patched", subdir)
	if names, _ := module.ConfigNames(fetched, m.root.OpenTofu); len(names) > 0 {
		return fetched, nil
	}
	return "", cmp.Or(failure, errors.New("the engine installed nothing"))
}
