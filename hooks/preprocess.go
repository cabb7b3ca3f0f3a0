package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/hclfile"
	"furrow/internal/ledger"
	"furrow/internal/marks"
	"furrow/internal/proc"
	"furrow/internal/tfmodule"
	"furrow/internal/tfvars"
	"furrow/render"
)

// protocolVersion is the version of the document that a program reads.
const protocolVersion = 1

// preprocess runs the templates' programs, and returns the variables' values with their outputs in place.
// No program sees an output of this or an earlier render, so the result does not depend on what ran before.
func (r *Rendered) preprocess(ctx context.Context, overlay map[string][]byte) (tfvars.Values, error) {
	values, err := r.resolve(overlay)
	if err != nil {
		return values, err
	}
	programs, diags := render.Programs(r.input(values))
	if diags.HasErrors() || len(programs) > 0 && len(values.Invalid) > 0 {
		return values, r.failure(hclfile.Err(diags), values)
	}
	if r.deferPrograms(programs, values); len(programs) == 0 || r.frozen {
		return values, nil
	}
	outputs := map[string][]byte{}
	for _, program := range programs {
		output, err := r.hook.runProgram(ctx, program, values)
		if err != nil {
			err = fmt.Errorf("%s:%d: preprocess %q: %w", program.Range.Filename, program.Range.Start.Line, program.Name, err)
			return values, r.failure(err, values)
		}
		outputs[program.Output] = output
		r.files = append(r.files, ledger.File{Name: program.Output, Content: output, Secret: program.Sensitive})
	}
	if r.module, diags = r.module.With(outputs); diags.HasErrors() {
		return values, hclfile.Err(diags)
	}
	withOutputs := maps.Clone(overlay)
	maps.Copy(withOutputs, outputs)
	return r.resolve(withOutputs)
}

// visible returns the variables that a program is given.
func visible(program render.Program, values tfvars.Values) map[string]cty.Value {
	given := maps.Clone(values.Known)
	maps.DeleteFunc(given, func(_ string, value cty.Value) bool { return !program.Sensitive && marks.IsSecret(value) })
	return given
}

// deferPrograms defers the whole unit if a program would be given an unknown value. Nothing says what its output
// would declare, so nothing can be planned without it.
func (r *Rendered) deferPrograms(programs []render.Program, values tfvars.Values) {
	for _, program := range programs {
		if given := cty.ObjectVal(visible(program, values)); !given.IsWhollyKnown() {
			r.frozen = true
			r.Deferred = append(r.Deferred, render.Deferred{
				Address: "preprocess." + program.Name, Awaited: marks.AwaitedBy(given),
				Reason: "its program needs the value of every variable",
			})
		}
	}
}

func (p PreRender) runProgram(ctx context.Context, program render.Program, values tfvars.Values) ([]byte, error) {
	input, err := programInput(visible(program, values))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, program.Timeout, fmt.Errorf("no result after %s; set timeout to allow more", program.Timeout))
	defer cancel()

	output := &cappedBuffer{overflow: stop}
	err = proc.Run(ctx, proc.Command{
		Path: program.Execute[0], Args: program.Execute[1:], Dir: p.Dir, Env: p.programEnv(program, values),
		Stdin: bytes.NewReader(input), Stdout: output, Stderr: p.Stderr,
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		// Not wrapped: the program's exit status must not become furrow's, where 2 means a plan with changes.
		return nil, errors.New(err.Error())
	}
	return append([]byte{}, output.content...), checkOutput(program, output.content)
}

func programInput(variables map[string]cty.Value) ([]byte, error) {
	encoded := map[string]ctyjson.SimpleJSONValue{}
	for name, value := range variables {
		encoded[name] = ctyjson.SimpleJSONValue{Value: marks.Plain(value)}
	}
	input, err := json.Marshal(struct {
		Version   int                                `json:"version"`
		Variables map[string]ctyjson.SimpleJSONValue `json:"variables"`
	}{protocolVersion, encoded})
	return append(input, '\n'), err
}

// programEnv keeps secrets that are left out of a program's input out of its environment too.
func (p PreRender) programEnv(program render.Program, values tfvars.Values) proc.Env {
	env := p.Env.With(map[string]string{RenderedVariable: "1"})
	maps.DeleteFunc(env, func(key, text string) bool {
		name, isVariable := strings.CutPrefix(key, "TF_VAR_")
		secret := isVariable && (marks.IsSecret(values.Known[name]) || marks.IsSecret(p.Inputs[name]))
		return !program.Sensitive && (secret || strings.HasPrefix(key, "TF_CLI_ARGS") && strings.Contains(text, "-var"))
	})
	return env
}

// checkOutput parses an output that the engine will read.
func checkOutput(program render.Program, output []byte) error {
	var diags hcl.Diagnostics
	if tfvars.IsFile(program.Output) {
		_, diags = tfvars.ParseFile(program.Output, output)
	} else if tfmodule.IsConfig(program.Output, true) {
		_, diags = tfmodule.Parse(program.Output, output)
	}
	if !diags.HasErrors() {
		return nil
	}
	if program.Sensitive { // a diagnostic may quote a word of the text
		diags = hclfile.Errorf(*diags[0].Subject, "Syntax error", "The reason is hidden because the program is sensitive.")
	}
	return fmt.Errorf("its output is not valid Terraform: %w", hclfile.Err(diags))
}

// cappedBuffer collects a program's output, and stops a program that writes without end.
type cappedBuffer struct {
	content  []byte
	overflow func(error)
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.content)+len(p) > hclfile.MaxSize {
		b.overflow(fmt.Errorf("its output is larger than %d MB", hclfile.MaxSize>>20))
	} else {
		b.content = append(b.content, p...)
	}
	return len(p), nil
}
