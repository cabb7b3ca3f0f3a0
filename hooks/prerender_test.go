package hooks

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
)

func hookIn(t testing.TB, files map[string]string) PreRender {
	t.Helper()
	hook := PreRender{Root: module.Root{Dir: t.TempDir()}, Args: engine.ParseArgs([]string{"plan"})}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(hook.Dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return hook
}

func namesModule() map[string]string {
	return map[string]string{
		"main.tf":      `variable "names" { type = list(object({ name = string, size = optional(number, 1) })) }`,
		"a.furrow.hcl": "resource \"terraform_data\" \"a\" {\n  expand \"n\" { for_each = var.names }\n  input = n.value.size\n}\n",
	}
}

func TestWhichCommandsRender(t *testing.T) {
	for _, c := range []struct {
		command, names string
		want           string // in the rendered file afterwards; empty for an error
	}{
		{"plan", `[{name="new"}]`, "a_new"},
		{"init", `[{name="new"}]`, "a_new"},
		{"output", `[{name="new"}]`, "a_old"},
		{"apply missing.plan", `[{name="new"}]`, "a_old"},
		{"init", "", "a_old"},
		{"state rm x", `[{name="twice"}, {name="twice"}]`, "a_old"},
		{"init", `[{name="twice"}, {name="twice"}]`, ""},
		{"destroy", "", ""},
	} {
		hook := hookIn(t, namesModule())
		hook.Env = map[string]string{"TF_VAR_names": `[{name="old"}]`}
		if rendered, err := hook.Run(t.Context()); err != nil || !rendered.Changed {
			t.Fatal(rendered, err)
		}
		hook.Args, hook.Env = engine.ParseArgs(strings.Fields(c.command)), map[string]string{}
		if c.names != "" {
			hook.Env["TF_VAR_names"] = c.names
		}
		_, err := hook.Run(t.Context())
		got, _ := os.ReadFile(filepath.Join(hook.Dir, "a.furrow.tf"))
		if (err != nil) != (c.want == "") || !strings.Contains(string(got), cmp.Or(c.want, "a_old")) {
			t.Errorf("%s with %s: %v\n%s", c.command, c.names, err, got)
		}
	}
}

func BenchmarkPreRender(b *testing.B) {
	var items []string
	for i := range 10_000 {
		items = append(items, fmt.Sprintf(`{"name":"n%d"}`, i))
	}
	large := hookIn(b, namesModule())
	large.Env = map[string]string{"TF_VAR_names": "[" + strings.Join(items, ",") + "]"}
	for name, hook := range map[string]PreRender{"no templates": hookIn(b, map[string]string{"main.tf": ""}), "10000 items": large} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := hook.Run(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
