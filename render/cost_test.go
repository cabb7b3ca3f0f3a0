package render_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/value"
	"furrow/render"
)

// workload is one kind of module. Its body is written as for for_each.
type workload struct {
	name, items, body string
	unmarked, unknown bool
	table             bool // a local spells out an object for each item
	chained           bool // the collection reaches the block through as many locals as it has items
}

var workloads = []workload{
	{name: "plain", items: "var.items", body: `"${each.key}:${each.value.size * 2}"`},
	{name: "table", items: "var.items", body: `local.table[each.key].zone`, table: true},
	{name: "hook", items: "var.items", body: `"${each.key}:${each.value.size * 2}"`, unmarked: true},
	{name: "unknown", items: "var.items", body: `"${each.value.size}:${each.value.id}"`, unknown: true},
	{name: "unknown-computed", items: "{ for item in values(var.items) : item.name => merge(item, { zone = 1 }) }", body: `[each.value, var.items[each.key].id]`, unknown: true},
	{name: "unknown-table", items: "local.table", body: `[each.value.zone, each.value.id]`, table: true},
	{name: "locals", items: "var.items", body: `"${each.key}:${local.last}"`, chained: true},
}

// module gives the workload with expand as an input, and with for_each as the text of a module.
func (w workload) module(b *testing.B, n int) (in render.Input, plain, native string) {
	items := map[string]cty.Value{}
	for i := range n {
		id, name := cty.StringVal(fmt.Sprint("id-", i)), fmt.Sprint("item-", i)
		if w.unknown {
			id = cty.UnknownVal(cty.String).Mark(awaited)
		}
		items[name] = cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(name), "size": cty.NumberIntVal(int64(i)), "id": id})
	}
	var text strings.Builder
	text.WriteString("variable \"items\" { type = map(object({ name = string, size = number, id = string })) }\n")
	if w.table {
		text.WriteString("resource \"terraform_data\" \"seed\" {}\nlocals {\ntable = {\n")
		for i := range n {
			fmt.Fprintf(&text, "item-%d = { zone = %d, id = terraform_data.seed.id }\n", i, i%3)
		}
		text.WriteString("}\n}\n")
	}
	forEach := w.items
	if w.chained {
		text.WriteString("locals {\nl0 = true\n")
		for i := range n {
			fmt.Fprintf(&text, "l%d = local.l%d\n", i+1, i)
		}
		fmt.Fprintf(&text, "last = local.l%d\n}\n", n)
		forEach = "local.last ? var.items : null"
	}
	block := "resource \"terraform_data\" \"item\" {\n%s\ninput = %s\n}\n"
	template := fmt.Sprintf(block, `expand "item" { for_each = `+forEach+" }", strings.ReplaceAll(w.body, "each.", "item."))
	in = input(b, template, text.String(), cty.ObjectVal(map[string]cty.Value{"items": cty.MapVal(items)}))
	in.Unmarked = w.unmarked
	return in, text.String(), text.String() + fmt.Sprintf(block, "for_each = "+forEach, w.body)
}

func eachWorkload(b *testing.B, run func(b *testing.B, w workload, n int)) {
	for _, w := range workloads {
		for _, n := range []int{500, 5000} {
			b.Run(fmt.Sprint(w.name, "/", n), func(b *testing.B) { run(b, w, n) })
		}
	}
}

// BenchmarkRenderGrowth shows a linear cost as the same time per item at both sizes.
func BenchmarkRenderGrowth(b *testing.B) {
	eachWorkload(b, func(b *testing.B, w workload, n int) {
		in, _, _ := w.module(b, n)
		for b.Loop() {
			mustRender(b, in)
		}
		b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/item")
	})
}

// BenchmarkBesideForEach compares OpenTofu's processor time for a plan of the rendered blocks, with the render's time
// added, to its time for the same items under for_each.
func BenchmarkBesideForEach(b *testing.B) {
	eachWorkload(b, func(b *testing.B, w workload, n int) {
		in, plain, native := w.module(b, n)
		known, _ := cty.Transform(value.Plain(cty.ObjectVal(in.Variables)), func(_ cty.Path, part cty.Value) (cty.Value, error) {
			if !part.IsKnown() {
				return cty.StringVal("id"), nil
			}
			return part, nil
		})
		variables, err := ctyjson.SimpleJSONValue{Value: known}.MarshalJSON()
		if err != nil {
			b.Fatal(err)
		}
		values := render.File{Name: "terraform.tfvars.json", Content: variables}
		var expanded, forEach time.Duration
		for b.Loop() {
			started := time.Now()
			files := mustRender(b, in).Files
			expanded += time.Since(started)
			expanded += timePlan(b, append(files, values, render.File{Name: "main.tf", Content: []byte(plain)}))
			forEach += timePlan(b, []render.File{values, {Name: "main.tf", Content: []byte(native)}})
		}
		b.ReportMetric(expanded.Seconds()/float64(b.N), "s/expand")
		b.ReportMetric(forEach.Seconds()/float64(b.N), "s/for_each")
		b.ReportMetric(expanded.Seconds()/forEach.Seconds(), "expand/for_each")
	})
}

func timePlan(b *testing.B, files []render.File) time.Duration {
	dir := b.TempDir()
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(dir, file.Name), file.Content, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	plan := exec.CommandContext(b.Context(), "tofu", "-chdir="+dir, "plan", "-no-color")
	if output, err := plan.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return plan.ProcessState.UserTime() + plan.ProcessState.SystemTime()
}
