package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// allAttributes stands for the keyword all in a list of attribute paths.
const allAttributes = "*"

// addresses computes a meta-argument whose value is made of addresses or attribute paths. A reference in it stands
// for itself rather than for a value, so conditionals, for expressions and list functions are followed by hand.
// Nested lists are flattened, and null is nothing. It reports false after an error, or if the block has to wait.
// In this file the parameter named what is the argument's name, which decides the rules as well as the messages.
func (s scope) addresses(expr hclsyntax.Expression, what string) ([]string, bool) {
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return s.addresses(e.Expression, what)
	case *hclsyntax.TupleConsExpr:
		return s.allAddresses(e.Exprs, what)
	case *hclsyntax.ConditionalExpr:
		if s.usesPatched(e.Condition) {
			break
		}
		branch, ok := s.choose(e, what)
		if !ok {
			return nil, false
		}
		return s.addresses(branch, what)
	case *hclsyntax.ForExpr:
		if !s.usesPatched(e) {
			return s.loopAddresses(e, what)
		}
	case *hclsyntax.FunctionCallExpr:
		if len(s.analyze(e).engineRefs) > 0 {
			if e.Name == "try" && !s.usesPatched(e) {
				return s.firstAddresses(e.Args, what)
			}
			if slices.Contains([]string{"compact", "concat", "distinct", "flatten", "setunion", "tolist", "toset", "values"}, e.Name) {
				return s.allAddresses(e.Args, what)
			}
		}
	}
	if s.usesPatched(expr) && what != "module" {
		s.pathsAsText = what
		return []string{enclose(s.foldPatched(expr, what))}, true
	}
	if c, ok := chainOf(expr); ok && s.isAddress(expr, c, what) {
		return s.chainAddresses(c, what)
	}
	value, ok := s.resolvePublic(expr, what)
	if !ok {
		return nil, false
	}
	if what == "ignore_changes" && isText(value) && value.AsString() == "all" {
		return []string{allAttributes}, true
	}
	return s.parsedAddresses(value, expr.Range(), what)
}

func (s scope) allAddresses(exprs []hclsyntax.Expression, what string) (list []string, ok bool) {
	ok = true
	for _, expr := range exprs {
		more, fine := s.addresses(expr, what)
		list, ok = append(list, more...), ok && fine
	}
	return list, ok
}

// firstAddresses is try: it takes the first expression that has no error.
func (s scope) firstAddresses(exprs []hclsyntax.Expression, what string) (list []string, ok bool) {
	before := len(s.diags)
	for _, expr := range exprs {
		s.guardInputs(s.analyze(expr))
		s.diags = s.diags[:before]
		if list, ok = s.addresses(expr, what); len(s.diags) == before {
			break
		}
	}
	return list, ok
}

func (s scope) loopAddresses(loop *hclsyntax.ForExpr, what string) (list []string, ok bool) {
	source := s.collection(loop.CollExpr, "collection in "+what, cty.Value.IsKnown, false)
	if source == nil {
		return nil, false
	}
	for _, m := range source.members {
		inner := s.declareLoop(loop, m.key, m.value)
		if loop.CondExpr != nil {
			if wanted, ok := inner.holds(loop.CondExpr, what); !ok {
				return nil, false
			} else if !wanted {
				continue
			}
		}
		more, ok := inner.addresses(loop.ValExpr, what)
		if !ok {
			return nil, false
		}
		list = append(list, more...)
	}
	return list, true
}

// isAddress reports whether a chain is meant as an address or an attribute path, and not as a value that holds some.
func (s scope) isAddress(expr hclsyntax.Expression, c chain, what string) bool {
	if bound := s.names.lookup(c.root); bound != nil {
		e, _ := bound.elementOf(c.steps)
		if what == "ignore_changes" {
			return bound.iterator && e == nil // an attribute that has the iterator's name
		}
		return e != nil && e.instances != nil
	}
	subject, _ := c.subject()
	if subject == "" || c.root != "var" && c.root != "local" {
		return true
	}
	// To depend on a local is to depend on what it reads.
	return what == "depends_on" && s.analyze(expr).needsProbe && !s.needsLiterals()
}

// chainAddresses gives the address that a chain is, or one for each instance if it names a group or a part of one.
func (s scope) chainAddresses(c chain, what string) ([]string, bool) {
	start, rest, isGroup := s.addressedGroup(c, what)
	switch {
	case what == "ignore_changes" && c.root == "all" && len(c.steps) == 0:
		return []string{allAttributes}, true
	case !isGroup:
		text, ok := s.staticPath(c.root, c.steps, what)
		return []string{text}, ok
	case start == nil && what == "provider":
		s.waitForGroup(c)
		return nil, false
	case start == nil:
		return []string{deferredAddress}, true
	}
	for ; start.instance == nil && len(rest) > 0; rest = rest[1:] {
		if what == "module" && len(rest) > 1 && rest[0].attribute() == "module" && rest[1].attribute() != "" {
			break // a call within every item
		}
		key, ok := s.staticKey(rest[0], what)
		if !ok {
			return nil, false
		}
		if start = start.child(key); start == nil {
			s.errorf(c.at, "No such item", "%s selects the key %q, and the group has no item with that key.", s.source(c.at), keyString(key))
			return nil, false
		}
	}
	suffix, ok := s.staticPath("", rest, what)
	if group, _ := c.subject(); what == "module" && len(s.block.expands) == 0 && s.groups[group] != nil && s.groups[group].root == start {
		s.block.wholeGroups = append(s.block.wholeGroups, group+suffix)
	}
	list := start.addresses()
	for i := range list {
		list[i] = strings.TrimPrefix(list[i], "provider.") + suffix
	}
	return list, ok
}

// addressedGroup is groupOf for a meta-argument.
func (s scope) addressedGroup(c chain, what string) (start *node, rest []step, isGroup bool) {
	switch {
	case what == "ignore_changes", s.needsLiterals() && what != "module":
		return nil, nil, false
	case what == "provider":
		subject, rest := c.subject()
		if group := s.providers[subject]; group != nil {
			return group.root, rest, true
		}
		return nil, nil, false
	}
	return s.groupOf(c)
}

// staticPath appends steps to text. Every key must be known, except for one that each or count gives.
func (s scope) staticPath(text string, steps []step, what string) (string, bool) {
	for _, st := range steps {
		if st.attribute() != "" || st.index != nil && slices.ContainsFunc(s.analyze(st.index).engineRefs, isInstanceKey) {
			if st.index != nil && !s.checkItemReferences(s.analyze(st.index)) {
				return deferredAddress, false
			}
			text += s.stepsText([]step{st})
			continue
		}
		key, ok := s.staticKey(st, what)
		if !ok {
			return deferredAddress, false
		}
		text += module.AddressStep(hcl.TraverseIndex{Key: key})
	}
	return text, true
}

func isInstanceKey(path hcl.Traversal) bool {
	return path.RootName() == "each" || path.RootName() == "count"
}

func (s scope) staticKey(st step, what string) (key cty.Value, ok bool) {
	at := s.block.syntax.DefRange()
	if st.index == nil {
		key, ok, _ = s.keyOf(st)
	} else {
		key, ok = s.resolvePublic(st.index, what)
		at = st.index.Range()
	}
	if ok && !module.IsKey(key) {
		s.errorf(at, "Invalid key in "+what, "A key must be a string or a whole number.")
		return cty.NilVal, false
	}
	return key, ok
}

// parsedAddresses reads a string, or any nesting of lists of strings, as addresses.
func (s scope) parsedAddresses(val cty.Value, at hcl.Range, what string) (list []string, ok bool) {
	if val.IsNull() {
		return nil, true
	}
	if value.IsSequence(val.Type()) {
		for _, element := range val.AsValueSlice() {
			more, ok := s.parsedAddresses(element, at, what)
			if list = append(list, more...); !ok {
				return nil, false
			}
		}
		return list, true
	}
	path, ok := s.parsePath(val, at, what)
	if !ok {
		return nil, false
	}
	if what == "ignore_changes" {
		return []string{module.FormatAddress(path)}, true
	}
	s.names = nil // text cannot name an iterator
	return s.chainAddresses(staticChain(path, at), what)
}

func (s scope) parsePath(value cty.Value, at hcl.Range, what string) (hcl.Traversal, bool) {
	if !isText(value) {
		s.errorf(at, "Invalid value in "+what, "Expected a reference, or a string that holds one.")
		return nil, false
	}
	path, err := module.ParseAddress(value.AsString())
	if err != nil {
		s.errorf(at, "Invalid path in "+what, "%q is not a path: %s.", value.AsString(), err)
	}
	return path, err == nil
}

func keyString(key cty.Value) string {
	if key.Type() == cty.Number {
		return value.NumberLiteral(key)
	}
	return key.AsString()
}

// addressList writes addresses in brackets, each once.
func addressList(list []string) string {
	seen := make(map[string]bool, len(list))
	list = slices.DeleteFunc(list, func(address string) bool {
		repeated := seen[address]
		seen[address] = true
		return repeated
	})
	if len(list) > 3 {
		return value.ListOf(list)
	}
	return value.TupleOf(list, value.OneLine)
}
