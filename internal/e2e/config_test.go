package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

// Terragrunt is the reference for the language, so both programs render the same units.
func TestRenderAgreesWithTerragrunt(t *testing.T) {
	archive, err := txtar.ParseFile(filepath.Join("testdata", "language.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	s := newSandbox(t, "tofu")
	for _, file := range archive.Files {
		s.write(file.Name, string(file.Data))
	}
	s.run(".", "git", "init", "-q")
	for _, c := range []struct{ unit, args string }{
		{"live/shallow", "render --json"},
		{"live/shallow", "render --json --with-metadata"},
		{"live/deep", "render --json --feature loud=true --feature extra=1"},
		{"live/json", "render --json"},
		{"live/functions", "render --json --experiment deep-merge"},
	} {
		render := func(program string) (rendered any) {
			s.check(json.Unmarshal([]byte(s.run(c.unit, program, strings.Fields(c.args)...).stdout), &rendered))
			return rendered
		}
		if diff := cmp.Diff(render("terragrunt"), render("furrow")); diff != "" {
			t.Errorf("%s: %s (-terragrunt +furrow):\n%s", c.unit, c.args, diff)
		}
	}
}
