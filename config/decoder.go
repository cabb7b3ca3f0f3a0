package config

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/value"
)

// A decoder turns evaluated blocks into Go values, which is where every value must be
// known. It keeps the first error, and from then on its results mean nothing.
type decoder struct {
	pass   *pass // nil: unknown values read as unset
	strict bool  // an unknown value is an error even while validating
	err    error

	unknowns []string // see [Config.Unknown]
}

// decodePart evaluates a selection in each file of a tree, and decodes the merged result.
func decodePart[T any](p *pass, t *tree, want selection, decode func(*decoder, *block) T) (T, error) {
	document, err := p.merged(t, want)
	if err != nil {
		var zero T
		return zero, err
	}
	return decodeDocument(p, document, decode)
}

func decodeDocument[T any](p *pass, document *block, decode func(*decoder, *block) T) (T, error) {
	d := &decoder{pass: p}
	if decoded := decode(d, document); d.err == nil {
		return decoded, nil
	}
	var zero T
	return zero, d.err
}

func (d *decoder) fail(err error) { d.err = cmp.Or(d.err, err) }

// known returns an attribute's value without marks, and whether it is set.
func (d *decoder) known(b *block, name string) (cty.Value, bool) {
	v := b.get(name)
	if !v.IsWhollyKnown() {
		d.unknown(b, name)
		return cty.NilVal, false
	}
	// furrow never prints these, and a short secret in them, such as the name of a region, would blank out messages.
	if neverShown := name == "contents" || name == "env_vars" || name == "values"; d.pass != nil && !neverShown {
		d.pass.loader.conceal(v)
	}
	return value.Plain(v), !v.IsNull()
}

// unknown fails for an attribute that is not known, with the error that says why.
func (d *decoder) unknown(b *block, name string) {
	p := d.pass
	if p == nil || p.awaiting && p.loader.invocation.Command == "plan" && isIdleInPlan(b) {
		return
	}
	if !d.strict && (p.validating || p.partial && p.awaiting) {
		part := cmp.Or(b.schema.topLevel, name)
		if b.schema.name == "terraform" && (name == "source" || name == "version") {
			part = "terraform.source"
		}
		d.unknowns = append(d.unknowns, part)
		return
	}
	what, at := name, b.fields[name].at
	if b.schema.name != "" {
		what = title(b.schema, b.label) + ": " + name
	}
	if !p.awaiting {
		d.fail(idleUnknown(what, at))
		return
	}
	if p.loader.invocation.NoOutputs && p.outputs != nil {
		d.fail(p.abort(errorAt(at, "Missing outputs", "%s needs the outputs of a dependency, which --no-dependency-outputs leaves unread. "+
			"Drop the flag, or give the dependency mock_outputs.", what)))
		return
	}
	if p.outputs == nil {
		d.fail(p.abort(fmt.Errorf("%s:%d: %s %w", at.Filename, at.Start.Line, what, ErrNeedsOutputs)))
		return
	}
	d.fail(p.abort(&UnknownError{What: what, Range: at, Awaited: value.AwaitedBy(b.get(name))}))
}

// isIdleInPlan reports whether a block is a hook that no plan runs, and whose unknown parts therefore defer nothing.
func isIdleInPlan(b *block) bool {
	if !strings.HasSuffix(b.schema.name, "_hook") {
		return false
	}
	commands := b.textsIfKnown("commands")
	return len(commands) > 0 && !slices.ContainsFunc(commands, func(command string) bool {
		return slices.Contains([]string{"plan", "init", "init-from-module", "terragrunt-read-config", "output", "state"}, command)
	})
}

// idleUnknown returns the error for an unknown value that waits for no output: see [pass.blankIdle].
func idleUnknown(what string, at hcl.Range) error {
	return errorAt(at, "Missing value", "%s has no value. Look for a null passed to a function, as in tostring(null).", what)
}

func (d *decoder) text(b *block, name string) string { return d.textOr(b, name, "") }

func (d *decoder) textOr(b *block, name, otherwise string) string {
	v, ok := d.known(b, name)
	if !ok {
		return otherwise
	}
	v, err := convert.Convert(v, cty.String)
	if err != nil {
		d.fail(errorAt(b.fields[name].at, "Unsuitable value", "%s must be a string.", name))
		return otherwise
	}
	return v.AsString()
}

// choice returns one of choices. The first stands for an attribute that is unset, or blank and optional.
func (d *decoder) choice(b *block, name string, choices ...string) string {
	chosen := d.textOr(b, name, choices[0])
	isRequired := func(a attrSchema) bool { return a.name == name && a.required }
	if chosen == "" && !slices.ContainsFunc(b.schema.attrs, isRequired) {
		return choices[0]
	}
	if !slices.Contains(choices, chosen) {
		d.fail(checkChoice(chosen, b.fields[name].at))
		d.fail(errorAt(b.fields[name].at, "Invalid "+name, "It must be one of: %s.", strings.Join(choices, ", ")))
	}
	return chosen
}

func (d *decoder) flag(b *block, name string, otherwise bool) bool {
	if v, ok := d.known(b, name); ok {
		return v.True()
	}
	return otherwise
}

// number returns a whole number. Under render, as in Terragrunt, it may be less than least.
func (d *decoder) number(b *block, name string, otherwise, least int) int {
	v, ok := d.known(b, name)
	if !ok {
		return otherwise
	}
	n, _ := v.AsBigFloat().Int64()
	if !v.AsBigFloat().IsInt() || n > math.MaxInt32 || (n < int64(least) && !d.pass.rendering) {
		d.fail(errorAt(b.fields[name].at, "Invalid "+name, "It must be a whole number from %d to %d.", least, math.MaxInt32))
	}
	return int(n)
}

func (d *decoder) texts(b *block, name string) []string {
	v, ok := d.known(b, name)
	if !ok {
		return nil
	}
	texts := make([]string, 0, v.LengthInt())
	for _, item := range v.Elements() {
		texts = append(texts, item.AsString())
	}
	return texts
}

func (d *decoder) entries(b *block, name string) map[string]cty.Value {
	if v, ok := d.known(b, name); ok {
		return value.Entries(v)
	}
	return nil
}

func (d *decoder) textMap(b *block, name string) map[string]string {
	entries := d.entries(b, name)
	if entries == nil {
		return nil
	}
	texts := make(map[string]string, len(entries))
	for key, v := range entries {
		texts[key] = v.AsString()
	}
	return texts
}

// flagIfKnown reads a bool, and takes an unknown one for unset.
func (b *block) flagIfKnown(name string, otherwise bool) bool {
	return new(decoder).flag(b, name, otherwise)
}

// textsIfKnown reads a list of strings, and takes one with an unknown part for unset.
func (b *block) textsIfKnown(name string) []string { return new(decoder).texts(b, name) }
