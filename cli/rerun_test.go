package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"furrow/internal/stack"
	"furrow/internal/stack/discover"

	"furrow/internal/stack/report"
)

func TestRerunCommand(t *testing.T) {
	numbered := func(prefix string) (names []string) {
		for i := range report.MostNamed + 1 {
			names = append(names, fmt.Sprint(prefix, i))
		}
		return names
	}
	for _, c := range []struct {
		line, ref      string
		wanted, others []string
		want           string
	}{
		{"run --all --filter a* plan", "", []string{"a", "b c"}, numbered("o"), "run --all --filter=./a '--filter={b c}' plan"},
		{"plan --all", "", []string{" a "}, nil, "plan --all '--filter={[ ]a[ ]}'"},
		{"plan --all --filters-file f", "", []string{"a"}, nil, "plan --all --no-filters-file --filter=./a"},
		{"plan --all --source git::https://me:pw@h.test/m", "", []string{"a"}, nil, `plan --all --source="${REDACTED?}" --filter=./a`},
		{"plan --terragrunt-strict-include --filter a", "", []string{"a"}, nil, "plan --terragrunt-strict-include --all --terragrunt-include-dir=a"},
		{"plan --all", "", numbered("w"), []string{"o"}, "plan --all '--filter=!./o'"},
		{"plan --all", "", numbered("w"), numbered("o"), ""},
		{"plan --filter-affected", "HEAD", []string{"a"}, []string{"b"}, "plan --filter-affected '--filter=!./b'"},
		{"TG_FILTER=[main] plan", "HEAD", []string{"a"}, []string{"b"}, "plan '--filter=[main]' '--filter=!./b'"},
		{"plan --filter [main]", "HEAD", []string{"live/a"}, []string{"a"}, "plan '--filter=[main]'"},
		// The range selected nothing, but names are from the repository's root all the same.
		{"plan --filter [main] --filter a", "", []string{"live/a"}, nil, "plan '--filter=[main]' --filter=a"},
	} {
		var record stack.Record
		for _, name := range slices.Concat(c.wanted, c.others) {
			record.Nodes = append(record.Nodes, stack.Node{Name: name, Ref: c.ref, Selected: true})
		}
		schedule, err := record.Schedule()
		if err != nil {
			t.Fatal(err)
		}
		units := slices.DeleteFunc(schedule.Units(), func(u *discover.Component) bool { return !slices.Contains(c.wanted, u.Name) })
		p := parseLine(t, c.line)
		if got := strings.TrimPrefix(rerun{p.argv, p.settings()}.command(schedule, units), "furrow "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.line, got, c.want)
		}
	}
}
