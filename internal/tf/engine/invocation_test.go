package engine

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/sys/proc"
)

func TestAFlagMeansTheSameFromAnywhere(t *testing.T) {
	for _, c := range []struct {
		typed    string
		env      proc.Env
		destroys bool
		targets  string
	}{
		{"apply -target=a.b", nil, false, "a.b"},
		{"apply", proc.Env{"TF_CLI_ARGS_apply": `-destroy -target 'a.b["x y"]'`}, true, `a.b["x y"]`},
		{"apply", proc.Env{"TF_CLI_ARGS": "--destroy"}, true, ""},
		{"apply", proc.Env{"TF_CLI_ARGS_plan": "-destroy -target=a.b"}, false, ""},
		{"apply -destroy=false", proc.Env{"TF_CLI_ARGS": "-destroy"}, false, ""},
		{"plan -target=c.c", proc.Env{"TF_CLI_ARGS": "-target=b.b -destroy=false", "TF_CLI_ARGS_plan": "-target=a.a -destroy"}, false, "a.a b.b c.c"},
		{"state list", proc.Env{"TF_CLI_ARGS_state_list": "-target=a.b", "TF_CLI_ARGS_state": "-destroy"}, false, "a.b"},
	} {
		call, err := Engine{}.Invoke("", c.env, ParseArgs(strings.Fields(c.typed)))
		if targets := strings.Join(call.Args.Values("-target"), " "); err != nil || call.Args.Destroys() != c.destroys || targets != c.targets {
			t.Errorf("%s with %v: got %q, %v", c.typed, c.env, call.Args.List(), err)
		}
		if got := strings.Join(call.Args.CommandLine().List(), " "); got != c.typed {
			t.Errorf("%s with %v: others could read %q", c.typed, c.env, got)
		}
	}
	if _, err := (Engine{}).Invoke("", proc.Env{"TF_CLI_ARGS": "-var 'a=1"}, ParseArgs([]string{"plan"})); err == nil || strings.Contains(err.Error(), "a=1") {
		t.Errorf("an open quote gives %v", err)
	}
}

// withEachEngine calls test with a function that describes a call in a folder with a module.
func withEachEngine(t *testing.T, module string, test func(t *testing.T, invoke func(env proc.Env, line string) Invocation)) {
	for _, name := range []string{"tofu", "terraform"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(module), 0o644); err != nil {
				t.Fatal(err)
			}
			base := proc.Env{"PATH": os.Getenv("PATH"), "HOME": t.TempDir(), "TF_CLI_CONFIG_FILE": os.Getenv("TF_CLI_CONFIG_FILE"), "CHECKPOINT_DISABLE": "1"}
			test(t, func(env proc.Env, line string) Invocation {
				call, err := Assumed(name).Invoke(dir, base.With(env), ParseArgs(strings.Fields(line)))
				if err != nil {
					t.Fatal(err)
				}
				return call
			})
		})
	}
}

func TestTheEngineGetsJustTheArgumentsOfTheCall(t *testing.T) {
	const module = "variable \"v\" { default = \"unset\" }\noutput \"v\" { value = var.v }"
	withEachEngine(t, module, func(t *testing.T, invoke func(proc.Env, string) Invocation) {
		call := invoke(proc.Env{"TF_CLI_ARGS_plan": `-destroy -var v=lost`, "TF_CLI_ARGS": `-var "v=it's here"`}, "plan -no-color")
		for want, varied := range map[string]Invocation{
			"No changes":        call,
			`+ v = "it's here"`: call.With(call.Args.Without("-destroy")),
			`+ v = "typed"`:     call.With(call.Args.Without("-destroy").With("-var=v=typed")),
			`+ v = "unset"`:     call.Own("plan", "-no-color"),
		} {
			if printed, err := varied.Output(t.Context()); err != nil || !strings.Contains(string(printed), want) {
				t.Errorf("%q printed %s, want %s: %v", varied.Args.List(), printed, want, err)
			}
		}
	})
}

func TestAFailureHasItsCause(t *testing.T) {
	const module = "terraform {\n backend \"local\" {}\n}\nresource \"terraform_data\" \"a\" {}"
	withEachEngine(t, module, func(t *testing.T, invoke func(proc.Env, string) Invocation) {
		for _, step := range []struct {
			line string
			want error
		}{
			{"plan", ErrNeedsInit}, {"plan -json", ErrNeedsInit}, {"init", nil},
			{"plan -out=saved", nil}, {"apply saved", nil}, {"apply saved", ErrStalePlan},
			{"init -input=false -backend-config=path=other", ErrBackendChanged},
		} {
			if _, err := invoke(nil, step.line).Output(t.Context()); !errors.Is(err, step.want) {
				t.Fatalf("%s: got %v, want %v", step.line, err, step.want)
			}
		}
	})
}
