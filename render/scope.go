package render

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/value"
)

// scope is where an expression stands. It is passed by value, and its methods return narrower ones.
type scope struct {
	*renderer
	block *block   // nil in a local
	names *binding // the innermost first
	mode  mode

	layout value.Layout
	// lazy is set where the engine may never evaluate the expression, so that a failure is not yet an error.
	lazy bool
	// untyped is set where a provider's schema converts the value.
	untyped bool
	// withPatched is set in a meta-argument of a patch that uses patched.value.
	withPatched bool
	// pathsAsText names the meta-argument of a patch whose bare paths are to be quoted, so that they can be computed with.
	pathsAsText string
	// beforePlan names what is being evaluated, if the engine needs that before it can plan, which rules out a probe.
	beforePlan string
}

// mode says how much of an expression is rewritten. Every mode replaces iterators and group references.
type mode int

const (
	folding    mode = iota // what is known becomes a literal
	symbolic               // nothing does
	standalone             // nor is anything wrapped in sensitive(), as the text is for the guard file and is shown to nobody
)

func (r *renderer) scope(b *block, names *binding) scope {
	return scope{renderer: r, block: b, names: names}
}

// shadow declares names whose values only the engine knows.
func (s scope) shadow(names ...string) scope {
	for _, name := range names {
		if name != "" {
			s.names = &binding{name: name, outer: s.names}
		}
	}
	return s
}

func (s scope) lazily() scope {
	s.lazy = true
	return s
}

// in returns a scope that rewrites no more than m does.
func (s scope) in(m mode) scope {
	s.mode = max(s.mode, m)
	return s
}

// needsLiterals reports whether the text cannot refer to this module's variables and locals: it is for a called module,
// or for package patch to evaluate. Standalone text is for the guard file, which is in this module.
func (s scope) needsLiterals() bool {
	return s.mode != standalone && (s.block.patchesCall() || s.withPatched)
}

func (s scope) source(at hcl.Range) string {
	return string(s.module.Text(at))
}

// errorf reports a mistake, and names the item that it concerns.
func (s scope) errorf(at hcl.Range, summary, detail string, args ...any) {
	s.report(hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(detail, args...), Subject: &at}})
}

// report passes on HCL's diagnostics, without the values that they were evaluated with.
func (s scope) report(diags hcl.Diagnostics) {
	for _, diag := range diags {
		detail := diag.Detail
		if item := s.names.item(); item != "" {
			detail += " The item is " + item + "."
		}
		for b := s.names; b != nil && diag.Summary == "Unsupported attribute"; b = b.outer {
			if b.iterator {
				detail += byteOrderMarkHint(b.element.real)
			}
		}
		s.diags = append(s.diags, &hcl.Diagnostic{Severity: diag.Severity, Summary: diag.Summary, Detail: detail, Subject: diag.Subject})
	}
}
