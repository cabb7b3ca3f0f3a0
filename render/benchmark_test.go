package render_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/render"
)

// queues is a module of teams with 100 queues each.
func queues(b *testing.B, instances int) render.Input {
	teams := make([]cty.Value, instances/100)
	for t := range teams {
		own := make([]cty.Value, 100)
		for q := range own {
			own[q] = cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(fmt.Sprint("queue-", q)), "size": cty.NumberIntVal(int64(q))})
		}
		teams[t] = cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(fmt.Sprint("team-", t)), "queues": cty.ListVal(own)})
	}
	return input(b, `resource "terraform_data" "queue" {
		expand "team" { for_each = var.teams }
		expand "queue" { for_each = team.value.queues }
		input = {
			name = "${team.key}/${queue.key}"
			size = queue.value.size * 2
		}
		lifecycle { ignore_changes = queue.value.size > 50 ? ["input.size"] : [] }
	}`, "", cty.ObjectVal(map[string]cty.Value{"teams": cty.ListVal(teams)}))
}

func BenchmarkRender(b *testing.B) {
	for _, instances := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprint(instances), func(b *testing.B) {
			in := queues(b, instances)
			for b.Loop() {
				if got := len(mustRender(b, in).Expanded); got != instances {
					b.Fatalf("rendered %d instances", got)
				}
			}
		})
	}
}

// BenchmarkRenderAgainstPlan reports the time to render 10,000 instances as a share of OpenTofu's time to plan them.
func BenchmarkRenderAgainstPlan(b *testing.B) {
	in, dir := queues(b, 10_000), b.TempDir()
	var result render.Result
	for b.Loop() {
		result = mustRender(b, in)
	}
	rendering := b.Elapsed() / time.Duration(b.N)

	variables, err := ctyjson.SimpleJSONValue{Value: cty.ObjectVal(in.Variables)}.MarshalJSON()
	if err != nil {
		b.Fatal(err)
	}
	files := append(result.Files, render.File{Name: "main.tf", Content: in.Module.Files[0].Source}, render.File{Name: "terraform.tfvars.json", Content: variables})
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(dir, file.Name), file.Content, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	started := time.Now()
	if output, err := exec.CommandContext(b.Context(), "tofu", "-chdir="+dir, "plan", "-no-color").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	planning := time.Since(started)
	b.ReportMetric(planning.Seconds(), "s/plan")
	b.ReportMetric(rendering.Seconds()/planning.Seconds(), "render/plan")
}
