package scaffold

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"furrow/internal/scaffold/boilerplate"
	"furrow/internal/source"
	"furrow/internal/sys/proc"
)

type contents = map[string]string

// person gives the answers in turn, and agrees to everything or nothing. Without answers, nobody is there.
type person struct {
	answers []string
	refuses bool
}

func (p *person) Interactive() bool                             { return p.answers != nil }
func (p *person) Confirm(context.Context, string) (bool, error) { return !p.refuses, nil }

func (p *person) Ask(context.Context, string) (string, error) {
	answer := p.answers[0]
	p.answers = p.answers[1:]
	return answer, nil
}

func checkout(t *testing.T, given contents) string {
	tree := fstest.MapFS{"module/main.tf": {Data: []byte(`
		variable "z" {
		  type        = list(string)
		  description = "Zones"
		}
		variable "a" {
		  type        = map(number)
		  default     = { x = 1 }
		  description = "Sizes"
		}`)}}
	for name, text := range given {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func read(t *testing.T, dir string) contents {
	found := contents{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			text, err := os.ReadFile(filepath.Join(dir, name))
			if found[name] = string(text); err != nil {
				t.Fatal(err)
			}
		}
		return nil
	})
	return found
}

func testEnv() proc.Env { return proc.Env{"PATH": os.Getenv("PATH"), "SET": "set"} }

// scaffold renders the module's own template into the folder "out".
func scaffold(t *testing.T, dir string, who *person, vars map[string]string) (contents, error) {
	request := Request{Dir: dir, OutputDir: filepath.Join(dir, "out"), Module: dir + "//module", RootFileName: "root.hcl", Vars: vars}
	fetcher := source.NewFetcher(t.TempDir(), slog.New(slog.DiscardHandler))
	_, err := Run(t.Context(), fetcher, boilerplate.Renderer{Person: who, Env: testEnv()}, request)
	return read(t, request.OutputDir), err
}

func TestTemplatesRenderAsUnderTerragrunt(t *testing.T) {
	dir := checkout(t, contents{
		"module/.boilerplate/boilerplate.yml": `
variables:
  - {name: Slug, default: "{{ .Name | dasherize }}"}
  - {name: Name, default: unused, validations: [required]}
  - {name: Port, type: int, default: 80}
  - {name: Zones, type: list, default: [a, "{{ .Name }}"]}
  - {name: Copy, type: list, reference: Zones}
  - {name: Tags, type: map, default: {b: "1", a: "2"}}
  - {name: Stage, type: enum, options: [dev, prod], default: dev}
partials: ["../parts/*.tmpl"]
skip_files:
  - {path: "docs/*", if: '{{ eq .Stage "dev" }}'}
  - {path: "{{ .Stage }}.txt"}
dependencies:
  - name: extra
    template-url: ../extra
    output-folder: "{{ .Stage }}"
    variables: [{name: Own, default: "{{ .Port }}0"}]
  - {name: never, template-url: ../extra, output-folder: never, skip: "true"}
hooks:
  after:
    - command: sh
      args: [-c, 'ls dev.txt >"$0/$FILE"', "{{ outputFolder }}"]
      env: {FILE: "hook-{{ .Port }}"}
    - {command: "false", skip: "{{ .EnableRootInclude }}"}
`,
		"module/.boilerplate/terragrunt.hcl": `inputs = {
source = "{{ .sourceUrl }}"
root = "{{ .RootFileName }}"
{{ range .requiredVariables }}{{ .Name }} = {{ .DefaultValuePlaceholder }} # {{ .Type }} {{ .Description }}
{{ end }}{{ range .optionalVariables }}{{ .Name }} = {{ .DefaultValue }}
{{ end }}}
`,
		"module/.boilerplate/{{ .Slug }}/all.txt": `{{ template "part" . }} {{ .Copy }} {{ keys .Tags }} {{ add .Port 1 }} {{ toYaml .Tags }}
{{ range list "My cool_app" "myCoolApp" }}{{ snakeCase . }} {{ camelCase . }} {{ camelCaseLower . }} {{ dasherize . }} {{ end }}
{{ replace "a" "b" "aa" }} {{ replaceAll "a" "b" "aa" }} {{ trimPrefix "ab" "a" }} {{ numRange 1 6 2 }} {{ capitalize "a b" }}
{{ env "SET" "no" }} {{ env "UNSET" "no" }} {{ shell "echo" "hi" | trim | quote }}`,
		"module/.boilerplate/image":   "\x00{{",
		"module/.boilerplate/dev.txt": "", "module/.boilerplate/docs/a.md": "",
		"module/parts/a.tmpl":          `{{ define "part" }}<{{ .Name }}>{{ end }}`,
		"module/extra/boilerplate.yml": "variables: [{name: Own}, {name: Name}]",
		"module/extra/x":               "{{ .Own }} {{ .Name }}",
	})
	got, err := scaffold(t, dir, &person{}, map[string]string{"Name": "My App"})
	if err != nil {
		t.Fatal(err)
	}
	oracle := t.TempDir()
	err = proc.Run(t.Context(), proc.Command{Path: "terragrunt", Dir: oracle, Env: testEnv(), Args: []string{
		"scaffold", dir + "//module", "--non-interactive", "--var", "Name=My App", "--root-file-name", "root.hcl",
	}})
	if diff := cmp.Diff(read(t, oracle), got); diff != "" || err != nil || len(got) != 5 {
		t.Fatalf("%v; files (-Terragrunt +furrow):\n%s", err, diff)
	}
}

func TestQuestions(t *testing.T) {
	dir := checkout(t, contents{
		"module/.boilerplate/boilerplate.yml": "\ufeffvariables:\r\n- {name: B, order: 2}\r\n- {name: A, order: 1, default: kept, confirm: true}\r\n" +
			"hooks: {before: [{command: 'false'}]}\r\ndependencies: [{name: d, template-url: missing}]",
		"module/.boilerplate/x": `{{ .A }} {{ .B }} {{ shell "false" }}`,
	})
	got, err := scaffold(t, dir, &person{answers: []string{"", "1.10"}, refuses: true}, nil)
	if got["x"] != "kept 1.10 replace-me" {
		t.Fatal(got, err)
	}
}

func TestBadTemplatesWriteNothing(t *testing.T) {
	const config = "boilerplate.yml"
	for want, template := range map[string]contents{
		"line 1: furrow does not support engines": {config: "engines: []"},
		"give it with --var A=VALUE":              {config: "variables: [{name: A}]"},
		`no entry for key "A"`:                    {config: `variables: [{name: A, default: "{{ .A }}"}]`},
		`"x" is not of the type int`:              {config: "variables: [{name: A, type: int, default: x}]"},
		`"x" is not one of y`:                     {config: "variables: [{name: A, type: enum, options: [y], default: x}]"},
		"fails the validation length(2, 3)":       {config: `variables: [{name: A, default: x, validations: ['regex("^x$")', "length(2, 3)"]}]`},
		"does not support the validation email":   {config: "variables: [{name: A, default: x, validations: email}]"},
		"depend on itself":                        {config: "dependencies: [{name: d, template-url: .}]"},
		`z:2: function "snippet" not defined: fu`: {"z": "\n{{ snippet }}"},
		"outside the output folder":               {`{{ print "." "." }}/z`: ""},
		"z.hcl:1":                                 {"z.hcl": "a = {"},
	} {
		contents := contents{"module/.boilerplate/fine": ""}
		for name, text := range template {
			contents["module/.boilerplate/"+name] = text
		}
		got, err := scaffold(t, checkout(t, contents), &person{}, nil)
		if err == nil || !strings.Contains(err.Error(), want) || len(got) > 0 {
			t.Errorf("want an error with %q, got %v and the files %v", want, err, got)
		}
	}
}

func TestAFailureTakesBackOnlyWhatDependenciesAdded(t *testing.T) {
	dir := checkout(t, contents{
		"module/.boilerplate/boilerplate.yml": "dependencies: [{name: d, template-url: ../../base}]",
		"module/.boilerplate/broken":          "{{ .Missing }}",
		"base/added":                          "new",
		"base/kept":                           "same",
		"out/kept":                            "same",
	})
	got, err := scaffold(t, dir, &person{}, nil)
	if diff := cmp.Diff(contents{"kept": "same"}, got); diff != "" || err == nil || !strings.Contains(err.Error(), "Missing") {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestAUnitIsCopiedWithValuesToFillIn(t *testing.T) {
	const unit = `inputs   = {
  a = values.name, b = try(values.name, "x"), c = try(values.size, 2), d = try(values["zone"], local.zone), e = try(values.tags.team, "ops")
}`
	dir := checkout(t, contents{"units/app/terragrunt.hcl": unit, "units/app/files/a.txt": "a", "units/app/.terragrunt-cache/b": ""})
	request := Request{Dir: dir, OutputDir: filepath.Join(dir, "out"), Module: dir + "//units/app"}
	run := func() error {
		_, err := Run(t.Context(), source.NewFetcher(t.TempDir(), slog.New(slog.DiscardHandler)), boilerplate.Renderer{Env: testEnv()}, request)
		return err
	}
	err := run()
	want := contents{
		"terragrunt.hcl": unit, "files/a.txt": "a",
		"terragrunt.values.hcl": "# Required\nname = \"TODO\"\n\n# Optional\nsize = 2\n# tags =\n# zone =\n",
	}
	if diff := cmp.Diff(want, read(t, request.OutputDir)); diff != "" || err != nil {
		t.Fatalf("%v; files (-want +got):\n%s", err, diff)
	}

	if err := os.Symlink(filepath.Join(checkout(t, nil), "module/main.tf"), filepath.Join(dir, "units/app/outside")); err != nil {
		t.Fatal(err)
	}
	if err := run(); err == nil || !strings.Contains(err.Error(), "cannot copy outside") {
		t.Errorf("got %v, want a refusal of the link", err)
	}
}
