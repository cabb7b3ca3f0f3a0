package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"furrow/internal/graph"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
	"furrow/internal/unit"
	"furrow/internal/unit/preview"
	"furrow/render"
)

// trial is a command in a repository of net <- db <- app, whose units are noted and not run.
type trial struct {
	extra   map[string]string // more configuration, by unit
	env     proc.Env
	filters []string
	run     RunSettings
	answers string
	// end says how a task ends. Without it a plan has changes, and all else succeeds.
	end func(Task) (Outcome, error)

	console *console.Console
	saving  Saving
	ran     []string // "NAME COMMAND FLAGS", without the flags that keep an engine from asking
	printed strings.Builder
}

func (x *trial) Check(context.Context, *Repository, *Schedule) error { return nil }

func (x *trial) Run(ctx context.Context, s *Schedule, saving Saving) (*Results, error) {
	x.saving = saving
	return s.run(ctx, x, 1, x.console.Progress(0)), nil
}

func (x *trial) Execute(_ context.Context, task Task) (Outcome, error) {
	args := engine.ParseArgs(task.Args)
	x.ran = append(x.ran, task.Name+" "+strings.Join(args.Without("-input", "-auto-approve").List(), " "))
	if args.Command() == "plan" && x.saving.Plans != "" {
		if err := os.CopyFS(x.saving.Plans, fstest.MapFS{task.Name + "/tfplan.tfplan": {}}); err != nil {
			return Outcome{}, err
		}
	}
	if x.end != nil {
		return x.end(task)
	}
	return Outcome{Plan: &preview.Result{Outline: &plan.Outline{Changes: true}}}, nil
}

func (x *trial) try(t *testing.T, line string) (Conclusion, error) {
	t.Helper()
	dir := t.TempDir()
	tree := fstest.MapFS{}
	for name, text := range map[string]string{"net": "", "db": `dependencies { paths = ["../net"] }`, "app": `dependencies { paths = ["../db"] }`} {
		tree[name+"/terragrunt.hcl"], tree[name+"/main.tf"] = &fstest.MapFile{Data: []byte(text + "\n" + x.extra[name])}, &fstest.MapFile{}
	}
	tree["root.hcl"] = &fstest.MapFile{}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	x.console = console.New(console.Options{Dir: dir}, strings.NewReader(cmp.Or(x.answers, "y\ny\n")), &x.printed, &x.printed)
	defer x.console.Close()
	c := Command{Console: x.console, Args: engine.ParseArgs(strings.Fields(line)), Workers: x, Settings: Settings{
		Env: x.env, CacheDir: t.TempDir(), Unit: unit.Settings{StartDir: dir, ProcessDir: dir}, Config: ConfigSettings{Path: dir},
		Select: SelectSettings{Many: true, Filters: x.filters}, Run: x.run,
	}}
	if err := c.Check(); err != nil {
		return Conclusion{}, err
	}
	return c.Run(t.Context())
}

func (x *trial) expect(t *testing.T, ran, printed string) {
	t.Helper()
	if got := strings.Join(x.ran, ", "); got != ran || !strings.Contains(x.printed.String(), printed) {
		t.Errorf("ran %q, want %q and %q in:\n%s", got, ran, printed, &x.printed)
	}
}

func extraArguments(command, flag string) string {
	return fmt.Sprintf("terraform {\n extra_arguments \"x\" {\n commands = [%q]\n arguments = [%q]\n}\n}\n", command, flag)
}

func TestOrderGoesByEffectiveArguments(t *testing.T) {
	destroys, fromEnv := extraArguments("apply", "-destroy"), proc.Env{"TF_CLI_ARGS_apply": "-destroy"}
	const question = "Destroy all that is in these 3 units?"
	for name, c := range map[string]struct {
		*trial
		line, want, says string
	}{
		"apply":       {&trial{}, "apply", "net apply, db apply, app apply", "Run apply in these 3 units?"},
		"typed":       {&trial{}, "apply -destroy", "app destroy, db destroy, net destroy", question},
		"environment": {&trial{env: fromEnv}, "apply", "app apply, db apply, net apply", question},
		"overridden":  {&trial{env: fromEnv}, "apply -destroy=false", "net apply -destroy=false, db apply -destroy=false, app apply -destroy=false", "Run apply in"},
		"extra_arguments": {
			&trial{extra: map[string]string{"net": destroys, "db": destroys, "app": destroys}}, "apply", "app apply, db apply, net apply", question,
		},
		"one destroys": {&trial{extra: map[string]string{"db": destroys}}, "apply", "net apply, app apply, db apply", "destroy all that is in 1 of them?"},
		"protected": {
			&trial{env: fromEnv, extra: map[string]string{"db": "prevent_destroy = true"}}, "apply", "app apply", "net is left out, because a unit that sets prevent_destroy",
		},
		"needed by a protected unit that stays": {
			&trial{extra: map[string]string{"net": destroys, "app": "prevent_destroy = true"}}, "apply", "db apply, app apply", "net is left out",
		},
		"excluded from destroy": {
			&trial{env: fromEnv, extra: map[string]string{"net": "exclude {\n if = true\n actions = [\"destroy\"]\n}"}}, "apply", "app apply, db apply", "net is left out",
		},
		"dependents stay": {
			&trial{env: fromEnv, filters: []string{"db"}, run: RunSettings{ConfirmDependents: true}}, "apply", "db apply", "app\nDestroy it all the same?",
		},
		"dependents go too": {&trial{run: RunSettings{ConfirmDependents: true}, answers: "y\n"}, "destroy", "app destroy, db destroy, net destroy", question},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := c.try(t, c.line); err != nil {
				t.Fatal(err)
			}
			c.expect(t, c.want, c.says)
		})
	}
}

// Whichever units destroy, and whichever are left out, no unit is destroyed before one that depends on it has ended, and
// no unit that stays runs before a dependency that stays.
func TestMixedOrderIsSafe(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &Schedule{destroying: map[*discover.Component]bool{}}
		var units []*discover.Component
		for i := range rapid.IntRange(1, 8).Draw(t, "units") {
			c := &discover.Component{Name: fmt.Sprint(i), Selected: rapid.IntRange(0, 3).Draw(t, "selected") > 0}
			c.Dependencies = slices.DeleteFunc(slices.Clone(units), func(*discover.Component) bool { return rapid.Bool().Draw(t, "apart") })
			if units = append(units, c); c.Selected && rapid.Bool().Draw(t, "destroys") {
				s.destroying[c] = true
			}
		}
		dependencies := func(c *discover.Component) []*discover.Component { return c.Dependencies }
		s.applyOrder, _ = graph.New(units, dependencies, func(c *discover.Component) string { return c.Name })
		s.Graph = s.applyOrder
		if err := s.order(); err != nil {
			t.Fatal(err)
		}
		waits := func(later, first *discover.Component) bool {
			return slices.Contains(graph.Reach([]*discover.Component{later}, 0, s.Graph.Dependencies), first)
		}
		for _, c := range s.Units() {
			for _, d := range graph.Reach([]*discover.Component{c}, 0, dependencies) {
				if s.destroying[d] && !waits(d, c) || s.Runs(d) && !s.destroying[d] && !waits(c, d) {
					t.Fatalf("%s depends on %s (destroys: %t), and they are not in order", c.Name, d.Name, s.destroying[d])
				}
			}
		}
	})
}

func TestReview(t *testing.T) {
	const plans, applies = "net plan, db plan, app plan", ", net apply, db apply, app apply"
	planned := func(result preview.Result) func(Task) (Outcome, error) {
		return func(Task) (Outcome, error) { return Outcome{Plan: &result}, nil }
	}
	deferred := planned(preview.Result{Deferred: []render.Deferred{{Address: "a.b"}}})
	for name, c := range map[string]struct {
		*trial
		line, want, failure string
	}{
		"approved":      {&trial{}, "apply", plans + applies, ""},
		"declined":      {&trial{answers: "n\n"}, "apply", plans, ErrDeclined.Error()},
		"nothing to do": {&trial{end: planned(preview.Result{Outline: &plan.Outline{}})}, "apply", plans, ""},
		"failed plan":   {&trial{end: func(Task) (Outcome, error) { return Outcome{}, errors.New("no") }}, "apply", "net plan", ""},
		"deferred":      {&trial{end: deferred}, "apply", plans + applies, ""},
		"forbidden":     {&trial{end: deferred, run: RunSettings{FailOnDeferred: true}}, "apply", plans, "--fail-on-deferred forbids"},
		"scope of the apply": {
			&trial{env: proc.Env{"TF_CLI_ARGS_apply": "-target a.b"}, filters: []string{"net"}}, "apply", "net plan -target=a.b, net apply", "",
		},
		"destroy from the environment": {
			&trial{env: proc.Env{"TF_CLI_ARGS_apply": "-destroy"}}, "apply", "app plan -destroy, db plan -destroy, net plan -destroy, app apply, db apply, net apply", "",
		},
		"excluded from apply": {
			&trial{extra: map[string]string{"app": "exclude {\n if = true\n actions = [\"apply\"]\n}"}}, "apply", "net plan, db plan, net apply, db apply", "",
		},
		"excluded from plan": {&trial{extra: map[string]string{"app": "exclude {\n if = true\n actions = [\"plan\"]\n}"}}, "apply", plans + applies, ""},
		"plan file":          {&trial{}, "apply saved", "", "leave out the name of the saved plan"},
		"no plan":            {&trial{}, "state rm a.b", "", "--review could not show"},
		"only reads":         {&trial{filters: []string{"net"}}, "state list", "net state list", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c.run.Review = true
			if _, err := c.try(t, c.line); (err == nil) != (c.failure == "") || !strings.Contains(fmt.Sprint(err), c.failure) {
				t.Errorf("got %v, want %q", err, c.failure)
			}
			c.expect(t, c.want, "")
			if dir := c.saving.Plans; dir != "" && (!c.saving.Temporary || files.Exists(filepath.Join(dir, "net"))) {
				t.Errorf("the plans in %s outlive the review", dir)
			}
		})
	}
}

func TestARunDoesNotApproveWhatTheUserWantsToBeAskedAbout(t *testing.T) {
	for name, c := range map[string]struct {
		*trial
		line string
	}{
		"typed":           {&trial{}, "apply -auto-approve=false"},
		"environment":     {&trial{env: proc.Env{"TF_CLI_ARGS_apply": "-auto-approve=false"}}, "apply"},
		"extra_arguments": {&trial{extra: map[string]string{"net": extraArguments("apply", "-auto-approve=false")}}, "apply"},
	} {
		c.filters, c.end = []string{"net"}, func(task Task) (Outcome, error) {
			if engine.ParseArgs(task.Args).Has("-auto-approve") {
				t.Errorf("%s: the engine gets %q", name, task.Args)
			}
			return Outcome{}, nil
		}
		if _, err := c.try(t, c.line); err != nil || len(c.ran) != 1 {
			t.Errorf("%s: ran %q: %v", name, c.ran, err)
		}
	}
}

func TestExitConditions(t *testing.T) {
	failing := func(code int) func(Task) (Outcome, error) {
		return func(Task) (Outcome, error) { return Outcome{}, &proc.ExitError{Code: code} }
	}
	deferring := func(task Task) (Outcome, error) {
		if task.Name != "db" {
			return Outcome{}, nil
		}
		return Outcome{Plan: &preview.Result{Deferred: []render.Deferred{{Address: "a.b"}}}}, nil
	}
	detailed := func(name string) map[string]string {
		return map[string]string{name: extraArguments("plan", "-detailed-exitcode")}
	}
	for name, c := range map[string]struct {
		*trial
		line    string
		changes bool
		code    int
	}{
		"changes":                       {&trial{end: func(Task) (Outcome, error) { return Outcome{Changes: true}, nil }}, "plan -detailed-exitcode", true, 0},
		"deferred":                      {&trial{end: deferring}, "plan", false, 0},
		"deferred, typed":               {&trial{end: deferring}, "plan -detailed-exitcode", true, 0},
		"deferred, environment":         {&trial{end: deferring, env: proc.Env{"TF_CLI_ARGS_plan": "-detailed-exitcode"}}, "plan", true, 0},
		"deferred, extra_arguments":     {&trial{end: deferring, extra: detailed("db")}, "plan", true, 0},
		"deferred in another unit":      {&trial{end: deferring, extra: detailed("app")}, "plan", false, 0},
		"failure":                       {&trial{end: failing(7)}, "plan -detailed-exitcode", false, 7},
		"failure with 2":                {&trial{end: failing(2)}, "plan", false, 2},
		"failure that would pass for 2": {&trial{end: failing(2), extra: detailed("app")}, "plan", false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.try(t, c.line)
			if err != nil || got.Changes != c.changes || got.FailureCode != c.code {
				t.Errorf("got changes %t, code %d, %v", got.Changes, got.FailureCode, err)
			}
			if c.code != 0 && (!strings.Contains(got.Failures, "skipped: db, app") || len(got.Reruns) != 2) {
				t.Errorf("the failures are %q, with %d reruns", got.Failures, len(got.Reruns))
			}
		})
	}
}
