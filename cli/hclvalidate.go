package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"furrow/config"
	"furrow/internal/unit"

	"furrow/internal/stack"
)

// validateFlags are those of hcl validate.
type validateFlags struct {
	inputs, strict  bool
	json, onlyPaths bool
}

func (f *validateFlags) options() []option {
	return []option{
		{name: "inputs", value: boolean(&f.inputs),
			usage: "Also fetch each module, and compare its variables with the inputs"},
		{name: "strict", old: "strict-validate", oldEnv: []string{"TG_STRICT_VALIDATE"}, value: boolean(&f.strict),
			usage: "With --inputs, fail on an input that the module does not declare"},
		{name: "json", old: "hclvalidate-json", oldEnv: []string{"TG_HCLVALIDATE_JSON"}, value: boolean(&f.json),
			usage: "Print the mistakes as JSON"},
		{name: "show-config-path", old: "hclvalidate-show-config-path", value: boolean(&f.onlyPaths),
			usage: "Print only the paths of the files that have mistakes"},
	}
}

func validateCommand(inv *invocation) *command {
	var f validateFlags
	return &command{
		name: "validate", usage: "Evaluate every configuration under the start directory, and show all mistakes",
		details: "No state is read: the outputs of dependencies count as unknown.",
		options: f.options(), ignoresArgs: true,
		shared: func() []option {
			all := ignored("this command always takes every unit", only(inv.queue.options(), "all")...)
			return slices.Concat(inv.unitOptions(), inv.readOnlyOptions(), only(inv.queue.options(), "parallelism"), all, inv.ignoredRunOptions())
		},
		action: func(ctx context.Context, _ []string) error { return inv.validate(ctx, f) },
	}
}

func validateInputsCommand(inv *invocation) *command {
	var f validateFlags
	return &command{
		name: "validate-inputs", args: "[-var NAME=VALUE] [-var-file FILE]", usage: "Use hcl validate --inputs",
		options: only(f.options(), "strict"), shared: inv.inspectOptions,
		action: func(ctx context.Context, args []string) error {
			r := inv.open("validate-inputs")
			checker := inv.checker(r, f)
			checker.PlanArgs = args
			var diags hcl.Diagnostics
			err := inv.eachUnit(ctx, r, func(u *config.Unit) error {
				diags = append(diags, checker.Inputs(ctx, u)...)
				return nil
			})
			return errors.Join(err, inv.showDiagnostics(diags, f))
		},
	}
}

func (inv *invocation) checker(r *stack.Repository, f validateFlags) unit.Checker {
	return unit.Checker{
		Loader: r.Loader, Runner: r.Runner, Console: inv.console, Many: inv.many(), CompareInputs: f.inputs, Strict: f.strict,
	}
}

func (inv *invocation) validate(ctx context.Context, f validateFlags) error {
	if f.strict && !f.inputs {
		return errors.New("--strict judges inputs: add --inputs")
	}
	inv.queue.all = true
	r := inv.open("hcl")
	paths, err := r.SelectedFiles(ctx)
	if err != nil {
		return err
	}
	checker, found := inv.checker(r, f), make([]hcl.Diagnostics, len(paths))
	inParallel(ctx, inv.queue.parallelism, len(paths), func(i int) { found[i] = checker.File(ctx, paths[i]) })
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return inv.showDiagnostics(append(slices.Concat(found...), unit.CheckRuleFiles(inv.dir, paths)...), f)
}

func (inv *invocation) showDiagnostics(diags hcl.Diagnostics, f validateFlags) (err error) {
	findings, out := unit.Summarize(diags), inv.console.Stdout
	switch {
	case f.json && f.onlyPaths:
		err = json.NewEncoder(out).Encode(findings.Paths)
	case f.json:
		err = json.NewEncoder(out).Encode(findings.Reports)
	case f.onlyPaths:
		for _, path := range findings.Paths {
			fmt.Fprintln(out, path)
		}
	default:
		for _, mistake := range findings.Reports {
			fmt.Fprintln(out, mistake.Text(inv.shortPath(mistake.Range.Filename)))
		}
	}
	return cmp.Or(err, findings.Err())
}
