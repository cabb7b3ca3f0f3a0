package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHelpFlagShowsEverydayFlagsAndHelpCommandAll(t *testing.T) {
	help := func(args ...string) string {
		var out strings.Builder
		if code := Main(t.Context(), append([]string{programName}, args...), nil, nil, &out, &out); code != 0 {
			t.Fatalf("%q: exit %d, %s", args, code, &out)
		}
		return out.String()
	}
	short, full := help("run", "--help"), help("help", "run")
	if !strings.Contains(short, "run furrow help run.") || strings.Count(short, "\n") > 50 {
		t.Errorf("run --help is long, or does not say where the other flags are:\n%s", short)
	}
	for _, name := range everydayFlags {
		if !strings.Contains(short, "--"+name) {
			t.Errorf("run --help lacks --%s", name)
		}
	}
	inv, _ := commandTree()
	for _, o := range inv.runOptions() {
		if !o.hidden && !strings.Contains(full, o.String()) {
			t.Errorf("help run lacks %s", &o)
		}
	}
	for command, flag := range map[string]string{"expand": "--stdout", "worker": "--temporal", "attach": "--artifacts"} {
		if !strings.Contains(help(command, "--help"), flag) {
			t.Errorf("%s --help lacks %s", command, flag)
		}
	}
}

func TestHelpOfTemplatesIsAValidTemplate(t *testing.T) {
	var template, out strings.Builder
	if code := Main(t.Context(), []string{programName, "help", "templates"}, nil, nil, &template, &out); code != 0 || !strings.Contains(template.String(), "expand") {
		t.Fatalf("exit %d, %s", code, &out)
	}
	dir := t.TempDir()
	for name, content := range map[string]string{
		"terragrunt.hcl": "", "help.furrow.hcl": template.String(), "zones.sh": "echo {}",
		"eks/main.tf": `resource "aws_eks_cluster" "this" {}`,
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, command := range [][]string{{"hcl", "validate"}, {"hcl", "fmt", "--check"}} {
		if code := Main(t.Context(), append([]string{programName, "--working-dir", dir}, command...), nil, nil, &out, &out); code != 0 {
			t.Errorf("%s: exit %d, %s", command, code, &out)
		}
	}
}
