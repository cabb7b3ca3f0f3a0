package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// A block is an evaluated block. A document, which is a whole file or several merged, is a
// block too. Its values have their attributes' types, and may be marked or unknown.
type block struct {
	schema *blockSchema
	label  string
	at     hcl.Range
	fields map[string]field
	blocks []*block
	locals cty.Value // of a document

	// expanded is the block as written, if it has an expansion block. It then has no fields, and its blocks are its instances.
	expanded *declaration
	key      string // of an instance
}

// A field is an evaluated attribute.
type field struct {
	value cty.Value
	at    hcl.Range
	parts []field // what was merged into it, the winner first
}

// get returns an attribute's value, which is null if the attribute or the block is absent.
func (b *block) get(name string) cty.Value {
	if b != nil {
		if f, ok := b.fields[name]; ok {
			return f.value
		}
	}
	return cty.NullVal(anyKind)
}

func (b *block) set(name string, f field) {
	if b.fields == nil {
		b.fields = map[string]field{}
	}
	b.fields[name] = f
}

// all returns the nested blocks of one kind, in order.
func (b *block) all(name string) []*block {
	if b == nil {
		return nil
	}
	var found []*block
	for _, nested := range b.blocks {
		if nested.schema.name == name {
			found = append(found, nested)
		}
	}
	return found
}

// one returns the last nested block of a kind, or nil.
func (b *block) one(name string) *block {
	if found := b.all(name); len(found) > 0 {
		return found[len(found)-1]
	}
	return nil
}

func checkMap(what string, f field) error {
	if t := f.value.Type(); !f.value.IsNull() && !t.IsObjectType() && !t.IsMapType() && t != anyKind {
		return errorAt(f.at, "Unsuitable value", "%s must be a map, not %s.", what, t.FriendlyName())
	}
	return nil
}

// checkBlock applies the rules that hold for a block before it is merged, as far as its values are known.
func checkBlock(b *block) error {
	d := &decoder{} // without a pass it skips what is unknown
	switch b.schema.name {
	case "generate":
		d.choice(b, "if_exists", ifExistsChoices()...)
		d.choice(b, "if_disabled", ifDisabledChoices()...)
	case "remote_state":
		for _, name := range []string{"config", "encryption"} {
			if f, ok := b.fields[name]; ok {
				d.fail(checkMap(name, f))
			}
		}
	case "before_hook", "after_hook", "error_hook":
		if execute := value.Plain(b.get("execute")); execute.IsWhollyKnown() {
			if command := d.texts(b, "execute"); len(command) == 0 || command[0] == "" {
				d.fail(errorAt(b.fields["execute"].at, "Hook without a program", "The first item of execute must name the program to run."))
			}
		}
	}
	return d.err
}

// checkLabels refuses the blocks of one file that cannot share a label.
func checkLabels(document *block) error {
	for i, b := range document.blocks {
		for _, earlier := range document.blocks[:i] {
			switch {
			case earlier.label != b.label || earlier.schema != b.schema:
			case b.schema.name == "generate":
				return duplicateGenerate(earlier, b, "Rename one of them.")
			case (earlier.expanded == nil) != (b.expanded == nil):
				return bothPlainAndExpanded(earlier, b)
			}
		}
	}
	return nil
}

func duplicateGenerate(first, second *block, remedy string) error {
	return errorAt(second.at, "Two generate blocks have the same name", "%q is also declared at %s:%d. %s",
		second.label, first.at.Filename, first.at.Start.Line, remedy)
}
