package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/sys/console"
	"furrow/internal/tf/module"
	"furrow/internal/unit/rules"
)

// This file finds the mistakes in configurations without running them, for hcl validate.

// A Checker evaluates units and stacks. It is safe for concurrent use.
type Checker struct {
	Loader  *config.Loader
	Runner  *Runner
	Console *console.Console
	Many    bool // other units are checked too, which decides what --source means

	CompareInputs bool // File also does what Inputs does
	Strict        bool // an input that the module does not declare is an error, not a warning

	PlanArgs []string // such as -var-file; the variables that they set count as inputs
}

// File returns the mistakes of a unit's or a stack's file, and of the templates of a unit and its local modules. Each has a Subject.
func (c Checker) File(ctx context.Context, path string) hcl.Diagnostics {
	if filepath.Base(path) == config.StackFile {
		_, err := c.Loader.Stack(ctx, path)
		return diagnosticsOf(path, err)
	}
	u, err := c.Loader.Unit(path)
	if err == nil {
		_, err = u.Validate(ctx)
	}
	if err == nil {
		err = u.CheckDependencies(ctx)
	}
	diags, code := diagnosticsOf(path, err), localCode{unitDir: filepath.Dir(path), root: module.Root{Dir: filepath.Dir(path)}}
	if u != nil {
		code = c.Runner.localCode(ctx, u, c.Many)
	}
	diags = append(diags, code.templateMistakes()...)
	for _, diag := range diags {
		diag.Detail = c.Console.Mask(diag.Detail)
	}
	if c.CompareInputs && !diags.HasErrors() {
		return c.Inputs(ctx, u)
	}
	return diags
}

// diagnosticsOf gives every mistake in err a file: path, if it has no other.
func diagnosticsOf(path string, err error) hcl.Diagnostics {
	if err == nil {
		return nil
	}
	mistakes, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return syntax.Errorf(hcl.Range{Filename: path}, "Invalid configuration", "%v", err)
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

// Findings hold each mistake once, however many units include the file that has it.
type Findings struct {
	Reports []syntax.Report // errors and warnings; never nil
	Paths   []string        // the files with errors, sorted; never nil
	errors  int
}

// Summarize takes what a Checker found.
func Summarize(diags hcl.Diagnostics) Findings {
	f := Findings{Reports: []syntax.Report{}, Paths: []string{}}
	seen := map[string]bool{}
	for _, diag := range diags {
		key := syntax.Describe(diag)
		if seen[key] {
			continue
		}
		seen[key] = true
		f.Reports = append(f.Reports, syntax.NewReport(diag))
		if diag.Severity == hcl.DiagError {
			f.errors++
			f.Paths = append(f.Paths, diag.Subject.Filename)
		}
	}
	slices.Sort(f.Paths)
	f.Paths = slices.Compact(f.Paths)
	return f
}

// Err counts the errors, and is nil if there are only warnings.
func (f Findings) Err() error {
	if f.errors == 0 {
		return nil
	}
	return fmt.Errorf("mistakes found: %d, in %s", f.errors, strings.Join(f.Paths, ", "))
}

// CheckRuleFiles returns the mistakes in the files of rules that hold for the start directory or for some configurations.
func CheckRuleFiles(startDir string, configurations []string) (diags hcl.Diagnostics) {
	var finder rules.Finder
	paths := finder.Paths(startDir)
	for _, path := range configurations {
		paths = append(paths, finder.Paths(filepath.Dir(path))...)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		_, found := rules.Load(path)
		diags = append(diags, diagnosticsOf(path, syntax.Err(found))...)
	}
	return diags
}
