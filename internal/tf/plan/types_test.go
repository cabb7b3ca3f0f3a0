package plan

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestTypesFollowTheSchema(t *testing.T) {
	const schemas = `{"provider_schemas": {"p": {"resource_schemas": {"unused": "not read", "a": {"block": {
	  "attributes": {
	    "ids": {"type": ["set", "string"]},
	    "routes": {"nested_type": {"nesting_mode": "list", "attributes": {"via": {"type": "string"}}}}},
	  "block_types": {
	    "rule": {"nesting_mode": "set", "block": {"attributes": {"hosts": {"type": ["list", "string"]}}}},
	    "free": {"nesting_mode": "list", "block": {"attributes": {"any": {"type": "dynamic"}}}},
	    "timeouts": {"nesting_mode": "single", "block": {}}}}}}}}}`
	p := &Plan{Changes: []Change{{Address: "a.b", Type: "a", Provider: "p"}}}
	if err := p.setTypes([]byte(schemas), &File{Opaque: true}); err != nil {
		t.Fatal(err)
	}
	want := cty.Object(map[string]cty.Type{
		"ids": cty.Set(cty.String), "routes": cty.List(cty.Object(map[string]cty.Type{"via": cty.String})),
		"rule": cty.Set(cty.Object(map[string]cty.Type{"hosts": cty.List(cty.String)})), "free": cty.DynamicPseudoType, "timeouts": cty.EmptyObject,
	})
	if got := p.Changes[0].ValueType; !got.Equals(want) {
		t.Errorf("got %#v", got)
	}
	if p.Changes[0].Type = "undeclared"; p.setTypes([]byte(schemas), &File{}) == nil {
		t.Error("a type without a schema is accepted")
	}
}
