package render_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
	"furrow/render"
)

// usersModule is the module that the cases of TestCalls call.
const usersModule = `
-- m/main.tf --
variable "users" { type = map(object({ password = optional(string), size = optional(number, 1) })) }
-- m/users.furrow.hcl --
resource "a" "user" {
  expand "u" { for_each = var.users }
  password = u.value.password
  size     = u.value.size
}
resource "a" "other" {}
`

// tree writes the files of an archive, and returns the input for the module at its top.
func tree(t testing.TB, archive string, variables cty.Value) render.Input {
	dir := t.TempDir()
	for _, file := range txtar.Parse([]byte(archive)).Files {
		path := filepath.Join(dir, file.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, file.Data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	mod, diags := module.Load(dir, true)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return render.Input{Module: mod, Variables: variables.AsValueMap()}
}

func TestCalls(t *testing.T) {
	call := func(arguments string) string { return "module \"m\" {\nsource = \"./m\"\n" + arguments + "\n}\n" }
	for _, c := range []struct {
		name, root, variables, want string
		unmarked                    bool
	}{
		{name: "defaults are filled in", root: call(`users = { a = {} }`), want: "\"user_a\"\nsize = 1\nexpanded [module.m.a.user_a]"},
		{
			name: "a sensitive variable stays a reference", variables: `{ p = "SECRET" }`,
			root: `variable "p" { sensitive = true }` + "\n" + call(`users = { a = { password = var.p, size = 2 } }`),
			want: "password = var.users[\"a\"].password\nsize = 2",
		},
		{
			name: "so does a sensitive output, which the engine is told of", variables: `{ u = { a = { password = sensitive("SECRET") } } }`,
			root: "variable \"u\" {}\n" + call(`users = var.u`), want: `password = sensitive(var.users["a"].password)`,
		},
		{
			name: "under a hook every variable does", variables: `{ p = "SECRET" }`, unmarked: true,
			root: "variable \"p\" {}\n" + call(`users = { a = { password = var.p } }`), want: `password = var.users["a"].password`,
		},
		{
			name: "a secret is no key", variables: `{ p = "SECRET" }`,
			root: `variable "p" { sensitive = true }` + "\n" + call(`users = { (var.p) = {} }`), want: "Secret key\nThe call is module.m.",
		},
		{
			name: "only the block that uses a resource's value is guarded by it",
			root: "resource \"b\" \"c\" {}\n" + call(`users = { a = { password = b.c.id } }`),
			want: "password = var.users[\"a\"].password\ndepends_on = [local.furrow_guard_HASH, local.furrow_guard]\n!var.users has changed\nprobes 0",
		},
		{
			name: "keys from a resource are probed inside the call", root: "resource \"b\" \"c\" {}\n" + call(`users = b.c.users`),
			want: "deferred module.m\ntargets [b.c module.m.a.other]\nprobes 1",
		},
		{
			name: "keys from another unit wait for it", variables: `{ name = later() }`,
			root: "variable \"name\" {}\n" + call(`users = { (var.name) = {} }`) + `output "o" { value = module.m }`,
			want: "deferred module.m [{network id}]\ndeferred output.o\ntargets [module.m.a.other]\nprobes 0",
		},
		{name: "an unset variable is named", root: "variable \"u\" {}\n" + call(`users = var.u`), want: "main.tf:4:9\nvar.u has no value"},
		{name: "so is an argument that is left out", root: call(""), want: "The call does not set var.users"},
		{name: "and one that does not fit", root: call(`users = 1`), want: "Invalid value for variable"},
		{name: "count may choose values", root: call("count = 2\nusers = { a = { size = count.index } }"), want: `size = var.users["a"].size`},
		{name: "but not keys", root: call("count = 2\nusers = { (count.index) = {} }"), want: "module.m[0] and module.m[1]\nexpand"},
		{name: "a call without instances needs no values", root: call("count = 0\nusers = [][count.index]"), want: "\"other\"\n!deferred module.m"},
		{
			name: "an override file counts", root: call(`users = { a = {} }`) + "-- override.tf --\nmodule \"m\" { users = { b = {} } }",
			want: "expanded [module.m.a.user_b]",
		},
		{
			name: "so does a call in JSON", root: "-- main.tf.json --\n" + `{"module": {"m": {"source": "./m", "users": {"j": {}}}}}`,
			want: "expanded [module.m.a.user_j]",
		},
		{
			name: "a module without templates passes values on",
			root: "module \"mid\" {\nsource = \"./mid\"\nname = \"x\"\n}\n-- mid/main.tf --\nvariable \"name\" {}\nmodule \"m\" {\nsource = \"../m\"\nusers = { (var.name) = {} }\n}",
			want: "copy mid.m\n!copy mid:\nexpanded [module.mid.module.m.a.user_x]",
		},
		{name: "a template that does not parse is named", root: call(`users = {}`) + "-- m/bad.furrow.hcl --\n{", want: "bad.furrow.hcl:1"},
		{
			name: "programs are refused", root: call(`users = {}`) + "-- m/p.furrow.hcl --\npreprocess \"p\" {}",
			want: "p.furrow.hcl:1:1: preprocess in a called module",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := tree(t, usersModule+"-- main.tf --\n"+c.root+"\n", valueOf(t, cmp.Or(c.variables, "{}")))
			in.Unmarked = c.unmarked
			result, diags := render.Render(in)
			var got strings.Builder
			for _, child := range result.Children {
				fmt.Fprintf(&got, "copy %s:\n%s%s", child.Key, child.Files["users.furrow.tf"], child.Files[guardFile])
			}
			text := got.String() + describe(t, result) + fmt.Sprint(syntax.Err(diags))
			expect(t, generatedName.ReplaceAllString(text, "${1}HASH"), c.want+"\n!SECRET")
		})
	}
}

// BenchmarkCallGrowth shows a linear cost as the same time per call at both sizes.
func BenchmarkCallGrowth(b *testing.B) {
	for _, n := range []int{500, 5000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			in := tree(b, usersModule+fmt.Sprintf(`-- calls.furrow.hcl --
module "m" {
  expand "outer" { for_each = range(%d) }
  expand "inner" { for_each = range(100) }
  source = "./m"
  users  = { (inner.key) = { size = outer.value } }
}
`, n/100), cty.EmptyObjectVal)
			for b.Loop() {
				if got := len(mustRender(b, in).Children); got != n {
					b.Fatalf("rendered %d calls", got)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/call")
		})
	}
}
