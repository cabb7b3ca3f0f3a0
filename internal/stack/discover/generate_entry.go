package discover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/unit/workdir"
)

// An entry is a unit or stack block.
type entry struct {
	config.StackEntry
	stack  *config.Stack
	origin string // the directory from which the stack file was copied; empty unless it is nested
	isUnit bool
}

func (e entry) String() string {
	if e.isUnit {
		return fmt.Sprintf("unit %q", e.Name)
	}
	return fmt.Sprintf("stack %q", e.Name)
}

// fetch returns the directory that holds an entry's source.
func (g Generator) fetch(ctx context.Context, e entry) (string, error) {
	address, err := source.Overrides{Map: g.SourceMap}.Apply(e.Source, true)
	if err != nil {
		return "", err
	}
	base, err := g.base(e, address)
	if err != nil {
		return "", err
	}
	from, err := g.Fetcher.Fetch(ctx, address, base, g.Env)
	if err != nil {
		return "", err
	}
	return from, g.validate(e, from)
}

// base returns the directory at which a source starts. For a nested stack Terragrunt 1.0 takes the generated directory,
// and its experiment stack-dependencies the one from which the stack was copied. Either works here, in that order.
func (g Generator) base(e entry, address string) (string, error) {
	here, original := source.LocalDir(address, e.stack.Dir), ""
	if e.origin != "" && here != "" {
		original = source.LocalDir(address, e.origin)
	}
	switch {
	case here == "":
	case files.IsDir(here):
		// What lies in the stack's own directory was copied with it.
		if original != here && files.IsDir(original) && !files.Within(e.origin, original) {
			g.Log.Warn(fmt.Sprintf("The source of %s in %s can mean two directories. It is taken from %s, not from %s.",
				e, e.stack.Path, here, original))
		}
	case files.IsDir(original):
		return e.origin, nil
	case original != "" && original != here:
		return "", fmt.Errorf("its source is not a directory, neither as %s nor as %s", here, original)
	default:
		return "", fmt.Errorf("its source, %s, is not a directory; a relative source starts at %s", here, e.stack.Dir)
	}
	return e.stack.Dir, nil
}

// write copies an entry's source, with the files that its block adds, and returns the names in the source.
func (g Generator) write(ctx context.Context, e entry, from string) ([]string, error) {
	mirror := workdir.Mirror{From: from, To: e.Dir, Added: map[string]workdir.AddedFile{}}
	for _, file := range e.Files {
		mode := fs.FileMode(0o644)
		if file.Secret {
			mode = 0o600
		}
		if file.Content != nil {
			mirror.Added[file.Name] = workdir.AddedFile{Content: file.Content, Mode: mode}
		} else if err := removeIfGenerated(filepath.Join(e.Dir, file.Name), filepath.Join(from, file.Name)); err != nil {
			return nil, err
		}
	}
	return mirror.Update(ctx)
}

// added is the text of the files that the block adds to its source.
func (e entry) added() string {
	var text []byte
	for _, file := range e.Files {
		text = append(text, file.Content...)
	}
	return string(text)
}

// removeIfGenerated deletes a file that Terragrunt wrote for a block, since its manifests leave those out.
// It spares one that a person wrote, and one that the source is about to replace.
func removeIfGenerated(file, original string) error {
	content, _ := os.ReadFile(file)
	header, _, _ := bytes.Cut(bytes.ToLower(content), []byte("\n"))
	if !bytes.HasPrefix(header, []byte("#")) || !bytes.Contains(header, []byte("generated")) || files.Exists(original) {
		return nil
	}
	return os.Remove(file)
}

func (g Generator) validate(e entry, from string) error {
	if !files.IsDir(from) {
		return errors.New("its source is not a directory")
	}
	if e.Dir == e.stack.Dir && files.Exists(filepath.Join(from, config.StackFile)) {
		return errors.New("it would overwrite the stack file itself; give it another path")
	}
	wanted, valid := config.StackFile, files.Exists(filepath.Join(from, config.StackFile))
	if e.isUnit {
		wanted, valid = config.UnitFile, g.holdsUnit(from)
	}
	if valid || g.NoValidate || e.NoValidation || e.NoDotTerragruntStack {
		return nil
	}
	return fmt.Errorf("its source has no %s; correct the source, or set no_validation = true", wanted)
}

func (g Generator) holdsUnit(dir string) bool {
	names := []string{config.UnitFile, config.UnitFileJSON, g.Walker.ConfigName}
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && files.Exists(filepath.Join(dir, name)) })
}
