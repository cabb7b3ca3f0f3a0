package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// protocolVersion is the version of the document that a program reads.
const protocolVersion = 1

// preprocess runs the templates' programs, and puts their outputs into the module and the variables' values.
// No program sees an output of this or an earlier render, so the result does not depend on what ran before.
func (d *draft) preprocess(ctx context.Context) error {
	programs, diags := render.Programs(d.input())
	if diags.HasErrors() || len(programs) > 0 && len(d.values.Invalid) > 0 {
		return d.failure(syntax.Err(diags))
	}
	d.deferPrograms(programs)
	if len(programs) == 0 || d.Kept {
		return nil
	}
	outputs, overlay := map[string]module.Output{}, maps.Clone(d.pristine)
	for _, program := range programs {
		output, err := d.runProgram(ctx, program)
		if err != nil {
			return d.failure(fmt.Errorf("%s:%d: preprocess %q: %w", program.Range.Filename, program.Range.Start.Line, program.Name, err))
		}
		outputs[program.Output], overlay[program.Output] = module.Output{Content: output, Secret: program.Sensitive}, output
		d.Written = append(d.Written, workdir.File{Name: program.Output, Content: output, Secret: program.Sensitive})
	}
	if d.module, diags = d.module.WithOutputs(outputs); diags.HasErrors() {
		return syntax.Err(diags)
	}
	d.hook.Secrets = slices.Concat(d.hook.Secrets, secretVariables(d.module))
	return d.resolve(overlay)
}

// secretVariables lists the variables to which the output of a sensitive program gives a value or a default.
func secretVariables(mod *module.Module) (names []string) {
	for name, output := range mod.Outputs {
		if output.Secret && module.IsVarFile(name) {
			values, _ := module.ParseVarFile(name, output.Content) // checkOutput has parsed it
			names = slices.AppendSeq(names, maps.Keys(values))
		} else if file := mod.File(name); output.Secret && file != nil {
			names = append(names, module.Defaulted(file.Body)...)
		}
	}
	return names
}

// visible returns the variables that a program is given.
func (d *draft) visible(program render.Program) map[string]cty.Value {
	given := maps.Clone(d.values.Known)
	maps.DeleteFunc(given, func(_ string, val cty.Value) bool { return !program.Sensitive && value.IsSecret(val) })
	return given
}

// deferPrograms defers the whole unit if a program would be given an unknown value. Nothing says what its output
// would declare, so nothing can be planned without it.
func (d *draft) deferPrograms(programs []render.Program) {
	for _, program := range programs {
		if given := cty.ObjectVal(d.visible(program)); !given.IsWhollyKnown() {
			d.Kept = true
			d.Deferred = append(d.Deferred, render.Deferred{
				Address: "preprocess." + program.Name, Awaited: value.AwaitedBy(given),
				Reason: "its program needs the value of every variable",
			})
		}
	}
}

func (d *draft) runProgram(ctx context.Context, program render.Program) ([]byte, error) {
	input, err := programInput(d.visible(program))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, program.Timeout, fmt.Errorf("no result after %s; set timeout to allow more", program.Timeout))
	defer cancel()

	output := &cappedBuffer{content: []byte{}, overflow: stop} // nil would stand for no file
	err = proc.Run(ctx, proc.Command{
		Path: program.Execute[0], Args: program.Execute[1:], Dir: d.hook.Dir, Env: d.programEnv(program),
		Stdin: bytes.NewReader(input), Stdout: output, Stderr: d.hook.Stderr,
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		// Not wrapped: the program's exit status must not become furrow's, where 2 means a plan with changes.
		return nil, errors.New(err.Error())
	}
	return output.content, checkOutput(program, output.content)
}

func programInput(variables map[string]cty.Value) ([]byte, error) {
	encoded := map[string]ctyjson.SimpleJSONValue{}
	for name, val := range variables {
		encoded[name] = ctyjson.SimpleJSONValue{Value: value.Plain(val)}
	}
	input, err := json.Marshal(struct {
		Version   int                                `json:"version"`
		Variables map[string]ctyjson.SimpleJSONValue `json:"variables"`
	}{protocolVersion, encoded})
	return append(input, '\n'), err
}

// programEnv keeps secrets that are left out of a program's input out of its environment too.
func (d *draft) programEnv(program render.Program) proc.Env {
	env := d.hook.Env.With(map[string]string{RenderedVariable: d.hook.Dir})
	maps.DeleteFunc(env, func(key, text string) bool {
		name, isVariable := strings.CutPrefix(key, "TF_VAR_")
		secret := isVariable && (value.IsSecret(d.values.Known[name]) || value.IsSecret(d.hook.Inputs[name]))
		return !program.Sensitive && (secret || strings.HasPrefix(key, "TF_CLI_ARGS") && strings.Contains(text, "-var"))
	})
	return env
}

// checkOutput parses an output that the engine will read.
func checkOutput(program render.Program, output []byte) error {
	var diags hcl.Diagnostics
	if module.IsVarFile(program.Output) {
		_, diags = module.ParseVarFile(program.Output, output)
	} else if module.IsConfig(program.Output, true) {
		_, diags = module.Parse(program.Output, output)
	}
	if !diags.HasErrors() {
		return nil
	}
	if program.Sensitive { // a diagnostic may quote a word of the text
		diags = syntax.Errorf(*diags[0].Subject, "Syntax error", "The reason is hidden because the program is sensitive.")
	}
	return fmt.Errorf("its output is not valid Terraform: %w", syntax.Err(diags))
}

// cappedBuffer collects a program's output, and stops a program that writes without end.
type cappedBuffer struct {
	content  []byte
	overflow func(error)
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.content)+len(p) > syntax.MaxSize {
		b.overflow(fmt.Errorf("its output is larger than %d MB", syntax.MaxSize>>20))
	} else {
		b.content = append(b.content, p...)
	}
	return len(p), nil
}
