package render

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// local is a local value of the module, analyzed and evaluated on first use.
type local struct {
	attr     *hcl.Attribute
	analysis *analysis // nil while it is being analyzed
	values   [2]*cty.Value
	failure  hcl.Diagnostics // of the real view
	secret   bool            // its file holds a secret
	withheld bool            // its file may hold one
}

func (r *renderer) local(name string) *local {
	l := r.cache.locals[name]
	if l == nil {
		l = &local{attr: r.module.Locals[name]}
		l.secret, l.withheld = r.holdsSecret(r.module, l.attr.Range.Filename), r.mayHoldSecret(l.attr.Range.Filename)
		r.cache.locals[name] = l
		l.analysis = r.scope(nil, nil).analyze(l.attr.Expr)
	}
	return l
}

func (l *local) needsAt(reference hcl.Range) needs {
	n := needs{secret: l.secret || l.withheld, undeclared: l.secret}
	if l.analysis == nil {
		n.setObstacle(reference, "The value of local."+l.attr.Name+" depends on itself.")
	} else {
		n.add(l.analysis.needs)
	}
	return n
}

// localValue is unknown for a local that fails. That is an error of the render only where its value must be known.
func (r *renderer) localValue(name string, which view) cty.Value {
	l := r.local(name)
	if l.values[which] == nil {
		l.values[which] = new(cty.DynamicVal)
		s := r.scope(nil, nil)
		if which == maskedView && (l.secret || l.withheld || !s.foldable(l.analysis)) {
			return cty.DynamicVal
		}
		switch value, diags := s.evaluate(l.attr.Expr, which); {
		case !diags.HasErrors() && l.secret:
			l.values[which] = new(undeclaredSecret(value))
		case !diags.HasErrors() && l.withheld:
			l.values[which] = new(value.Mark(withheld))
		case !diags.HasErrors():
			l.values[which] = &value
		case l.secret:
			l.failure = hidden(diags)
		case which == realView:
			l.failure = s.withoutSecrets(l.attr.Expr, diags)
		}
	}
	return *l.values[which]
}
