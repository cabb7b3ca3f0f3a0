package rules

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/plan"
)

// Rule describes a rule in reports.
type Rule struct {
	Name     string `json:"name"`
	File     string `json:"file"` // from the start directory
	Message  string `json:"message,omitempty"`
	MoreThan int    `json:"more_than,omitempty"`
	Allowed  bool   `json:"allowed,omitempty"` // by --allow
}

// Finding is what one rule says of one unit's plan. It holds no value of the plan, and survives a round trip through JSON.
type Finding struct {
	Rule
	// Addresses are the changes for which the condition is true, and Undecided those for which it is not known yet.
	Addresses []string `json:"addresses,omitempty"`
	Undecided []string `json:"undecided,omitempty"`
	// Problem says that a policy refused the plan, or why the rule could not be checked. Either breaks the rule.
	Problem string `json:"problem,omitempty"`
}

// Subject is a unit's plan, and what a check needs of the unit.
type Subject struct {
	Plan *plan.Plan
	Env  proc.Env     // for policies
	Log  *slog.Logger // gets what policies print
	// Hide takes any secret out of an address.
	Hide func(address string) string
}

// Check returns the findings for a plan, and the changes on which a rule that is not allowed cannot decide yet. Policies
// are not run on a reduced plan, which lacks what they would judge.
func (s Set) Check(ctx context.Context, subject Subject) (findings []Finding, undecided []plan.Change) {
	for _, b := range s.bindings {
		for _, r := range b.rules {
			f := Finding{Rule: Rule{r.name, b.name, r.message, r.moreThan, slices.Contains(s.allowed, r.name)}}
			if r.when != nil {
				if open := b.deny(r.when, subject, &f); !f.Allowed {
					undecided = append(undecided, open...)
				}
			} else if !subject.Plan.Reduced {
				f.Problem = b.runPolicy(ctx, r, subject)
			}
			if len(f.Addresses)+len(f.Undecided) > 0 || f.Problem != "" {
				findings = append(findings, f)
			}
		}
	}
	return findings, undecided
}

func changeType() cty.Type {
	return changeValue("", plan.Change{Before: cty.DynamicVal, After: cty.DynamicVal}).Type()
}

func changeValue(unit string, c plan.Change) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{
		"unit": cty.StringVal(unit), "address": cty.StringVal(c.Address), "type": cty.StringVal(c.Type),
		"action": cty.StringVal(string(c.Action)), "destroys": cty.BoolVal(c.Action.Destroys()), "before": c.Before, "after": c.After,
	})
}

func actions() (names []string) {
	for _, action := range []plan.Action{plan.Create, plan.Update, plan.Replace, plan.Delete, plan.Forget, plan.Import, plan.Move} {
		names = append(names, string(action))
	}
	return names
}

// evaluate gives true, false or an unknown.
func (f *File) evaluate(when hcl.Expression, change cty.Value) (cty.Value, hcl.Diagnostics) {
	result, diags := when.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"change": change}, Functions: f.functions})
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	result, err := convert.Convert(value.Plain(result), cty.Bool)
	if err != nil || result.IsNull() {
		return cty.NilVal, syntax.Errorf(when.Range(), "Invalid condition", "when must be true or false.")
	}
	return result, nil
}

// deny fills in the finding of a deny block, and returns the changes for which its condition is unknown.
func (b binding) deny(when hcl.Expression, subject Subject, f *Finding) (undecided []plan.Change) {
	for _, change := range subject.Plan.Changes {
		if change.Own {
			continue
		}
		matches := cty.False
		for _, unit := range b.units {
			result, diags := b.evaluate(when, changeValue(unit, change))
			if diags.HasErrors() && f.Problem == "" {
				f.Problem = "it cannot be evaluated for " + subject.Hide(change.Address) + ": " + b.describe(diags[0])
			} else if !diags.HasErrors() && !matches.RawEquals(cty.True) && !result.RawEquals(cty.False) {
				matches = result
			}
		}
		if !matches.IsKnown() {
			f.Undecided, undecided = append(f.Undecided, subject.Hide(change.Address)), append(undecided, change)
		} else if matches.True() {
			f.Addresses = append(f.Addresses, subject.Hide(change.Address))
		}
	}
	return undecided
}

// describe leaves out the detail of an error unless it is known to quote only the rule: others quote the plan's values.
func (b binding) describe(diag *hcl.Diagnostic) string {
	text := b.name
	if diag.Subject != nil {
		text += fmt.Sprintf(":%d:%d", diag.Subject.Start.Line, diag.Subject.Start.Column)
	}
	switch text += ": " + diag.Summary + "."; diag.Summary {
	case "Invalid condition":
		return text + " " + diag.Detail
	case "Unsupported attribute", "Attempt to get attribute from null value":
		return text + " " + diag.Detail + " Test change.type and change.action first, or use try."
	}
	return text
}

// runPolicy returns the Problem of a policy's finding. What the program prints may quote the plan, so only the log has it.
func (b binding) runPolicy(ctx context.Context, r rule, subject Subject) string {
	document, err := subject.Plan.JSONWithoutOwn()
	if err != nil {
		return "it cannot be given the plan: " + err.Error()
	}
	for _, unit := range b.units {
		var stderr bytes.Buffer
		stdout, err := proc.Output(ctx, proc.Command{
			Path: r.execute[0], Args: r.execute[1:], Dir: b.dir, Env: subject.Env.With(proc.Env{"FURROW_UNIT": unit}),
			Stdin: bytes.NewReader(document), Stderr: &stderr,
		})
		level := slog.LevelInfo
		if err != nil {
			level = slog.LevelWarn
		}
		if printed := strings.TrimSpace(string(stdout) + stderr.String()); printed != "" {
			subject.Log.Log(ctx, level, fmt.Sprintf("The policy %q says:\n%s", r.name, printed))
		}
		if exit, ran := errors.AsType[*proc.ExitError](err); ran {
			return fmt.Sprintf("%s refused the plan with exit code %d; the log has what it printed", r.execute[0], exit.Code)
		} else if err != nil {
			return err.Error()
		}
	}
	return ""
}
