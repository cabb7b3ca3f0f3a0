package temporal

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"furrow/config"
	"furrow/internal/sys/proc"
)

func TestSelected(t *testing.T) {
	const hook = "terraform {\n before_hook \"h\" {\n commands = [\"plan\"]\n execute = "
	for _, c := range []struct{ unit, selection, variable, want string }{
		{"", "prod\n", "", "prod"},
		{"", "default", "", ""},
		{"", "prod", "test", ""},
		{hook + "[\"tflint\"]\n}\n}", "prod", "", "prod"},
		{hook + "[\"tofu\", \"workspace\", \"select\", \"prod\"]\n}\n}", "prod", "", ""},
		{"terraform {\n extra_arguments \"e\" {\n commands = [\"plan\"]\n env_vars = { TF_WORKSPACE = \"prod\" }\n}\n}", "prod", "", ""},
	} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, fstest.MapFS{config.UnitFile: {Data: []byte(c.unit)}, "copy/.terraform/environment": {Data: []byte(c.selection)}}); err != nil {
			t.Fatal(err)
		}
		u, err := config.NewLoader(config.Invocation{}, config.Services{}).Unit(dir)
		if err != nil {
			t.Fatal(err)
		}
		w := Workspaces{
			Env:     proc.Env{workspaceVariable: c.variable},
			WorkDir: func(unitDir, _, _ string) (string, error) { return filepath.Join(unitDir, "copy"), nil },
		}
		if got := w.Selected(t.Context(), u); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
