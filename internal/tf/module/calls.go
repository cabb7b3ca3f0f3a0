package module

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// Call is a module block, with override files applied.
type Call struct {
	Name            string
	Source, Version string // empty where not a literal
	Computed        bool   // source or version is an expression over variables or locals
	Block           *hcl.Block
	SourceAttribute *hcl.Attribute // nil if the block has none
}

// IsLocal reports whether a module source is a path, which the engine reads where it lies.
func IsLocal(source string) bool {
	return slices.ContainsFunc([]string{"./", "../", `.\`, `..\`}, func(prefix string) bool {
		return strings.HasPrefix(source, prefix)
	})
}

// Calls returns the module blocks of Files, sorted by name.
func (m *Module) Calls() []Call { return CallsIn(m.allBlocks()) }

// TemplateCalls returns the module blocks of the templates, before any is expanded.
func (m *Module) TemplateCalls() []Call { return CallsIn(m.TemplateBlocks()) }

// WrittenCalls returns the module blocks of Files and of the templates, sorted by name.
func (m *Module) WrittenCalls() []Call {
	return CallsIn(slices.Concat(m.TemplateBlocks(), m.allBlocks()))
}

// CallsIn returns the module blocks among some, sorted by name. A later block of one name overrides an earlier one.
func CallsIn(blocks []*hcl.Block) []Call {
	byName := map[string]Call{}
	for _, block := range labelled(blocks, "module") {
		call, seen := byName[block.Labels[0]]
		if !seen {
			call = Call{Name: block.Labels[0], Block: block}
		}
		if attr := Attribute(block.Body, "source"); attr != nil {
			call.SourceAttribute, call.Source = attr, literal(attr.Expr)
			call.Computed = call.Computed || len(attr.Expr.Variables()) > 0 || call.Source == ""
		}
		if attr := Attribute(block.Body, "version"); attr != nil {
			call.Version = literal(attr.Expr)
			call.Computed = call.Computed || len(attr.Expr.Variables()) > 0
		}
		byName[call.Name] = call
	}
	return sortedValues(byName)
}

// FindCall looks a name up in what Module.Calls returned.
func FindCall(calls []Call, name string) (Call, bool) {
	i, found := slices.BinarySearchFunc(calls, name, func(call Call, name string) int { return cmp.Compare(call.Name, name) })
	if !found {
		return Call{}, false
	}
	return calls[i], true
}

func sortedValues[V any](byName map[string]V) []V {
	values := make([]V, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}
