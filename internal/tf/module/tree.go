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
	// Installed is the module that the engine will read, which differs from Module if it is a patched copy. It is nil
	// before init.
	Installed *Module
	// Local says that paths alone lead from the root to the module, so that no download does.
	Local bool
}

// Top is the call in the root module through which the child is reached.
func (c *Child) Top() *Child {
	for c.Parent != nil {
		c = c.Parent
	}
	return c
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
func (r Root) Below(calls ...Call) []*Child {
	if len(calls) == 0 {
		return nil
	}
	w := treeWalker{root: r, installed: map[string]Installed{}, loaded: map[string]*Module{}}
	if manifest, err := r.Manifest(); err == nil { // init reports a damaged one
		for _, record := range manifest.Modules {
			w.installed[record.Key] = record
		}
	}
	w.visit(nil, calls, []string{"."})
	return w.children
}

// maxCallDepth ends the search through modules that call each other by way of links, which the engine reports.
const maxCallDepth = 32

type treeWalker struct {
	root      Root
	installed map[string]Installed // by key
	loaded    map[string]*Module   // by directory
	children  []*Child
}

// visit adds the calls of one module. above holds the directories on the way to that module, its own last.
func (w *treeWalker) visit(parent *Child, calls []Call, above []string) {
	for _, call := range calls {
		child := &Child{Call: call, Key: call.Name, Parent: parent, Local: IsLocal(call.Source)}
		if parent != nil {
			child.Key, child.Local = parent.Key+"."+call.Name, child.Local && parent.Local
		}
		dir := w.sourceDir(child, above[len(above)-1])
		if slices.Contains(above, dir) || len(above) > maxCallDepth {
			continue
		}
		child.Dir, child.Module = dir, w.load(dir)
		if record, found := w.installed[child.Key]; found && !record.outdatedBy(call) {
			child.Installed = w.load(record.Dir)
		}
		if w.children = append(w.children, child); child.Module != nil {
			w.visit(child, child.Module.Calls(), append(slices.Clip(above), dir))
		}
	}
}

func (w *treeWalker) load(dir string) *Module {
	dir = filepath.Clean(dir)
	if _, done := w.loaded[dir]; !done {
		w.loaded[dir], _ = w.root.LoadRendered(dir)
	}
	return w.loaded[dir]
}

// sourceDir finds the unpatched files of a call, for Root.Path. It can do without the engine's record, as Terraform
// saves none of what it downloaded if it then refuses a call.
func (w *treeWalker) sourceDir(child *Child, caller string) string {
	record := w.installed[child.Key]
	download := filepath.Join(w.root.DataDir(), "modules", child.Key)
	switch {
	case IsLocal(child.Source):
		return filepath.Join(caller, child.Source)
	case child.Source == "" && IsLocal(record.Source): // the engine has computed a path
		return filepath.Join(caller, record.Source)
	case strings.HasPrefix(record.Dir, filepath.ToSlash(download)+"/"): // a registry may name a subdirectory that the source does not show
		return filepath.Clean(record.Dir)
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
	return slices.ContainsFunc(t.Rendered.allBlocks(), test) || containsBlock(t.Children, test)
}

func containsBlock(children []*Child, test func(*hcl.Block) bool) bool {
	return slices.ContainsFunc(children, func(c *Child) bool { return c.Module != nil && slices.ContainsFunc(c.Module.allBlocks(), test) })
}
