package scaffold

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestFindWithAnIgnoreFile(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		ignoreName: {Data: []byte("\ufeff# comment\r\nexamples/\r\ntest/**\r\n!test/kept\r\n")},
		"main.tf":  {}, "aws/vpc/main.tofu": {}, "aws/notes.txt": {}, "examples/a/main.tf": {},
		"units/app/terragrunt.hcl": {}, "units/app/part/main.tf": {}, "units/app/README.md": {Data: []byte("---\ntags: [web]\n---")},
		"test/kept/main.tf": {}, "test/other/main.tf": {}, ".terraform/modules/a/main.tf": {},
	})
	if err != nil {
		t.Fatal(err)
	}
	got, err := FindModules(dir, "git::https://h.test/repo.git?ref=a/b", "", false)
	want := []Module{
		{Kind: ModuleKind, Source: "git::https://h.test/repo.git?ref=a/b", Title: "repo"},
		{Kind: ModuleKind, Source: "git::https://h.test/repo.git//aws/vpc?ref=a/b", Title: "vpc"},
		{Kind: ModuleKind, Source: "git::https://h.test/repo.git//test/kept?ref=a/b", Title: "kept"},
		{Kind: UnitKind, Source: "git::https://h.test/repo.git//units/app?ref=a/b", Title: "app", Tags: []string{"web"}, Readme: "---\ntags: [web]\n---"},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Fatalf("%v; modules (-want +got):\n%s", err, diff)
	}
}

func TestSummarize(t *testing.T) {
	for readme, want := range map[string][2]string{
		"": {},
		"<!-- x -->\n# `VPC`\nOne\n*two*.\n\nMore.":                 {"VPC", "One two."},
		"= VPC\n\n== Use\n\nText":                                   {"VPC", "Text"},
		"---\nname: \"Net\"\ndescription: Short\n---\n# VPC\nLong":  {"Net", "Short"},
		"<!-- Frontmatter\ndescription: Short\n-->\n# VPC\n\nLong.": {"VPC", "Short"},
	} {
		if title, description := summarize(readme); [2]string{title, description} != want {
			t.Errorf("%q: got %q and %q, want %q", readme, title, description, want)
		}
	}
}
