package render

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/module"
)

const defaultTimeout = 5 * time.Minute

// Program is an evaluated preprocess block.
type Program struct {
	Name      string        // the block's label
	Execute   []string      // the program and its arguments; never empty
	Output    string        // the file that its standard output becomes; a name without a directory
	Timeout   time.Duration // positive
	Sensitive bool          // it is given the sensitive variables too, so its output is a secret
	Range     hcl.Range     // of the block's header
}

// Programs evaluates the preprocess blocks of a module's templates, in the order of their source. Running them is up
// to the caller, whose [Render] then needs a module with their outputs in it. If there are errors, there are no programs.
func Programs(in Input) ([]Program, hcl.Diagnostics) {
	var blocks []*hclsyntax.Block
	for _, file := range in.Module.Templates {
		for _, syntax := range file.Body.(*hclsyntax.Body).Blocks {
			if syntax.Type == "preprocess" {
				blocks = append(blocks, syntax)
			}
		}
	}
	if len(blocks) == 0 {
		return nil, nil
	}
	in.Validating = false // a program needs values whatever the command
	r := newRenderer(in)
	var programs []Program
	for _, syntax := range blocks {
		program, ok := r.program(syntax)
		if !ok {
			continue
		}
		if i := slices.IndexFunc(programs, func(p Program) bool { return p.Name == program.Name || p.Output == program.Output }); i >= 0 {
			r.errorf(program.Range, "Duplicate preprocess block", "The one at %s has the same name or the same output.", place(programs[i].Range))
		}
		programs = append(programs, program)
	}
	if r.diags.HasErrors() {
		return nil, r.diags
	}
	return programs, r.diags
}

func (r *renderer) program(syntax *hclsyntax.Block) (Program, bool) {
	before := len(r.diags)
	_, diags := syntax.Body.Content(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{
		{Name: "execute", Required: true}, {Name: "output", Required: true}, {Name: "timeout"}, {Name: "sensitive"},
	}})
	if r.diags = append(r.diags, diags...); len(syntax.Labels) != 1 {
		r.errorf(syntax.DefRange(), "Wrong number of labels", "A preprocess block takes one: its name.")
	}
	if len(r.diags) > before {
		return Program{}, false
	}
	s := r.scope(&block{syntax: syntax}, nil)
	s.beforePlan = "what a preprocess block writes"
	sensitive, ok := s.setting("sensitive", cty.Bool)
	program := Program{
		Name: syntax.Labels[0], Range: syntax.DefRange(),
		Execute: s.command(), Output: s.outputName(), Timeout: s.timeout(), Sensitive: ok && sensitive.True(),
	}
	for _, w := range s.block.waits {
		r.errorf(w.at, "Value is not known while rendering", "A preprocess block cannot wait for %s. Apply the unit's dependencies first.", w.what)
	}
	return program, len(r.diags) == before
}

// setting evaluates an argument of a preprocess block. It reports false if there is no value to use.
func (s scope) setting(name string, ty cty.Type) (cty.Value, bool) {
	expr := argument(s.block.syntax, name)
	if expr == nil {
		return cty.NilVal, false
	}
	value, ok := s.resolveAs(expr, name, ty)
	if ok && value.IsNull() && (name == "execute" || name == "output") {
		s.invalidSetting(name, "It cannot be null.")
	}
	return value, ok && !value.IsNull()
}

func (s scope) invalidSetting(name, detail string) {
	s.errorf(argument(s.block.syntax, name).Range(), "Invalid value for "+name, "%s", detail)
}

func (s scope) command() (words []string) {
	value, ok := s.setting("execute", cty.List(cty.String))
	if !ok {
		return nil
	}
	if value.LengthInt() == 0 || slices.ContainsFunc(value.AsValueSlice(), cty.Value.IsNull) {
		s.invalidSetting("execute", `It is a program and its arguments, such as ["python3", "zones.py"].`)
		return nil
	}
	for _, word := range value.AsValueSlice() {
		words = append(words, word.AsString())
	}
	return words
}

func (s scope) outputName() string {
	value, ok := s.setting("output", cty.String)
	if !ok {
		return ""
	}
	name := value.AsString()
	if name == "" || name[0] == '.' || strings.ContainsAny(name, `/\:`) || strings.HasSuffix(name, module.RenderedSuffix) {
		s.invalidSetting("output", "It is the name of a file in the module's folder, such as zones.tf.json, "+
			"that does not begin with a dot or end in "+module.RenderedSuffix+".")
	}
	return name
}

func (s scope) timeout() time.Duration {
	value, ok := s.setting("timeout", cty.String)
	if !ok {
		return defaultTimeout
	}
	timeout, err := time.ParseDuration(value.AsString())
	if err != nil {
		timeout, err = time.ParseDuration(value.AsString() + "s")
	}
	if err != nil || timeout <= 0 {
		s.invalidSetting("timeout", `It is a number of seconds, or a duration such as "90s" or "10m".`)
	}
	return timeout
}
