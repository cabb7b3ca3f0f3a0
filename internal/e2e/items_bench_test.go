package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// BenchmarkItemsAgainstForEach reports the CPU time of furrow's first plan of N items, with the engine that it starts,
// as a multiple of the bare engine's for the same items under for_each.
func BenchmarkItemsAgainstForEach(b *testing.B) {
	const list = "locals { items = { for i in flatten([for h in range(%d) : range(h * 50, h * 50 + 50)]) : \"k${i}\" => i } }\n"
	for _, shape := range []struct {
		name   string
		groups int
		most   int
		code   string
	}{
		{"plain", 1, 5000, "resource \"terraform_data\" \"a\" {\nREPEAT\n}\n"},
		{"protected", 1, 5000, "resource \"terraform_data\" \"a\" {\nREPEAT\nlifecycle { prevent_destroy = true }\n}\n"},
		{"depends_on", 2, 2000, "resource \"terraform_data\" \"a\" {\nREPEAT\n}\nresource \"terraform_data\" \"b\" {\nREPEAT\ndepends_on = [terraform_data.a]\n}\n"},
	} {
		for _, items := range []int{500, shape.most} {
			b.Run(fmt.Sprint(shape.name, "/", items), func(b *testing.B) {
				s, locals := newSandbox(b, "tofu"), fmt.Sprintf(list, items/shape.groups/50)
				s.write("each/main.tf", locals+strings.ReplaceAll(shape.code, "REPEAT", "for_each = local.items"))
				s.write("expand/terragrunt.hcl", "")
				s.write("expand/main.tf", locals)
				s.write("expand/t.furrow.hcl", strings.ReplaceAll(shape.code, "REPEAT", `expand "n" { for_each = local.items }`))
				var each, expand time.Duration
				for b.Loop() {
					each += planningTime(s, "each", "tofu", items)
					expand += planningTime(s, "expand", "furrow", items)
				}
				b.ReportMetric(each.Seconds()/float64(b.N), "s/for_each")
				b.ReportMetric(expand.Seconds()/float64(b.N), "s/expand")
				b.ReportMetric(expand.Seconds()/each.Seconds(), "expand/for_each")
			})
		}
	}
}

func planningTime(s *sandbox, dir, program string, items int) time.Duration {
	cmd := s.command(dir, program, "plan", "-no-color")
	output, err := cmd.CombinedOutput()
	if planned := strings.Count(string(output), "will be created"); err != nil || planned < items {
		s.t.Fatalf("%s planned %d objects: %v\n%.2000s", program, planned, err, output)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}
