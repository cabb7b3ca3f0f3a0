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
}

func (r *renderer) local(name string) *local {
	l := r.cache.locals[name]
	if l == nil {
		l = &local{attr: r.module.Locals[name]}
		r.cache.locals[name] = l
		l.analysis = r.scope(nil, nil).analyze(l.attr.Expr)
	}
	return l
}

func (l *local) needsAt(reference hcl.Range) *needs {
	n := &needs{viaLocals: []*local{l}}
	if l.analysis == nil {
		n.setObstacle(reference, "The value of local."+l.attr.Name+" depends on itself.")
	} else {
		n.add(&l.analysis.needs)
	}
	return n
}

// localValue is unknown for a local that fails. That is an error of the render only where its value must be known.
func (r *renderer) localValue(name string, which view) cty.Value {
	l := r.local(name)
	if l.values[which] == nil {
		l.values[which] = new(cty.DynamicVal)
		s := r.scope(nil, nil)
		if which == maskedView && !s.foldable(l.analysis) {
			return cty.DynamicVal
		}
		if value, diags := s.evaluate(l.attr.Expr, which); !diags.HasErrors() {
			l.values[which] = &value
		} else if which == realView {
			l.failure = s.withoutSecrets(l.attr.Expr, diags)
		}
	}
	return *l.values[which]
}
