package config

import (
	"maps"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// A featureMode says what a file sees of the feature defaults of its whole unit.
//
// In a run Terragrunt treats each merged default as if it had been given with --feature, so
// it reaches every file of the unit, and arrives as text. Configurations rely on both.
type featureMode int

const (
	featuresOfCommand       featureMode = iota // whichever of the others [featureModeOf] gives
	featuresAsText                             // as in a run
	featuresWithCollections                    // the same, but lists and maps stay what they are
	featuresAsDeclared                         // the file's own defaults, and the unit's for other names
	featuresOfFile                             // only the file's own, as under render
)

func featureModeOf(command string) featureMode {
	switch {
	case isRender(command):
		return featuresOfFile
	case onlyLists(command), command == "", command == "hcl", command == "stack":
		return featuresAsDeclared
	}
	return featuresAsText
}

// featureVariable builds the variable feature for one file.
func (p *pass) featureVariable(s *scope) (cty.Value, error) {
	p.reach |= onUnit
	flags, err := p.fileFeatures(s)
	if err != nil {
		return cty.NilVal, err
	}
	if err := p.addUnitFeatures(s, flags); err != nil {
		return cty.NilVal, err
	}
	for name, v := range flags {
		flags[name] = cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(name), "value": v})
	}
	return cty.ObjectVal(flags), nil
}

// fileFeatures returns the defaults that a file declares, with --feature applied.
func (p *pass) fileFeatures(s *scope) (map[string]cty.Value, error) {
	document, err := p.document(s, selecting("feature"))
	if err != nil {
		return nil, err
	}
	overrides := p.loader.invocation.Features
	flags := map[string]cty.Value{}
	for name, text := range overrides {
		flags[name] = cty.StringVal(text)
	}
	for _, b := range document.blocks {
		declared := b.get("default")
		text, overridden := overrides[b.label]
		switch {
		case !overridden && declared.IsNull():
			return nil, errorAt(b.at, "Feature without a default", "Set default, or pass --feature %s=VALUE.", b.label)
		case !overridden:
			flags[b.label] = declared
		case declared.Type() == cty.Bool:
			on, err := strconv.ParseBool(text)
			if err != nil {
				return nil, errorAt(b.at, "Invalid feature value", "The default of %q is a bool, so --feature must set it to true or false.", b.label)
			}
			flags[b.label] = cty.BoolVal(on)
		}
	}
	return flags, nil
}

// secondDefault evaluates a default such as try(local.size, 1). Terragrunt evaluates it first without the file's locals,
// then those with the first value, and then the default again. Only render gives expressions the first value.
func (p *pass) secondDefault(s *scope, e *expression, first cty.Value) (cty.Value, error) {
	if p.reach |= onPass; p.features == featuresOfFile {
		return first, nil
	}
	q := p.question
	q.features, q.inputs = featuresOfFile, nil
	finder := p.loader.newPass(p.ctx, p.unit, p.root, q)
	finder.env, finder.findingRole = p.env, p.findingRole
	v, err := finder.value(s, e)
	p.awaiting, p.mocked = p.awaiting || finder.awaiting, append(p.mocked, finder.mocked...)
	if finder.fatal != nil {
		return cty.NilVal, p.abort(finder.fatal)
	}
	return v, err
}

// addUnitFeatures changes a file's flags by the merged defaults of the unit being evaluated.
func (p *pass) addUnitFeatures(s *scope, flags map[string]cty.Value) error {
	if p.root.schema != unitSchema() {
		return nil
	}
	if s.tree != p.root {
		p.reach |= onCaller
	}
	document, err := p.merged(p.root, selecting("feature"))
	if err != nil {
		if s.tree != p.root {
			return nil // the unit's includes or features are what is reading this file, so they are not known yet
		}
		return err
	}
	own := maps.Clone(flags)
	for _, b := range document.blocks {
		merged := b.get("default")
		if _, overridden := p.loader.invocation.Features[b.label]; overridden || merged.IsNull() {
			continue
		}
		declared, isDeclared := own[b.label]
		asText := featureText(merged, isDeclared && declared.Type() == cty.Bool)
		if isDeclared && asText.RawEquals(declared) {
			continue
		}
		p.reach |= onPass
		isCollection := !merged.Type().IsPrimitiveType()
		switch {
		case p.features == featuresOfFile, p.features == featuresAsDeclared && isDeclared:
		case p.features != featuresAsText && isCollection:
			flags[b.label] = merged
		default:
			flags[b.label] = asText
			p.encodedFeature = p.encodedFeature || isCollection
		}
	}
	return nil
}

// featureText gives a default the form that it would have if it came from --feature.
func featureText(v cty.Value, wantBool bool) cty.Value {
	plain, allMarks := v.UnmarkDeep()
	if !plain.IsWhollyKnown() {
		return cty.DynamicVal.WithMarks(allMarks)
	}
	var text string
	if plain.Type() == cty.String {
		text = plain.AsString()
	} else if encoded, err := (ctyjson.SimpleJSONValue{Value: plain}).MarshalJSON(); err == nil {
		text = string(encoded)
	} else {
		return v
	}
	if on, err := strconv.ParseBool(text); err == nil && wantBool {
		return cty.BoolVal(on).WithMarks(allMarks)
	}
	return cty.StringVal(text).WithMarks(allMarks)
}
