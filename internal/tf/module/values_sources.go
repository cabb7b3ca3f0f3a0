package module

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/engine"
)

// The files through which inputs reach the engine when the environment cannot carry them.
const (
	NullInputsFile  = ".terragrunt-null-vars.auto.tfvars.json"
	LargeInputsFile = ".furrow-inputs.auto.tfvars.json"
)

const varFlag = "-var"

// HolePrefix begins the name of each input that stands for an unknown part of a generated file. A var file reads one as
// var.NAME, in an assignment whose name has the prefix too. The engine takes that for an undeclared variable, and passes it over.
const HolePrefix = "furrow_unknown_"

// IsHole reports whether an input or a variable is one of those.
func IsHole(name string) bool { return strings.HasPrefix(name, HolePrefix) }

// assignment is a value that one source gives. Like the engine, ResolveVariables parses only the one that wins.
type assignment struct {
	origin     string // for messages: a file, a flag or an environment variable
	mayBeInput bool   // it is one of the ways in which a unit's inputs reach the engine
	value      func(*Variable) (cty.Value, error)
	// awaiting is the value as it is given, if it has unknown parts.
	awaiting cty.Value
}

// assignments holds, by variable, the one of highest precedence so far.
type assignments map[string]assignment

func collect(mod *Module, sources VariableSources) (assignments, hcl.Diagnostics) {
	winners := assignments{}
	winners.addUnknownInputs(sources.Inputs)
	for key, text := range sources.Env {
		if name, ok := strings.CutPrefix(key, "TF_VAR_"); ok {
			winners[name] = assignment{origin: key, mayBeInput: true, value: parser(text)}
		}
	}
	diags := winners.addAutomaticFiles(mod, sources)
	for _, flag := range sources.Args.Flags(engine.VariableFlags()...) {
		if flag.Name == "-var-file" {
			diags = append(diags, winners.addFile(mod, flag.Value, sources)...)
		} else if name, text, ok := strings.Cut(flag.Value, "="); ok {
			winners[name] = assignment{origin: varFlag, value: parser(text)}
		} else {
			diags = append(diags, syntax.Errorf(hcl.Range{}, "Invalid -var option", "Write it as -var NAME=VALUE.")...)
		}
	}
	return winners, diags
}

// IsVarFile reports whether the engine reads a file of this name for values without being told to.
func IsVarFile(name string) bool {
	return strings.TrimSuffix(name, ".json") == "terraform.tfvars" || isAutoFile(name)
}

func isAutoFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".auto.tfvars")
}

func (winners assignments) addAutomaticFiles(mod *Module, sources VariableSources) (diags hcl.Diagnostics) {
	entries, err := os.ReadDir(mod.Dir)
	if err != nil {
		return syntax.Errorf(hcl.Range{}, "Cannot read the module", "%v.", err)
	}
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = !entry.IsDir()
	}
	for name, content := range sources.Overlay {
		present[name] = content != nil
	}
	automatic := slices.DeleteFunc(append(slices.Collect(maps.Keys(present)), NullInputsFile), func(name string) bool { return !isAutoFile(name) })
	slices.Sort(automatic)
	for _, name := range append([]string{"terraform.tfvars", "terraform.tfvars.json"}, slices.Compact(automatic)...) {
		if present[name] {
			diags = append(diags, winners.addFile(mod, name, sources)...)
		} else if name == NullInputsFile { // it is written only just before the engine runs
			winners.addNullInputs(sources.Inputs)
		}
	}
	return diags
}

func (winners assignments) addFile(mod *Module, name string, sources VariableSources) (diags hcl.Diagnostics) {
	source := sources.Overlay[name]
	if source == nil {
		if source, diags = Read(Root{Dir: mod.Dir}.Path(name)); diags.HasErrors() {
			return diags
		}
	}
	parse := Parse
	// OpenTofu goes by the content where the name does not tell, as for a file from mktemp. Terraform never does.
	if mod.OpenTofu && !strings.HasSuffix(name, ".tfvars") && bytes.HasPrefix(bytes.TrimSpace(source), []byte("{")) {
		parse = syntax.ParseJSON
	}
	attrs, diags := attributesOf(parse(name, source))
	for key, attr := range attrs {
		winners[key] = assignment{
			origin:     name,
			mayBeInput: name == LargeInputsFile || name == NullInputsFile,
			value:      func(*Variable) (cty.Value, error) { return constant(attr.Expr) },
		}
		if !IsHole(key) {
			continue
		}
		if given, ok := withHoles(attr.Expr, sources.Inputs); ok {
			delete(winners, key)
			winners[strings.TrimPrefix(key, HolePrefix)] = assignment{origin: name, awaiting: given, value: func(*Variable) (cty.Value, error) { return given, nil }}
		}
	}
	return diags
}

// withHoles evaluates an expression of a var file that reads holes, and nothing else.
func withHoles(expr hcl.Expression, inputs map[string]cty.Value) (cty.Value, bool) {
	if _, native := expr.(hclsyntax.Expression); !native {
		return cty.NilVal, false
	}
	holes := map[string]cty.Value{}
	for _, subject := range Subjects(expr.Variables()) {
		if name := strings.TrimPrefix(subject, "var."); IsHole(name) && inputs[name] != cty.NilVal {
			holes[name] = inputs[name]
		}
	}
	if len(holes) == 0 {
		return cty.NilVal, false
	}
	given, diags := expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"var": cty.ObjectVal(holes)}})
	return given, !diags.HasErrors()
}

// ParseVarFile reads a file of variable values.
func ParseVarFile(name string, source []byte) (hcl.Attributes, hcl.Diagnostics) {
	return attributesOf(Parse(name, source))
}

func attributesOf(file *hcl.File, diags hcl.Diagnostics) (hcl.Attributes, hcl.Diagnostics) {
	if diags.HasErrors() {
		return nil, diags
	}
	return file.Body.JustAttributes()
}

// parser reads the text of -var or TF_VAR_.
func parser(text string) func(*Variable) (cty.Value, error) {
	return func(variable *Variable) (cty.Value, error) {
		if variable.TakesText() {
			return cty.StringVal(text), nil
		}
		expr, diags := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
		if diags.HasErrors() {
			return cty.NilVal, firstError(diags)
		}
		return constant(expr)
	}
}

func constant(expr hcl.Expression) (cty.Value, error) {
	value, diags := expr.Value(nil)
	if diags.HasErrors() {
		return cty.NilVal, firstError(diags)
	}
	return value, nil
}

func firstError(diags hcl.Diagnostics) error {
	return errors.New(strings.TrimSuffix(syntax.Describe(diags[0]), "."))
}
