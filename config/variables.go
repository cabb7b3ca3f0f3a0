package config

import (
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// variables builds the variables that an expression refers to. One that is out of scope is
// left out, for HCL to report.
func (p *pass) variables(s *scope, e *expression) (map[string]cty.Value, error) {
	if len(e.usage.names) == 0 {
		return nil, nil
	}
	variables := make(map[string]cty.Value, len(e.usage.names))
	for _, name := range e.usage.names {
		v, ok, err := p.variable(s, e, name, e.usage.parts[name])
		if err != nil {
			return nil, err
		}
		if ok {
			variables[name] = v
		}
	}
	return variables, nil
}

func (p *pass) variable(s *scope, e *expression, name string, used *usage) (v cty.Value, ok bool, err error) {
	switch {
	case name == "values" && e.sees&seesValues != 0:
		return p.valuesBeside(s.file)
	case name == "local" && e.sees&seesLocal != 0:
		if missing := slices.IndexFunc(used.names, func(name string) bool { return s.file.locals[name] == nil }); missing >= 0 && e.isLocal {
			name := used.names[missing]
			return v, false, errorAt(used.parts[name].at, "Unknown local", "The locals block of this file does not define %q.", name)
		}
		if v, err = p.locals(s, used); err == nil && v.IsNull() {
			v = cty.EmptyObjectVal
		}
	case name == "feature" && e.sees&seesFeature != 0:
		v, err = p.featureVariable(s)
	case name == "include" && e.sees&seesInclude != 0:
		return p.includeVariable(s, used)
	case name == "dependency" && e.sees&seesDependency != 0:
		if v, err = p.dependencyVariable(s, used); err == nil && p.outputs != nil && !v.IsWhollyKnown() {
			if v = e.withUncertainNames(v, used); syntax.GoesByOrder(e.syntax) {
				v = value.WithoutPartialSets(v)
			}
		}
	case name == "dependency" && e.isLocal:
		err = errorAt(used.at, "Dependency in locals", "Locals are evaluated before outputs are read. Refer to the dependency where the value is used.")
	case (name == "unit" || name == "stack") && e.sees&seesEntries != 0:
		v, err = p.entryPaths(s, name, used)
	default:
		v, ok = e.iteration.lookup(name)
		return v, ok, checkVariable(name, used)
	}
	return v, true, err
}

// locals returns an object of the used locals of a file, or null if it has none at all.
func (p *pass) locals(s *scope, used *usage) (cty.Value, error) {
	if len(s.file.locals) == 0 {
		return cty.NullVal(anyKind), nil
	}
	var wanted []*expression
	if used.whole {
		wanted = s.file.root.all("locals")[0].attrs
	} else {
		for _, name := range used.names {
			if local, ok := s.file.locals[name]; ok {
				wanted = append(wanted, local)
			}
		}
	}
	return p.object(s, wanted)
}

// allLocals evaluates the locals of every file of a unit's tree.
func (p *pass) allLocals(t *tree) error {
	scopes, err := p.scopes(t)
	for _, s := range scopes {
		_, localsErr := p.locals(s, everyName())
		err = also(err, localsErr)
	}
	return err
}

func (p *pass) object(s *scope, attrs []*expression) (cty.Value, error) {
	var errs error
	object := make(map[string]cty.Value, len(attrs))
	for _, attr := range attrs {
		v, err := p.value(s, attr)
		object[attr.name], errs = v, also(errs, err)
	}
	if errs != nil {
		return cty.NilVal, errs
	}
	return cty.ObjectVal(object), nil
}

// valuesBeside reads the values file in a file's directory, if there is one.
func (p *pass) valuesBeside(f *file) (cty.Value, bool, error) {
	path := filepath.Join(f.dir, ValuesFile)
	if !p.exists(path) {
		return cty.NilVal, false, nil
	}
	r := p.read(path)
	return r.value, true, r.err
}

// includeVariable shows the exposed parents of a file. A lone include without a label is
// the variable itself.
func (p *pass) includeVariable(s *scope, used *usage) (cty.Value, bool, error) {
	p.reach |= onUnit
	if s.isParent {
		return cty.NilVal, false, nil
	}
	parents, err := p.parents(s.tree)
	if err != nil || len(parents) == 0 {
		return cty.NilVal, false, err
	}
	if len(parents) == 1 && parents[0].label == "" && parents[0].exposed {
		v, err := p.exposed(parents[0].scope, used)
		return v, true, err
	}
	exposed := map[string]cty.Value{}
	for _, parent := range parents {
		if part := used.of(parent.label); part != nil && parent.exposed {
			if exposed[parent.label], err = p.exposed(parent.scope, part); err != nil {
				return cty.NilVal, false, err
			}
		}
	}
	return cty.ObjectVal(exposed), true, nil
}

// exposed returns the used part of a parent, unmerged.
func (p *pass) exposed(s *scope, used *usage) (cty.Value, error) {
	locals := cty.NullVal(anyKind)
	if part := used.of("locals"); part != nil {
		var err error
		if locals, err = p.locals(s, part); err != nil {
			return cty.NilVal, err
		}
		locals = p.blankIdle(locals)
	}
	want := selection{}
	if !used.whole {
		if slices.Equal(used.names, []string{"locals"}) {
			return cty.ObjectVal(map[string]cty.Value{"locals": value.Loose(locals)}), nil
		}
		want = selecting(used.names...)
	}
	document, err := p.document(s, want)
	if err != nil {
		return cty.NilVal, err
	}
	document.locals = locals
	// Only a reference that names outputs reads them, so that the rest of a parent serves before its dependencies have run.
	read := slices.DeleteFunc(slices.Clone(document.all("dependency")), func(b *block) bool {
		return used.parts["dependency"] == nil || !used.parts["dependency"].parts[b.label].reaches("outputs")
	})
	if len(read) > 0 && s.tree.outline {
		return cty.NilVal, p.abort(errOutline)
	}
	outputs, err := p.outputsByLabel(s, read, used.of("dependency"))
	if err != nil {
		return cty.NilVal, err
	}
	return p.shown(document, outputs), nil
}

// A usage is the part of an object that an expression refers to: all of it, or some of its
// attributes, each with a usage of its own. Only that part is evaluated.
type usage struct {
	whole bool
	names []string
	parts map[string]*usage
	at    hcl.Range // of the first reference
}

func everyName() *usage { return &usage{whole: true} }

// usageDepth reaches the end of include.root.dependency.vpc["eu"].outputs.id.
const usageDepth = 7

func (u *usage) add(reference hcl.Traversal) {
	for _, step := range reference[:min(len(reference), usageDepth)] {
		name, ok := stepName(step)
		if !ok {
			break
		}
		if u.parts[name] == nil {
			if u.parts == nil {
				u.parts = map[string]*usage{}
			}
			u.parts[name] = &usage{at: reference.SourceRange()}
			u.names = append(u.names, name)
		}
		u = u.parts[name]
	}
	u.whole = true
}

// reaches reports whether a reference spells out a name at any depth. u may be nil.
func (u *usage) reaches(name string) bool {
	return u != nil && slices.ContainsFunc(u.names, func(part string) bool { return part == name || u.parts[part].reaches(name) })
}

// of returns the usage of one attribute, or nil if it is not used. u may be nil.
func (u *usage) of(name string) *usage {
	if u == nil || u.whole {
		return u
	}
	return u.parts[name]
}

func stepName(step hcl.Traverser) (string, bool) {
	switch step := step.(type) {
	case hcl.TraverseRoot:
		return step.Name, true
	case hcl.TraverseAttr:
		return step.Name, true
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String && !step.Key.IsNull() {
			return step.Key.AsString(), true
		}
	}
	return "", false
}
