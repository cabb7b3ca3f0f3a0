package config

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/funcs"
	"furrow/internal/sys/files"
	"furrow/internal/sys/memo"
)

// Loader reads configurations for one invocation, and remembers what it has read, so a new
// invocation needs a new one. It is safe for concurrent use.
type Loader struct {
	invocation Invocation
	services   Services
	log        *slog.Logger

	functions *hcl.EvalContext // the functions that need no binding
	bindings  map[string]binding

	// What is known of files.
	units    memo.Map[string, *Unit]     // by the path of the configuration file
	lookups  memo.Map[lookupKey, string] // see findUnit
	files    memo.Map[fileKey, *file]
	openings memo.Map[string, *hclsyntax.Body] // see parseOutline
	readings sync.Map                          // see sharedReading
	existing memo.Map[string, bool]
	searches memo.Map[searchKey, string]

	// What is known of symbolic links.
	realDirs  memo.Map[string, string]
	canonical memo.Map[[2]string, *Unit] // by the path through a link, and the path that it leads to

	// What programs and services have answered.
	commands   memo.Map[string, string]
	plainTexts memo.Map[string, string]
	identities memo.Map[identityKey, string]
	repoRoots  memo.Map[string, string]

	warnings sync.Map // a set of the messages that were logged
	waits    waitGraph
	secrets  secretOrigins
}

type fileKey struct {
	path   string
	schema *blockSchema
}

type lookupKey struct{ path, firstName string }

// NewLoader returns a loader. It reads nothing yet.
func NewLoader(invocation Invocation, services Services) *Loader {
	l := &Loader{
		invocation: invocation,
		services:   services,
		log:        services.Log,
		functions:  &hcl.EvalContext{Functions: funcs.Terragrunt()},
		bindings:   newBindings(),
	}
	if l.log == nil {
		l.log = slog.New(slog.DiscardHandler)
	}
	return l
}

// NewQuietLoader returns a loader for a first look at a repository. Whatever would run a program or ask a service fails in it.
func NewQuietLoader(invocation Invocation) *Loader {
	invocation.Command = "find"
	l := NewLoader(invocation, Services{})
	maps.DeleteFunc(l.bindings, func(name string, _ binding) bool { return callsService(name) || name == "get_working_dir" })
	return l
}

// Unit returns the unit of a configuration file, or of the one in a directory. One file
// always gives the same pointer. If there is no such file, the error is an [fs.ErrNotExist].
func (l *Loader) Unit(path string) (*Unit, error) {
	path, err := l.absolute(path)
	if err != nil {
		return nil, err
	}
	if name := l.invocation.ConfigName; name != "" && name != UnitFile {
		return l.findUnit(path, name)
	}
	return l.findUnit(path, UnitFileJSON, UnitFile)
}

// findUnit takes path as a file, or else takes the first of names in that directory.
func (l *Loader) findUnit(path string, names ...string) (*Unit, error) {
	found, err := l.lookups.Try(lookupKey{path, names[0]}, func() (string, error) { return findConfig(path, names...) })
	if err != nil {
		return nil, err
	}
	return l.units.Do(found, func() (*Unit, error) {
		t := newTree(found, unitSchema())
		t.outline = onlyLists(l.invocation.Command) && filepath.Ext(found) != ".json"
		return &Unit{Path: found, Dir: t.dir, loader: l, tree: t}, nil
	})
}

func findConfig(path string, names ...string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return "", &notFoundError{path + " does not exist"}
	case err != nil:
		return "", err
	case !info.IsDir():
		return path, nil
	}
	for _, name := range names {
		candidate := filepath.Join(path, name)
		if _, err := os.Stat(candidate); !errors.Is(err, fs.ErrNotExist) {
			return candidate, err
		}
	}
	if names[0] == UnitFileJSON {
		names = names[1:] // the message names the usual file
	}
	return "", &notFoundError{fmt.Sprintf("there is no %s in %s", names[0], path)}
}

func (l *Loader) absolute(path string) (string, error) {
	if l.invocation.ProcessDir == "" {
		return filepath.Abs(path)
	}
	return files.From(l.invocation.ProcessDir, path), nil
}

// parse reads a file once, however many units include it.
func (l *Loader) parse(path string, schema *blockSchema) (*file, error) {
	key := fileKey{path, schema}
	f, err := l.files.Do(key, func() (*file, error) { return parseFile(path, schema) })
	if err != nil && !files.Exists(path) {
		l.files.Forget(key) // something may yet generate it
	}
	return f, err
}

// forget drops what is known of a file that is about to be generated, or just was.
func (l *Loader) forget(path string, schema *blockSchema) {
	l.files.Forget(fileKey{path, schema})
	l.readings.Delete(path)
	l.existing.Forget(path)
}

func (l *Loader) warnOnce(message string) {
	if _, seen := l.warnings.LoadOrStore(message, true); !seen {
		l.log.Warn(message)
	}
}
