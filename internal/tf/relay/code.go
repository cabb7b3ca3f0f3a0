package relay

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"
	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
)

// code is the configuration that a call acts on: that of the directory, or that inside a saved plan.
type code struct {
	// modules has an entry for each module call, by its key. The root module's key is empty.
	modules map[string]*module.Module
	states  []*state.File // those of a saved plan
	opaque  bool          // the call names a file that only the engine can read
}

func readCode(root module.Root, args engine.Args) (*code, error) {
	c := &code{modules: map[string]*module.Module{}}
	file := args.SavedPlan()
	if given := args.Positional(); args.Command() == "show" && len(given) > 0 {
		file = given[0]
	}
	if file != "" {
		return c, c.readPlan(root, root.Path(file))
	}
	manifest, err := root.Manifest()
	if err != nil {
		return nil, err
	}
	if args.Command() == "validate" && slices.ContainsFunc(manifest.Modules, func(m module.Installed) bool { return strings.HasPrefix(m.Key, "test.") }) {
		return nil, errors.New("tests have modules of their own")
	}
	return c, c.readInstalled(root, manifest, "", ".", map[string]*module.Module{})
}

// readInstalled adds a module and all that it calls. The manifest is finite, so that ends even if they call each other.
func (c *code) readInstalled(root module.Root, manifest *module.Manifest, key, dir string, byDir map[string]*module.Module) error {
	if byDir[dir] == nil {
		loaded, diags := root.LoadRendered(dir)
		if diags.HasErrors() {
			return errors.New("the module in " + dir + " cannot be read")
		}
		byDir[dir] = loaded
	}
	c.modules[key] = byDir[dir]
	for _, call := range byDir[dir].Calls() {
		record := manifest.Find(strings.TrimPrefix(key+"."+call.Name, "."))
		if record == nil {
			return errors.New("the module " + call.Name + " is not installed")
		}
		if err := c.readInstalled(root, manifest, record.Key, record.Dir, byDir); err != nil {
			return err
		}
	}
	return nil
}

func (c *code) readPlan(root module.Root, path string) error {
	snapshot, err := plan.ReadSnapshot(path)
	if c.opaque = errors.Is(err, plan.ErrOpaque); c.opaque {
		return nil
	} else if err != nil {
		return err
	}
	c.states = snapshot.States
	for key, sources := range snapshot.Modules {
		loaded, diags := root.Parse(sources)
		if diags.HasErrors() {
			return errors.New("a module in the saved plan cannot be read")
		}
		c.modules[key] = loaded
	}
	return nil
}

// blocksOf lists a module's top-level blocks of some types.
func blocksOf(m *module.Module, types ...string) []*hcl.Block {
	return slices.DeleteFunc(slices.Concat(m.Blocks, m.Overrides), func(block *hcl.Block) bool { return !slices.Contains(types, block.Type) })
}

// check refuses code for which the relay would make a difference.
func (c *code) check(args engine.Args, pins []module.Pin) error {
	if c.opaque && args.Is(engine.Applies) {
		return errors.New("only the engine can read the saved plan")
	}
	for _, m := range c.modules {
		if args.Is(engine.Applies) && hasNested(blocksOf(m, "resource", "removed"), "provisioner") {
			return errors.New("a provisioner would inherit " + variable + ", and may run an engine of its own")
		}
		if backend := m.Backend(); backend != nil && module.IsHosted(backend.Type) || hasNested(blocksOf(m, "terraform"), "state_store") {
			return errors.New("the backend may run the command elsewhere, or is a provider itself")
		}
		for _, required := range m.Providers() {
			if err := checkVersions(required, pins); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasNested reports whether one of the blocks holds a block of a type that takes one label.
func hasNested(blocks []*hcl.Block, blockType string) bool {
	return slices.ContainsFunc(blocks, func(block *hcl.Block) bool { return len(module.Blocks(block.Body, blockType, "type")) > 0 })
}

// mayBe reports whether a requirement can stand for a locked provider. It passes over the registry's host, whose default
// differs between the engines.
func mayBe(required module.Provider, pin module.Pin) bool {
	return strings.EqualFold(path.Base(required.Source), path.Base(pin.Source)) &&
		(!strings.Contains(required.Source, "/") || strings.EqualFold(path.Base(path.Dir(required.Source)), path.Base(path.Dir(pin.Source))))
}

// checkVersions uses the library of the engines, to which "~> 5" means less than it does to hashicorp/go-version.
func checkVersions(required module.Provider, pins []module.Pin) error {
	for _, pin := range pins {
		if required.Version == "" || !mayBe(required, pin) {
			continue
		}
		allowed, constraintErr := versions.MeetingConstraintsStringRuby(required.Version)
		locked, versionErr := versions.ParseVersion(pin.Version)
		if constraintErr != nil || versionErr != nil || !allowed.Has(locked) {
			return fmt.Errorf("%s %s does not meet %q", pin.Source, pin.Version, required.Version)
		}
	}
	return nil
}

// instances returns a number that the provider's configurations do not exceed, or 0 if there is none.
func (c *code) instances(pin module.Pin) int {
	if c.opaque {
		return 0
	}
	count := 1 // the root module has a default configuration, written or not
	for key, m := range c.modules {
		required := m.Providers()
		for _, block := range blocksOf(m, "provider") {
			if !slices.ContainsFunc(required, func(p module.Provider) bool { return slices.Contains(block.Labels, p.Name) && mayBe(p, pin) }) {
				continue
			}
			if module.Attribute(block.Body, "for_each") != nil {
				return 0
			}
			if key != "" || module.Attribute(block.Body, "alias") != nil {
				count++
			}
		}
	}
	return count
}

// selection lists the types that the code and the states name.
func (c *code) selection(states []*state.File) (selection, error) {
	words, declared, seen := map[string]bool{}, map[string]bool{}, map[*module.Module]bool{}
	for _, m := range c.modules {
		if seen[m] {
			continue
		}
		seen[m] = true
		for _, file := range m.Files { // which covers moved, import and removed blocks, and those of later engines
			addWords(words, file.Source)
		}
		typed := blocksOf(m, "resource", "data", "ephemeral", "action")
		for _, check := range blocksOf(m, "check") {
			typed = append(typed, module.Blocks(check.Body, "data", "type", "name")...)
		}
		for _, block := range typed {
			if len(block.Labels) > 0 {
				declared[block.Labels[0]] = true
			}
		}
	}
	for _, file := range states {
		if file.Opaque() {
			return selection{}, errors.New("only the engine can read the state")
		}
		for _, resource := range file.Resources {
			words[resource.Type] = true
		}
	}
	return selection{Trim: true, Words: slices.Collect(maps.Keys(words)), Declared: slices.Collect(maps.Keys(declared))}, nil
}

// addWords adds each run of the characters that the names of types are made of.
func addWords(words map[string]bool, text []byte) {
	for word := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return !isWordCharacter(r) }) {
		words[word] = true
	}
}

func isWordCharacter(r rune) bool {
	return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
