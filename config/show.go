package config

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// shown returns a document as the object that read_terragrunt_config or an exposed include gives.
func (p *pass) shown(document *block, outputs map[string]cty.Value) cty.Value {
	v := documentValue(document, outputs)
	if p.loader.invocation.Legacy {
		return value.MergeShallow(cty.ObjectVal(legacyDefaults()), v)
	}
	return v
}

// legacyDefaults holds the attributes that Terragrunt 0.67 shows even when they are unset.
func legacyDefaults() map[string]cty.Value {
	defaults := map[string]cty.Value{"skip": cty.False}
	for _, name := range retryAttributes() {
		defaults[name] = cty.NullVal(anyKind)
	}
	return defaults
}

// documentValue shows a document in the shape that `render --json`, read_terragrunt_config
// and exposed includes share, with the given outputs of its dependencies by label.
func documentValue(document *block, outputs map[string]cty.Value) cty.Value {
	blank := cty.StringVal("")
	object := attributes(document, map[string]cty.Value{
		"download_dir": blank, "terraform_binary": blank, "terraform_version_constraint": blank, "terragrunt_version_constraint": blank,
		"iam_role": blank, "iam_assume_role_session_name": blank, "iam_web_identity_token": blank,
	})
	for _, name := range append(retryAttributes(), "skip", "prevent_destroy", "remote_state") {
		if object[name].IsNull() {
			delete(object, name)
		}
	}
	object["inputs"] = value.Loose(object["inputs"])
	object["locals"] = cty.NullVal(anyKind)
	if !document.locals.IsNull() {
		object["locals"] = value.Loose(document.locals)
	}
	object["dependencies"] = cty.NullVal(anyKind)
	object["dependency"] = byLabel(document.all("dependency"), func(b *block) cty.Value { return dependencyValue(b, outputs) })
	object["feature"] = byLabel(document.all("feature"), namedValue)
	if object["generate"].IsKnown() {
		object["generate"] = byLabel(document.all("generate"), generateValue)
	}
	for name, show := range map[string]func(*block) cty.Value{
		"dependencies": plainValue, "terraform": terraformValue, "remote_state": remoteStateValue,
		"exclude": excludeValue, "errors": errorsValue, "engine": engineValue,
	} {
		if b := document.one(name); b != nil && document.get(name).IsKnown() {
			object[name] = show(b)
		}
	}
	return cty.ObjectVal(object)
}

// attributes returns every attribute that a block may have. One that is unset has its default, or is null.
func attributes(b *block, defaults map[string]cty.Value) map[string]cty.Value {
	object := make(map[string]cty.Value, len(b.schema.attrs))
	for _, attr := range b.schema.attrs {
		v := b.get(attr.name)
		if v.IsNull() {
			var ok bool
			if v, ok = defaults[attr.name]; !ok {
				v = cty.NullVal(attr.kind)
			}
		}
		object[attr.name] = v
	}
	return object
}

func byLabel(blocks []*block, show func(*block) cty.Value) cty.Value {
	object := make(map[string]cty.Value, len(blocks))
	for _, b := range blocks {
		object[b.label] = byKey(b, show)
	}
	return cty.ObjectVal(object)
}

func named(b *block, defaults map[string]cty.Value) map[string]cty.Value {
	object := attributes(b, defaults)
	object["name"] = cty.StringVal(b.writtenLabel())
	return object
}

func plainValue(b *block) cty.Value { return cty.ObjectVal(attributes(b, nil)) }
func namedValue(b *block) cty.Value { return cty.ObjectVal(named(b, nil)) }

func dependencyValue(b *block, outputs map[string]cty.Value) cty.Value {
	object := named(b, nil)
	object["skip"] = object["skip_outputs"]
	delete(object, "skip_outputs")
	object["inputs"], object["outputs"] = cty.NullVal(anyKind), cty.NullVal(anyKind)
	if v, ok := outputs[b.label]; ok {
		object["outputs"] = v
	}
	return cty.ObjectVal(object)
}

func generateValue(b *block) cty.Value {
	return cty.ObjectVal(withoutUnset(attributes(b, map[string]cty.Value{
		"if_disabled": cty.StringVal("skip"), "comment_prefix": cty.StringVal(defaultCommentPrefix),
		"disable": cty.False, "disable_signature": cty.False,
	}), "mutable"))
}

// withoutUnset drops those of the named attributes that are null. Terragrunt 1.0 shows no key for them.
func withoutUnset(object map[string]cty.Value, names ...string) map[string]cty.Value {
	maps.DeleteFunc(object, func(name string, v cty.Value) bool { return v.IsNull() && slices.Contains(names, name) })
	return object
}

func terraformValue(b *block) cty.Value {
	object := withoutUnset(attributes(b, nil), "update_source_with_cas", "mutable", "version")
	for _, nested := range b.schema.blocks {
		object[nested.name] = byLabel(b.all(nested.name), namedValue)
	}
	return cty.ObjectVal(object)
}

func remoteStateValue(b *block) cty.Value {
	object := attributes(b, map[string]cty.Value{"disable_init": cty.False, "disable_dependency_optimization": cty.False})
	object["config"], object["encryption"] = value.Loose(object["config"]), value.Loose(object["encryption"])
	return cty.ObjectVal(object)
}

func excludeValue(b *block) cty.Value {
	return cty.ObjectVal(attributes(b, map[string]cty.Value{"exclude_dependencies": cty.False, "no_run": cty.False}))
}

func engineValue(b *block) cty.Value {
	return cty.ObjectVal(attributes(b, map[string]cty.Value{"version": cty.StringVal(""), "type": cty.StringVal("")}))
}

func errorsValue(b *block) cty.Value {
	defaults := map[string]cty.Value{"message": cty.StringVal(""), "signals": cty.EmptyObjectVal}
	object := map[string]cty.Value{"retry": cty.NullVal(anyKind)}
	for _, nested := range b.schema.blocks {
		var rules []cty.Value
		for _, rule := range b.all(nested.name) {
			rules = append(rules, cty.ObjectVal(named(rule, defaults)))
		}
		if rules != nil {
			object[nested.name] = cty.TupleVal(rules)
		}
	}
	return cty.ObjectVal(object)
}
