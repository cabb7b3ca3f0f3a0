package hooks

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// printing returns a hook whose program prints text to output, and whose template has a resource with this body.
func printing(t *testing.T, output, text string, sensitive bool, body string) PreRender {
	t.Helper()
	hook := hookIn(t, map[string]string{
		"main.tf": `variable "v" { default = "" }`,
		"printed": text,
		"a.furrow.hcl": fmt.Sprintf("preprocess \"p\" {\nexecute = [\"cat\", \"printed\"]\noutput = %q\nsensitive = %t\n}\n"+
			"resource \"t\" \"a\" {\n%s\n}\n", output, sensitive, body),
	})
	hook.Env = map[string]string{"PATH": os.Getenv("PATH")}
	return hook
}

// shown is the text of the rendered files, or of the error.
func shown(t *testing.T, hook PreRender) (text string) {
	t.Helper()
	rendered, err := hook.Run(t.Context())
	if err != nil {
		return err.Error()
	}
	for _, file := range rendered.Files {
		text += string(file.Content)
	}
	return text
}

func TestSensitiveOutputsStaySecret(t *testing.T) {
	const users = `[{"name": "ann", "password": "SECRET"}]`
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(`["SECRET"]`))) // as the guard would have it
	each := func(list string) string {
		return "expand \"u\" {\nfor_each = " + list + "\nkey = nonsensitive(u.value.name)\n}\ninput = u.value.password"
	}
	for _, c := range []struct{ output, text, body, want string }{
		{"o.tf", `locals { l = "SECRET" }`, "input = upper(local.l)", "upper(sensitive(local.l))"},
		{"o.tf.json", `{"locals": {"l": ` + users + `}}`, each("local.l"), "sensitive(local.l[0].password)"},
		{"o.tf", `locals { l = ["SECRET"] }`, `expand "u" { for_each = local.l }`, "Secret key"},
		{"o.tf", `locals { l = { for k in ["SECRET", "SECRET"] : k => 1 } }`, `expand "u" { for_each = local.l }`, "details are hidden"},
		{"o.tf", `variable "w" { default = "SECRET" }`, "input = var.w", "sensitive(var.w)"},
		{"o_override.tf", `variable "v" { default = "SECRET" }`, "input = var.v", "sensitive(var.v)"},
		{"o.auto.tfvars", `v = "SECRET"`, "input = var.v", "sensitive(var.v)"},
		{"o.json", users, each(`jsondecode(file("o.json"))`), "input = sensitive(local.furrow_"},
		{"o.txt", "SECRET", `expand "u" { for_each = { for k in [1, 2] : file("o.txt") => k } }`, "details are hidden"},
	} {
		got := shown(t, printing(t, c.output, c.text, true, c.body))
		if !strings.Contains(got, c.want) || strings.Contains(got, "SECRET") || strings.Contains(got, hash) {
			t.Errorf("%s with %s: want %q and no secret, got\n%s", c.output, c.text, c.want, got)
		}
	}
}

func TestTemplatesReadTheOutputOfThisRender(t *testing.T) {
	for _, c := range []struct{ forEach, want string }{
		{`jsondecode(file("o.json"))`, `"a_new"`},
		{`jsondecode(core::file("${path.module}/o.json"))`, `"a_new"`},
		{`fileexists("${path.cwd}/o.json") ? ["yes"] : []`, `"a_yes"`},
		{`jsondecode(templatefile("printed", {}))`, `"a_new"`},
		{`[filemd5("o.json")]`, "can only read it as text"},
	} {
		hook := printing(t, "o.json", `["old"]`, false, `expand "n" { for_each = `+c.forEach+` }`)
		first := shown(t, hook)
		if err := os.WriteFile(filepath.Join(hook.Dir, "printed"), []byte(`["new"]`), 0o644); err != nil {
			t.Fatal(err)
		}
		if second := shown(t, hook); !strings.Contains(first, strings.Replace(c.want, "new", "old", 1)) || !strings.Contains(second, c.want) {
			t.Errorf("%s gave\n%s\nand then\n%s", c.forEach, first, second)
		}
	}
}
