package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/config"
	"furrow/internal/hclfile"
	"furrow/internal/tfmodule"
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
		options: f.options(),
		shared: func() []option {
			all := ignored("this command always takes every unit", only(inv.queue.options(), "all")...)
			return slices.Concat(inv.unitOptions(), inv.readOnlyOptions(), all)
		},
		action: func(ctx context.Context, _ []string) error { return inv.validate(ctx, f) },
	}
}

func (inv *invocation) validate(ctx context.Context, f validateFlags) error {
	if f.strict && !f.inputs {
		return errors.New("--strict judges inputs: add --inputs")
	}
	inv.queue.all = true
	s := inv.servicesFor("hcl")
	paths, err := inv.selectedFiles(ctx, s)
	if err != nil {
		return err
	}
	found := make([]hcl.Diagnostics, len(paths))
	inv.inParallel(ctx, len(paths), func(i int) { found[i] = inv.validateFile(ctx, s, paths[i], f) })
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return inv.showDiagnostics(slices.Concat(found...), f)
}

func (inv *invocation) validateFile(ctx context.Context, s *services, path string, f validateFlags) hcl.Diagnostics {
	if filepath.Base(path) == config.StackFile {
		_, err := s.loader.Stack(ctx, path)
		return diagnosticsOf(path, err)
	}
	u, err := s.loader.Unit(path)
	if err == nil {
		_, err = u.Validate(ctx)
	}
	diags := append(diagnosticsOf(path, err), templateSyntax(filepath.Dir(path))...)
	if f.inputs && !diags.HasErrors() {
		return inv.checkInputs(ctx, s, u, f.strict)
	}
	return diags
}

func templateSyntax(dir string) hcl.Diagnostics {
	names, err := tfmodule.TemplateNames(dir)
	all := diagnosticsOf(dir, err)
	for _, name := range names {
		_, diags := hclfile.ParseFile(filepath.Join(dir, name))
		all = append(all, diags...)
	}
	return all
}

// diagnosticsOf gives every mistake in err a file: path, if it has no other.
func diagnosticsOf(path string, err error) hcl.Diagnostics {
	if err == nil {
		return nil
	}
	mistakes, ok := errors.AsType[*hclfile.Error](err)
	if !ok {
		return hclfile.Errorf(hcl.Range{Filename: path}, "Invalid configuration", "%v", err)
	}
	var diags hcl.Diagnostics
	for _, diag := range mistakes.Diags {
		// Without its expression a diagnostic is printed without the values of variables, which may be secrets.
		diags = append(diags, &hcl.Diagnostic{
			Severity: diag.Severity, Summary: diag.Summary, Detail: diag.Detail,
			Subject: cmp.Or(diag.Subject, &hcl.Range{Filename: path}),
		})
	}
	return diags
}

// showDiagnostics prints each mistake once, however many units include the file that has it.
func (inv *invocation) showDiagnostics(diags hcl.Diagnostics, f validateFlags) error {
	seen, failures := map[string]bool{}, 0
	reports, paths := []hclfile.Report{}, []string{}
	for _, diag := range diags {
		if key := hclfile.Describe(diag); !seen[key] {
			seen[key] = true
			reports = append(reports, hclfile.NewReport(diag))
			if diag.Severity == hcl.DiagError {
				failures, paths = failures+1, append(paths, diag.Subject.Filename)
			}
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if err := inv.printReports(reports, paths, f); err != nil || failures == 0 {
		return err
	}
	return fmt.Errorf("mistakes found: %d, in %s", failures, strings.Join(paths, ", "))
}

func (inv *invocation) printReports(reports []hclfile.Report, paths []string, f validateFlags) error {
	out := inv.console.Stdout
	switch {
	case f.json && f.onlyPaths:
		return json.NewEncoder(out).Encode(paths)
	case f.json:
		return json.NewEncoder(out).Encode(reports)
	case f.onlyPaths:
		for _, path := range paths {
			fmt.Fprintln(out, path)
		}
	default:
		for _, report := range reports {
			fmt.Fprintln(out, report.Text(inv.shortPath(report.Range.Filename)))
		}
	}
	return nil
}
