// Package patch replaces arguments of resources in modules that the user does not own, without editing their source.
package patch

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
)

// Patch is a change to one resource block.
type Patch struct {
	Type, Name string
	Key        string // of the module call, as in module.Installed; empty for the root module
	Body       []byte // arguments and nested blocks
	Range      hcl.Range
}

// Sources are the files of one module, by name.
type Sources map[string][]byte

// ReadSources reads the files that the engine reads in dir.
func ReadSources(dir string, openTofu bool) (Sources, error) {
	names, err := module.ConfigNames(dir, openTofu)
	if err != nil {
		return nil, err
	}
	sources := make(Sources, len(names))
	for _, name := range names {
		source, diags := module.Read(filepath.Join(dir, name))
		if diags.HasErrors() {
			return nil, syntax.Err(diags)
		}
		sources[name] = source
	}
	return sources, nil
}

// ByKey groups patches by their module call, and keeps their order.
func ByKey(patches []Patch) map[string][]Patch {
	groups := map[string][]Patch{}
	for _, p := range patches {
		groups[p.Key] = append(groups[p.Key], p)
	}
	return groups
}

// Edit returns a module's files with the patches made. A patch that matches no resource is an error, and so are two
// that set one argument.
func Edit(sources Sources, patches []Patch) (Sources, error) {
	edited, claimed := maps.Clone(sources), claims{map[string]hcl.Range{}, map[string]hcl.Range{}}
	for _, p := range patches {
		change, err := p.change(sources)
		if err != nil {
			return nil, err
		}
		if diags := p.claim(p.Type+"."+p.Name, change.body, claimed); diags.HasErrors() {
			return nil, syntax.Err(diags)
		}
		if err := p.edit(edited, change); err != nil {
			return nil, err
		}
	}
	return edited, nil
}

// change parses a patch's body, and puts the module's own expressions where it refers to them.
func (p Patch) change(sources Sources) (fragment, error) {
	change, err := p.parse(p.Body)
	if err != nil || !bytes.Contains(p.Body, []byte(Patched)) {
		return change, err
	}
	mod, diags := (&module.Module{OpenTofu: true}).With(sources) // they hold only what the engine reads
	if diags.HasErrors() {
		return fragment{}, fmt.Errorf("patching %s: %w", p.module(), syntax.Err(diags))
	}
	body, err := p.resolve(mod, change)
	if err != nil {
		return fragment{}, syntax.Err(syntax.Errorf(p.Range, "Cannot make the patch", "In %s.%s of %s, %v.", p.Type, p.Name, p.module(), err))
	}
	return p.parse(body)
}

func (p Patch) parse(body []byte) (fragment, error) {
	file, diags := syntax.Parse(p.Range.Filename, slices.Concat(body, []byte("\n")))
	if diags.HasErrors() {
		return fragment{}, syntax.Err(diags)
	}
	return fragment{file.Body.(*hclsyntax.Body), file.Bytes}, nil
}

// claims says, by path, which patch set an argument or a type of nested block, and which one patched within a block.
type claims struct{ set, entered map[string]hcl.Range }

// claim notes what a body sets below path, and refuses what an earlier patch has set. Blocks that are not merged
// argument by argument replace all of their type, so they count as one argument.
func (p Patch) claim(path string, body *hclsyntax.Body, earlier claims) hcl.Diagnostics {
	nested := blocksByType(body)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(body.Attributes)), slices.Sorted(maps.Keys(nested))) {
		argument, merged := path+"."+name, isSinglePlain(nested[name])
		first, taken := earlier.set[argument]
		if !taken && !merged {
			first, taken = earlier.entered[argument]
		}
		if taken {
			return syntax.Errorf(p.Range, "Two patches set one argument", "The patch at %s:%d sets %s in %s as well. Keep one.",
				first.Filename, first.Start.Line, argument, p.module())
		}
		if !merged {
			earlier.set[argument] = p.Range
			continue
		}
		earlier.entered[argument] = p.Range
		if diags := p.claim(argument, nested[name][0].Body, earlier); diags.HasErrors() {
			return diags
		}
	}
	return nil
}

// NotCalled is the error for a patch whose module call does not exist.
func NotCalled(p Patch) error {
	return syntax.Err(syntax.Errorf(p.Range, "Patch matches nothing",
		"%s is not called, or init has not installed it. Check the module argument.", p.module()))
}

func (p Patch) module() string {
	if p.Key == "" {
		return "the root module"
	}
	return module.CallAddress(p.Key)
}

// edit changes the resource's block, and its blocks in override files, which would otherwise win over the patch.
func (p Patch) edit(sources Sources, change fragment) error {
	matched, others := false, []string{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if !bytes.Contains(sources[name], []byte(p.Type)) {
			continue
		}
		file, diags := module.Parse(name, sources[name])
		if diags.HasErrors() {
			return fmt.Errorf("patching %s: %w", p.module(), syntax.Err(diags))
		}
		var edits []syntax.Edit
		for _, block := range module.Blocks(file.Body, "resource", "type", "name") {
			if block.Labels[0] != p.Type {
				continue
			}
			if block.Labels[1] != p.Name {
				others = append(others, block.Labels[1])
				continue
			}
			made, err := editResource(file, block, change, module.IsOverride(name))
			if err != nil {
				return syntax.Err(syntax.Errorf(p.Range, "Cannot make the patch", "In %s of %s, %v.", name, p.module(), err))
			}
			matched, edits = true, append(edits, made...)
		}
		if len(edits) > 0 {
			sources[name] = syntax.Splice(file.Bytes, edits)
		}
	}
	if matched {
		return nil
	}
	remedy := "Check the type, and the module argument."
	if len(others) > 0 {
		remedy = "Its resources of that type are: " + strings.Join(others, ", ") + "."
	}
	return syntax.Err(syntax.Errorf(p.Range, "Patch matches nothing", "There is no resource %s.%s in %s. %s", p.Type, p.Name, p.module(), remedy))
}

func editResource(file *hcl.File, block *hcl.Block, change fragment, override bool) ([]syntax.Edit, error) {
	if body, ok := file.Body.(*hclsyntax.Body); ok {
		i := slices.IndexFunc(body.Blocks, func(native *hclsyntax.Block) bool { return native.TypeRange == block.TypeRange })
		return editNative(file.Bytes, body.Blocks[i], change, override), nil
	}
	return editJSON(block, change, override)
}
