package render

import (
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// Folding never sees a marked value: it evaluates with unknown values in their place, so that no function and no
// error message can pass one on. Only what must be known (keys and meta-arguments) is evaluated with real values.

// ownMark is a mark that a render adds to value.Sensitive, or uses instead of it.
type ownMark int

const (
	// undeclared goes with value.Sensitive where the engine does not know that the value is a secret.
	undeclared ownMark = iota
	// ephemeral goes with value.Sensitive, and no function removes it.
	ephemeral
	// released is what nonsensitive leaves: the value may become a key, but its parts stay references.
	released
	// withheld is like released, for a value that was never marked as a secret, such as a variable under a hook.
	withheld
	// probed marks an answer to a probe. It may become a key. JSON lost its types, so its parts stay references.
	probed
)

// views is one value as folding sees it, and as it is.
type views struct{ masked, real cty.Value }

// view picks one of them.
type view int

const (
	maskedView view = iota
	realView
)

func (v views) in(which view) cty.Value {
	if which == realView {
		return v.real
	}
	return v.masked
}

// mask replaces each marked part of v by an unknown value.
func mask(v cty.Value) cty.Value {
	if !v.ContainsMarked() {
		return v
	}
	masked, _ := cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if part.IsMarked() {
			return cty.UnknownVal(part.Type()), nil
		}
		return part, nil
	})
	return masked
}

// isSecret reports whether any part of v must stay out of names and meta-arguments.
func isSecret(v cty.Value) bool {
	return v.HasMarkDeep(value.Sensitive) || v.HasMarkDeep(ephemeral)
}

// variables is the object that var names. Unset variables are unknown in it.
type variables struct {
	views
	needs map[string]needs // by name
}

func newVariables(mod *module.Module, in Input) variables {
	masked, real, needed := map[string]cty.Value{}, map[string]cty.Value{}, map[string]needs{}
	for name, declared := range mod.Variables {
		val, set := in.Variables[name]
		passed, isPassed := in.passed[name]
		switch {
		case !set:
			val = cty.DynamicVal
		case declared.Ephemeral:
			val = value.Plain(val).Mark(value.Sensitive).Mark(ephemeral)
		case declared.Sensitive:
			val = value.Plain(val).Mark(value.Sensitive)
		case isPassed:
			val = passed.value
		case in.Unmarked:
			val = keepSecrets(val).Mark(withheld)
		default:
			val = keepSecrets(val)
		}
		masked[name], real[name] = mask(val), val
		passed.needs.add(needs{secret: val.ContainsMarked(), undeclared: val.HasMarkDeep(undeclared)})
		needed[name] = passed.needs
	}
	return variables{views{masked: cty.ObjectVal(masked), real: cty.ObjectVal(real)}, needed}
}

// keepSecrets drops every mark but value.Sensitive, and adds undeclared to that.
func keepSecrets(v cty.Value) cty.Value {
	if !v.ContainsMarked() {
		return v
	}
	kept, _ := cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		plain, found := part.Unmark()
		if _, secret := found[value.Sensitive]; secret {
			return undeclaredSecret(plain), nil
		}
		return plain, nil
	})
	return kept
}

func undeclaredSecret(v cty.Value) cty.Value { return v.Mark(value.Sensitive).Mark(undeclared) }

// holdsSecret reports whether a sensitive program wrote a file of a module, or it was generated from a secret.
func (r *renderer) holdsSecret(mod *module.Module, name string) bool {
	return mod.Outputs[name].Secret || r.input.isSecretFile(mod.Dir, name)
}

// mayHoldSecret reports whether a file of this module may have been generated from a secret, for all that a hook can tell.
func (r *renderer) mayHoldSecret(name string) bool {
	return r.input.Unmarked && !module.IsTemplate(name)
}

// markFrom marks a value that a file of this module gives.
func (r *renderer) markFrom(name string, v cty.Value) cty.Value {
	switch {
	case r.holdsSecret(r.module, name):
		return undeclaredSecret(v)
	case r.mayHoldSecret(name):
		return v.Mark(withheld)
	}
	return v
}

func (in Input) isSecretFile(dir, path string) bool {
	if len(in.SecretFiles) == 0 {
		return false
	}
	dir, _ = filepath.Abs(dir)
	return slices.Contains(in.SecretFiles, files.From(dir, path))
}

// markReads has the functions that read a file mark what they give, if the file holds a secret or may.
func (in Input) markReads(table map[string]function.Function) {
	if len(in.SecretFiles) == 0 && !in.Unmarked {
		return
	}
	wrapReads(table, func(name string, read function.Function, args []cty.Value) (cty.Value, error) {
		val, err := read.Call(args)
		switch path := value.Plain(args[0]); {
		case err != nil || name == "fileexists":
		case isText(path) && in.isSecretFile(in.Modules.Dir, path.AsString()):
			return undeclaredSecret(val), nil
		case in.Unmarked:
			return val.Mark(withheld), nil
		}
		return val, err
	})
}

// release is what nonsensitive does.
func release(v cty.Value) cty.Value {
	plain, found := v.Unmark()
	if _, secret := found[value.Sensitive]; !secret {
		return v
	}
	delete(found, value.Sensitive)
	delete(found, undeclared)
	return plain.WithMarks(found).Mark(released)
}

// withoutSecrets returns the errors of a real evaluation in a form that cannot quote a secret.
func (s scope) withoutSecrets(expr hcl.Expression, diags hcl.Diagnostics) hcl.Diagnostics {
	a := s.analyze(expr)
	if s.usesMarked(a) {
		_, masked := s.evaluate(expr, maskedView)
		if !masked.HasErrors() {
			return hidden(diags)
		}
		diags = masked
	}
	if a.makesSecrets && slices.ContainsFunc(diags, isOutsideFunctions) {
		return hidden(diags)
	}
	return diags
}

// isOutsideFunctions reports whether an error is HCL's own. A function hides its reason itself if it was given a secret.
func isOutsideFunctions(diag *hcl.Diagnostic) bool {
	_, ofFunction := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag)
	return !ofFunction
}

// hidden returns diagnostics without their details.
func hidden(diags hcl.Diagnostics) hcl.Diagnostics {
	bare := make(hcl.Diagnostics, len(diags))
	for i, diag := range diags {
		bare[i] = &hcl.Diagnostic{
			Severity: diag.Severity, Summary: diag.Summary, Subject: diag.Subject,
			Detail: "The details are hidden, because the expression uses a value that may be sensitive.",
		}
	}
	return bare
}

// usesMarked reports whether the two views of an expression can differ.
func (s scope) usesMarked(a *analysis) bool {
	return a.secret || slices.ContainsFunc(s.elements(a), func(e *element) bool { return e.marked })
}
