package module

import (
	"crypto/sha256"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/syntax"
	"furrow/internal/sys/files"
	"furrow/internal/sys/memo"
)

// A Cache parses each file once for each content that it has. The zero value is ready, and a nil one remembers nothing.
type Cache struct {
	parsed memo.Map[cacheKey, parsedFile]
}

type cacheKey struct {
	name    string
	content [sha256.Size]byte
}

type parsedFile struct {
	file  *hcl.File
	diags hcl.Diagnostics
}

func (c *Cache) parse(name string, source []byte) (*hcl.File, hcl.Diagnostics) {
	if c == nil {
		return Parse(name, source)
	}
	found, _ := c.parsed.Do(cacheKey{name, sha256.Sum256(source)}, func() (parsedFile, error) {
		file, diags := Parse(name, source)
		return parsedFile{file, diags}, nil
	})
	return found.file, found.diags
}

// Tree is a snapshot of a root module and of the modules below it. Callers share it and must not change it.
type Tree struct {
	Root
	// Written is what the user wrote: Terraform files and templates. Rendered is what the engine reads: the same
	// Terraform files, and what the templates were last rendered to. Without templates they are one.
	Written, Rendered *Module
	// Children are the modules that Rendered calls, at any depth, each after its caller.
	Children []*Child
}

// A Child is one call of a module.
type Child struct {
	Call
	Key    string // the names of the calls from the root down, joined by dots
	Parent *Child // nil for a call in the root module
	// Dir holds the called module's own files, or will after init. It is for Root.Path.
	Dir string
	// Module is the called module as its author wrote it. It is nil if it is not downloaded yet, or does not parse.
	Module *Module
	// Faults says why a module with templates does not parse.
	Faults hcl.Diagnostics
	// Installed is the module that the engine will read, which differs from Module if it is furrow's copy. It is nil
	// before init.
	Installed *Module
	// Local says that paths alone lead from the root to the module, so that no download does.
	Local bool
}

// Address is the call's address without instance keys, such as module.a.module.b.
func (c *Child) Address() string {
	if c.Parent == nil || c.Parent.Block == nil {
		return "module." + c.Name
	}
	return c.Parent.Address() + ".module." + c.Name
}

// HasTemplates reports whether the called module has templates.
func (c *Child) HasTemplates() bool {
	return c.Module != nil && len(c.Module.Templates) > 0 || c.Faults.HasErrors()
}

// IsRendered reports whether the engine reads a render of the module's templates.
func (c *Child) IsRendered() bool {
	return c.HasTemplates() && c.Installed != nil && len(c.Installed.Templates) == 0
}

// Code is the module whose calls and providers count: the render of one with templates, and otherwise Module.
func (c *Child) Code() *Module {
	if c.Module != nil && c.IsRendered() {
		return c.Installed
	}
	return c.Module
}

// Tree reads the root module and its children as they are on disk now. It fails only if the root module does not
// parse: the engine reports the faults of a child.
func (r Root) Tree() (*Tree, error) {
	rendered, diags := r.LoadRendered(".")
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	t := &Tree{Root: r, Written: rendered, Rendered: rendered, Children: r.Below(rendered.Calls()...)}
	if templates, _ := TemplateNames(r.Dir); len(templates) > 0 { // the folder has just been read
		if t.Written, diags = r.Load("."); diags.HasErrors() {
			// Commands on state work with the last render even if a template is broken, and the others say what is wrong.
			t.Written = rendered
		}
	}
	return t, nil
}

// Below returns the modules that some calls in the root module lead to, at any depth, each after its caller.
func (r Root) Below(calls ...Call) []*Child { return r.Walker().Below(nil, calls...) }

// maxCallDepth ends the search through modules that call each other by way of links, which the engine reports.
const maxCallDepth = 32

// A Walker finds the modules below a root module. It reads the engine's list of installed modules, and each folder, once.
type Walker struct {
	Root
	installed map[string]Installed       // by key; nil until it is needed
	loaded    map[string]*Module         // by directory
	faults    map[string]hcl.Diagnostics // of those with templates
}

// Walker returns a Walker that has read nothing yet.
func (r Root) Walker() *Walker {
	return &Walker{Root: r, loaded: map[string]*Module{}, faults: map[string]hcl.Diagnostics{}}
}

// Below returns the modules that some calls lead to, at any depth, each after its caller. parent makes the calls, and
// is nil for the root module.
func (w *Walker) Below(parent *Child, calls ...Call) (children []*Child) {
	for _, call := range calls {
		child := &Child{Call: call, Key: call.Name, Parent: parent, Local: IsLocal(call.Source)}
		caller := "."
		if parent != nil {
			child.Key, child.Local, caller = parent.Key+"."+call.Name, child.Local && parent.Local, parent.Dir
		}
		if child.Dir = w.sourceDir(child, caller); child.isEndless() {
			continue
		}
		child.Module = w.load(child.Dir)
		child.Faults = w.faults[filepath.Clean(child.Dir)]
		if record, found := w.record(child.Key); found && !record.outdatedBy(call) {
			child.Installed = w.load(record.Dir)
		}
		if children = append(children, child); child.Module != nil {
			children = append(children, w.Below(child, child.Code().WrittenCalls()...)...)
		}
	}
	return children
}

// isEndless reports whether a module calls itself, directly or not.
func (c *Child) isEndless() bool {
	depth := 0
	for above := c.Parent; above != nil; above = above.Parent {
		if depth++; above.Dir == c.Dir || depth > maxCallDepth {
			return true
		}
	}
	return false
}

func (w *Walker) record(key string) (Installed, bool) {
	if w.installed == nil {
		w.installed = map[string]Installed{}
		if manifest, err := w.Manifest(); err == nil { // init reports a damaged one
			for _, record := range manifest.Modules {
				w.installed[record.Key] = record
			}
		}
	}
	record, found := w.installed[key]
	return record, found
}

// load reads a folder with its templates. Without any, files that furrow rendered are code like the rest.
func (w *Walker) load(dir string) *Module {
	dir = filepath.Clean(dir)
	if _, done := w.loaded[dir]; !done {
		if templates, _ := TemplateNames(w.Path(dir)); len(templates) > 0 {
			w.loaded[dir], w.faults[dir] = w.Load(dir)
		} else {
			w.loaded[dir], _ = w.LoadRendered(dir)
		}
	}
	return w.loaded[dir]
}

// localDir joins a local source to its caller's folder. Like the engine it follows links, so that a ".." in the next
// source leads to the parent of the real folder.
func (w *Walker) localDir(caller, source string) string {
	dir, root := filepath.Join(caller, source), files.Resolve(w.Dir)
	if real := files.Resolve(w.Path(dir)); !filepath.IsAbs(dir) && real != filepath.Join(root, dir) && files.IsDir(real) {
		return files.Relative(root, real)
	}
	return dir
}

// sourceDir finds the unpatched files of a call, for Root.Path. It can do without the engine's record, as Terraform
// saves none of what it downloaded if it then refuses a call.
func (w *Walker) sourceDir(child *Child, caller string) string {
	record, _ := w.record(child.Key)
	original := w.OriginalDir(record)
	download := filepath.Join(w.DataDir(), "modules", child.Key)
	switch {
	case IsLocal(child.Source):
		return w.localDir(caller, child.Source)
	case child.Source == "" && IsLocal(record.Source): // the engine has computed a path
		return w.localDir(caller, record.Source)
	case strings.HasPrefix(original, filepath.ToSlash(download)+"/"): // a registry may name a subdirectory that the source does not show
		return filepath.Clean(original)
	}
	address, _, _ := strings.Cut(child.Source, "?")
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	_, subdirectory, _ := strings.Cut(address, "//")
	return filepath.Join(download, subdirectory)
}

// IsCurrent reports whether a child's Module is what its call asks for now, as far as the engine's record tells.
func (r Root) IsCurrent(child *Child) bool {
	manifest, err := r.Manifest()
	if IsLocal(child.Source) || err != nil {
		return err == nil
	}
	record := manifest.Find(child.Key)
	if record == nil || child.Computed {
		return record != nil
	}
	wanted, constraintErr := version.NewConstraint(child.Version)
	have, versionErr := version.NewVersion(record.Version)
	return strings.HasSuffix(record.Source, child.Source) && (child.Version == "" || constraintErr == nil && versionErr == nil && wanted.Check(have))
}

// DownloadDir is where init puts the package of a child that is not a path, or "" if it has not.
func (r Root) DownloadDir(child *Child) string {
	if dir := r.DataPath(filepath.Join("modules", child.Key)); !IsLocal(child.Source) && files.IsDir(dir) {
		return dir
	}
	return ""
}

// Contains reports whether the engine reads a top-level block that passes the test, in any module of the tree.
func (t *Tree) Contains(test func(*hcl.Block) bool) bool {
	return slices.ContainsFunc(t.Rendered.allBlocks(), test) ||
		slices.ContainsFunc(t.Children, func(c *Child) bool { return c.Module != nil && slices.ContainsFunc(c.Module.writtenBlocks(), test) })
}
