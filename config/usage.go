package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// A usage is the part of an object that an expression refers to: all of it, or some of its
// attributes, each with a usage of its own. Only that part is evaluated.
type usage struct {
	whole bool
	names []string
	parts map[string]*usage
	at    hcl.Range // of the first reference
}

func everyName() *usage { return &usage{whole: true} }

// usageDepth reaches the name in include.root.locals.name.
const usageDepth = 4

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

// of returns the usage of one attribute, or nil if it is not used.
func (u *usage) of(name string) *usage {
	if u.whole {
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
