package render

import (
	"io"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
)

func TestExplain(t *testing.T) {
	files := []File{{Name: "my é.furrow.tf", Origins: []Origin{
		{FirstLine: 3, LastLine: 4, Item: `pool "a"`, Range: hcl.Range{Filename: "my é.furrow.hcl", Start: hcl.Pos{Line: 7}}},
	}}}
	const frame = "\x1b[31m│\x1b[0m \x1b[0m"
	for input, want := range map[string]string{
		"  on my é.furrow.tf line 4, in x:\n":   "  from my é.furrow.hcl:7, for pool \"a\", rendered\n",
		frame + "  on my é.furrow.tf line 3:\n": frame + "  from my é.furrow.hcl:7, for pool \"a\", rendered\n",
		"  on my é.furrow.tf line 5, in x:\n":   "",
		"  on main.tf line 3, in x:\n":          "",
		"  on and on, with no line end":         "",
	} {
		for split := strings.Index(input, "on ") + 3; split <= len(input); split++ {
			var out strings.Builder
			w := Explain(&out, files)
			_, _ = io.WriteString(w, input[:split])
			_, _ = io.WriteString(w, input[split:])
			if err := w.Close(); err != nil || out.String() != want+input {
				t.Fatalf("split at %d: got %q, want %q", split, out.String(), want+input)
			}
		}
	}

	var out strings.Builder
	_, _ = io.WriteString(Explain(&out, files), "Error: Provider configuration not present\n  Enter a value: ")
	if want := "Error: Provider configuration not present\n" + hints["Provider configuration not present"] + "\n  Enter a value: "; out.String() != want {
		t.Errorf("before Close: got %q", out.String())
	}
}

func TestUnknownKeysOfForEachPointToExpand(t *testing.T) {
	const colored = "\x1b[31m│\x1b[0m \x1b[0m\x1b[1m\x1b[31mError: \x1b[0m\x1b[0m\x1b[1mInvalid for_each argument\x1b[0m\n"
	for output, points := range map[string]bool{colored: true, "Error: Invalid count argument\r\n": true, "Error: Invalid index\n": false} {
		if got := ExplainText(output, nil); !strings.HasPrefix(got, output) || strings.Contains(got, `expand "item"`) != points {
			t.Errorf("got %q", got)
		}
	}
}
