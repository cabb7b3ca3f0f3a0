package module

import (
	"errors"
	"math/big"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// This file reads and writes the static paths of Terraform: attribute paths such as tags["Name"], and
// addresses such as module.node.aws_instance.this[0].

const maxLength = 4096

// ParseAddress reads text that must be one path and nothing else. Its errors do not quote the text.
func ParseAddress(text string) (hcl.Traversal, error) {
	if len(text) > maxLength {
		return nil, errors.New("it is too long")
	}
	path, diags := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, errors.New(`it must be a name followed by any number of .name, [0] or ["key"]`)
	}
	if path.RootName() == "for" {
		return nil, errors.New("it begins with a keyword")
	}
	for _, step := range path {
		if index, ok := step.(hcl.TraverseIndex); ok && !IsKey(index.Key) {
			return nil, errors.New("an index must be a string or a whole number")
		}
	}
	return path, nil
}

// IsKey reports whether v can stand in the brackets of a path.
func IsKey(v cty.Value) bool {
	if !value.Writable(v) || v.IsNull() {
		return false
	}
	if v.Type() == cty.Number {
		index, accuracy := v.AsBigFloat().Int64()
		return accuracy == big.Exact && index >= 0
	}
	return v.Type() == cty.String
}

// FormatAddress writes a path in its one canonical form.
func FormatAddress(path hcl.Traversal) string {
	var b strings.Builder
	for _, step := range path {
		b.WriteString(AddressStep(step))
	}
	return b.String()
}

// Canonical spells an address as FormatAddress does, where the engine escapes other characters in keys. It returns any
// other text as it is.
func Canonical(address string) string {
	if path, err := ParseAddress(address); err == nil {
		return FormatAddress(path)
	}
	return address
}

// AddressStep writes one step of a path.
func AddressStep(step hcl.Traverser) string {
	switch step := step.(type) {
	case hcl.TraverseRoot:
		return step.Name
	case hcl.TraverseAttr:
		return "." + step.Name
	case hcl.TraverseIndex:
		return "[" + value.Literal(step.Key, value.OneLine) + "]"
	}
	return ""
}

// Subject returns what a reference names, such as var.x, module.m or data.t.n, and how many steps that takes.
// It returns 0 steps if the reference is too short to name anything.
func Subject(path hcl.Traversal) (name string, steps int) {
	name, steps = path.RootName(), 2
	if name == "data" || name == "ephemeral" || name == "action" || name == "resource" {
		steps = 3
	}
	if len(path) < steps {
		return "", 0
	}
	for _, step := range path[1:steps] {
		attr, ok := step.(hcl.TraverseAttr)
		if !ok {
			return "", 0
		}
		name += "." + attr.Name
	}
	return strings.TrimPrefix(name, "resource."), steps
}
