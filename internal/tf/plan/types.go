package plan

import (
	"context"
	"encoding/json"
	"fmt"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"furrow/internal/tf/engine"
)

// ReadTypes sets the ValueType of each change, which the plan's JSON does not have. It costs a call for the providers'
// schemas. planning is as for Show, and saved is the file that was shown.
func (p *Plan) ReadTypes(ctx context.Context, planning engine.Invocation, saved *File) error {
	stdout, err := askLike(ctx, planning, []string{"providers", "schema"}, "-json")
	if err == nil {
		stdout, err = engine.JSON(stdout)
	}
	if err != nil {
		return err
	}
	return p.setTypes(stdout, saved)
}

func (p *Plan) setTypes(schemas []byte, saved *File) error {
	var doc struct {
		Providers map[string]struct {
			Resources map[string]json.RawMessage `json:"resource_schemas"` // a provider may have thousands
		} `json:"provider_schemas"`
	}
	if err := json.Unmarshal(schemas, &doc); err != nil {
		return fmt.Errorf("the providers' schemas are damaged: %w", err)
	}
	declared := map[[2]string]cty.Type{}
	for _, changes := range [][]Change{p.Changes, p.Unchanged} {
		for i, change := range changes {
			key := [2]string{change.Provider, change.Type}
			if _, decoded := declared[key]; !decoded {
				var schema tfjson.Schema
				if err := json.Unmarshal(doc.Providers[change.Provider].Resources[change.Type], &schema); err != nil {
					return fmt.Errorf("reading the schema of %s: %w", change.Type, err)
				}
				declared[key] = blockType(schema.Block)
			}
			changes[i].ValueType = declared[key]
			// Where an attribute may have any type, only the saved value tells which. An encrypted file has none.
			if object, err := msgpack.Unmarshal(saved.objects[change.Address], declared[key]); err == nil {
				changes[i].ValueType = object.Type()
			}
		}
	}
	return nil
}

// blockType is the type of a block's value, as the engines derive it.
func blockType(block *tfjson.SchemaBlock) cty.Type {
	if block == nil {
		return cty.EmptyObject
	}
	types := attributeTypes(block.Attributes)
	for name, nested := range block.NestedBlocks {
		element := blockType(nested.Block)
		types[name] = nestedType(nested.NestingMode, element)
		if (types[name].IsListType() || types[name].IsMapType()) && element.HasDynamicTypes() { // the blocks may differ in type
			types[name] = cty.DynamicPseudoType
		}
	}
	return cty.Object(types)
}

func attributeTypes(attributes map[string]*tfjson.SchemaAttribute) map[string]cty.Type {
	types := map[string]cty.Type{}
	for name, attribute := range attributes {
		types[name] = attribute.AttributeType
		if nested := attribute.AttributeNestedType; nested != nil {
			types[name] = nestedType(nested.NestingMode, cty.Object(attributeTypes(nested.Attributes)))
		}
	}
	return types
}

func nestedType(mode tfjson.SchemaNestingMode, element cty.Type) cty.Type {
	switch mode {
	case tfjson.SchemaNestingModeList:
		return cty.List(element)
	case tfjson.SchemaNestingModeSet:
		return cty.Set(element)
	case tfjson.SchemaNestingModeMap:
		return cty.Map(element)
	}
	return element
}

// readObject notes the last value in the message of a resource's change: the object that the change leaves, if any.
func (f *File) readObject(message []byte) {
	const deposedField, changeField, addressField, valuesField = 7, 9, 13, 2
	if len(field(message, deposedField)) > 0 {
		return
	}
	for number, content := range fields(field(message, changeField)) {
		if number == valuesField {
			f.objects[string(field(message, addressField))] = field(content, 1)
		}
	}
}
