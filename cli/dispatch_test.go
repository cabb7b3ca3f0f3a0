package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"
	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
	"furrow/internal/sys/proc"
)

// parsed is how far a command line gets when every action only takes note.
type parsed struct {
	*invocation
	command        string
	args           []string
	code           int
	stdout, stderr string
}

func parse(t interface{ Context() context.Context }, env proc.Env, args ...string) parsed {
	var stdout, stderr strings.Builder
	got := parsed{invocation: newInvocation(append([]string{programName}, args...), env, streams{stdout: &stdout, stderr: &stderr})}
	root := rootCommand(got.invocation)
	commandPath{root}.walk(func(path commandPath) {
		if path.last().action != nil {
			path.last().action = func(_ context.Context, args []string) error {
				got.command, got.args = path[1:].String(), args
				return nil
			}
		}
	})
	got.code = got.report(t.Context(), got.dispatch(t.Context(), root, args))
	got.stdout, got.stderr = stdout.String(), stderr.String()
	return got
}

// parseLine takes a line as a shell would, with variables in front.
func parseLine(t *testing.T, line string) parsed {
	t.Helper()
	words, err := shlex.Split(line)
	if err != nil {
		t.Fatal(err)
	}
	n := slices.IndexFunc(words, func(word string) bool { return word[0] < 'A' || word[0] > 'Z' })
	return parse(t, proc.ParseEnv(words[:n]), words[n:]...)
}

func TestLinesAreSortedOut(t *testing.T) {
	for line, want := range map[string]string{
		"plan -out x --all -lock=false":                           "plan [-out x -lock=false] all",
		"--working-dir . -a plan":                                 "plan [] all",
		"--parallelism 3 plan -parallelism=5":                     "plan [-parallelism=5] 3",
		"test -filter=a.tftest.hcl":                               "test [-filter=a.tftest.hcl]",
		"plan -- --all -- x":                                      "plan [--all -- x]",
		"plan -help":                                              "plan [-help]",
		"output --json -non-interactive name":                     "output [--json name]",
		"run state list --all":                                    "run [state list] all",
		"run --all=false -- plan -x":                              "run [plan -x]",
		"workspace select a":                                      "workspace [select a] legacy",
		"stack --parallelism 2 run apply":                         "stack run [apply] 2",
		"hcl fmt":                                                 "hcl format []",
		"exec -- ls -a":                                           "exec [ls -a]",
		"TG_ALL=1 TG_PARALLELISM=2 plan":                          "plan [] all 2",
		"TG_ALL=1 TG_PARALLELISM=x plan --all=0 --parallelism=4":  "plan [] 4",
		"TERRAGRUNT_PARALLELISM=7 plan":                           "plan [] 7",
		"TERRAGRUNT_PARALLELISM=7 TG_PARALLELISM=8 TG_ALL= plan":  "plan [] 8",
		"plan --terragrunt-parallelism 2":                         "plan [] 2 legacy",
		"--terragrunt-parallelism 2 run-all plan -out=x":          "run-all [plan -out=x] 2 legacy",
		"run-all render-json --terragrunt-json-out x":             "run-all render-json [] legacy",
		"hclfmt --terragrunt-check --terragrunt-tfpath terraform": "hclfmt [] legacy",
		"TG_COMPAT=0.67 plan":                                     "plan [] legacy",
		"--compat v1.0.6 run-all plan":                            "run-all [plan]",
	} {
		p := parseLine(t, line)
		got := fmt.Sprintf("%s %v", p.command, p.args)
		if p.queue.all {
			got += " all"
		}
		if p.queue.parallelism > 0 {
			got += fmt.Sprint(" ", p.queue.parallelism)
		}
		if p.legacy {
			got += " legacy"
		}
		if got != want {
			t.Errorf("%s: got %q (%s), want %q", line, got, p.stderr, want)
		}
	}
}

func TestValuesOfFlags(t *testing.T) {
	for line, check := range map[string]func(parsed) bool{
		"TG_FILTER='a, b' plan":                         func(p parsed) bool { return slices.Equal(p.filters.queries, []string{"a", "b"}) },
		"TG_FILTER=a plan --filter {b,c} --filter=-d":   func(p parsed) bool { return slices.Equal(p.filters.queries, []string{"{b,c}", "-d"}) },
		"plan --feature a=b=c --feature d=":             func(p parsed) bool { return fmt.Sprint(p.config.features) == "map[a:b=c d:]" },
		"plan --source-map r.git?ref=v1=../r?a=b":       func(p parsed) bool { return p.source.replace["r.git?ref=v1"] == "../r?a=b" },
		"TERRAGRUNT_AUTO_INIT=false plan":               func(p parsed) bool { return p.run.noAutoInit },
		"TERRAGRUNT_AUTO_INIT=true plan":                func(p parsed) bool { return p.command == "plan" && !p.run.noAutoInit },
		"TERRAGRUNT_DOWNLOAD=d plan":                    func(p parsed) bool { return p.source.downloadDir == "d" },
		"FORCE_COLOR=1 run -- plan -no-color":           func(p parsed) bool { return !p.console.Color() },
		"FORCE_COLOR=1 plan":                            func(p parsed) bool { return p.console.Color() },
		"TF_INPUT=false plan":                           func(p parsed) bool { return !p.console.Interactive() },
		"TG_LOG_FORMAT=bare plan --terragrunt-json-log": func(p parsed) bool { return p.global.logFormat == "json" },
		"TG_BACKEND_BOOTSTRAP=true find":                func(p parsed) bool { return p.command == "find" && p.stderr == "" },
		"TG_NO_CAS=false plan":                          func(p parsed) bool { return p.command == "plan" && p.stderr == "" },
		"--experiment-mode --strict-mode plan":          func(p parsed) bool { return p.command == "plan" && p.stderr == "" },
	} {
		if p := parseLine(t, line); !check(p) {
			t.Errorf("%s was misread: %s", line, p.stderr)
		}
	}
}

func TestMistakesAreExplained(t *testing.T) {
	for line, want := range map[string]string{
		"plna -out x":                         `no command "plna". Did you mean plan? To pass it to the engine, use furrow run -- plna`,
		"stack plan":                          `furrow stack has no command "plan". Use furrow stack run plan`,
		"hcl nope":                            `furrow hcl has no command "nope". See furrow hcl --help`,
		"run plan -var=secret=1":              "furrow run has no flag -var. ",
		"run plan -out x":                     "go after --",
		"find --jsno":                         "Did you mean --json?",
		"plan --terragrunt-sorce x":           "Did you mean --terragrunt-source?",
		"--install-autocomplete":              "see furrow completion --help",
		"backend delete here":                 `takes no arguments, but got "here"`,
		"plan --source":                       "--source needs a value",
		"run --filter -- plan":                "--filter needs a value",
		"plan --parallelism 0":                `invalid value "0" for --parallelism: use a whole number above 0`,
		"plan --feature a":                    "write it as NAME=VALUE",
		"TG_NON_INTERACTIVE=yes plan":         `invalid value "yes" for TG_NON_INTERACTIVE: use true or false`,
		"plan --log-level loud":               "unknown log level",
		"plan --log-custom-format %x":         "unknown placeholder",
		"plan --experiment nope":              "use one of",
		"plan --compat 0.50":                  "use 0.67, 1.0, 1.1, 1.2",
		"plan --log-disable --working-dir no": "does not exist",

		"--strict-control deprecated-commands run-all plan": "refuses the command run-all: use run --all",
		"--strict-control legacy-all plan-all":              "refuses the command plan-all",
		"--strict-control default-commands workspace list":  "refuses the command workspace: use run -- workspace",
		"browse":             "experiment browse-tui",
		"plan --cas-offline": "experiment offline-cas",
		"--strict-mode plan --terragrunt-tfpath x":                      "refuses --terragrunt-tfpath: use --tf-path",
		"TERRAGRUNT_TFPATH=x TG_STRICT_MODE=true plan":                  "refuses TERRAGRUNT_TFPATH: use TG_TF_PATH",
		"--strict-control deprecated-flags plan --units-that-include x": "refuses --units-that-include",
	} {
		if p := parseLine(t, line); p.code != 1 || p.command != "" || p.stdout != "" || !strings.Contains(p.stderr, want) {
			t.Errorf("%s: exit %d after %q, want %q", line, p.code, p.stderr, want)
		}
	}
}

func TestASwitchWithoutEffectIsNamedOnlyIfItIsMissed(t *testing.T) {
	for line, want := range map[string]string{
		"plan --experiment iac-engine":                              "The experiment iac-engine has no effect",
		"TG_EXPERIMENTAL_ENGINE=true plan":                          "TG_EXPERIMENTAL_ENGINE has no effect",
		"plan --experiment cas --experiment values-block --no-tips": "",
		"TG_PROVIDER_CACHE_TOKEN=x plan --strict-control fast-copy": "",
	} {
		if p := parseLine(t, line); p.command != "plan" || !strings.Contains(p.stderr, want) || want == "" && p.stderr != "" {
			t.Errorf("%s said %q, want %q", line, p.stderr, want)
		}
	}
}

func TestWhatTerragruntOverlooksGetsAWarning(t *testing.T) {
	for _, line := range []string{
		"hcl fmt .", "hcl validate a.hcl b.hcl", "find .", "list .", "dag graph .", "render .", "info print .", "stack generate .",
		"hclfmt -recursive", "run-all render-json -var a=secret", "hcl validate --report-file r", "hcl fmt --queue-include-external",
	} {
		if p := parseLine(t, line); p.command == "" || !strings.Contains(p.stderr, "no effect") || strings.Contains(p.stderr, "secret") {
			t.Errorf("%s: exit %d after %q", line, p.code, p.stderr)
		}
	}
}

func TestEngineArgumentsSurviveFlagsBetweenThem(t *testing.T) {
	foreign := rapid.SampledFrom([]string{"-var=a=b c", "-json", "--refresh=false", "-parallelism=2", "plan", "é", "", "-"})
	own := rapid.SampledFrom([][]string{{"--all"}, {"--source", "plan"}, {"--terragrunt-source=-x"}, {"-a"}, nil})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(foreign, 0, 5).Draw(t, "engine")
		line := slices.Concat(own.Draw(t, "before"), []string{"apply"})
		for _, arg := range want {
			line = slices.Concat(line, own.Draw(t, "between"), []string{arg})
		}
		if p := parse(t, nil, line...); p.command != "apply" || !slices.Equal(p.args, want) {
			t.Fatalf("%q became %s %q: %s", line, p.command, p.args, p.stderr)
		}
	})
}

// This is no fuzz target because Go would compile every cloud SDK again to instrument it.
func TestAnyLineDoesOrSaysSomething(t *testing.T) {
	words := []string{"", "-", "--", "---", "--=", "=", "a?b=c=d", "%msg(", "é"}
	_, root := commandTree()
	commandPath{root}.walk(func(path commandPath) { words = append(words, path.last().name) })
	var flags []string
	for _, o := range (commandPath{root, root.subcommand("run")}).options() {
		for _, name := range o.spellings() {
			flags = append(flags, "--"+name, "-"+name+"=")
		}
	}
	word := rapid.OneOf(rapid.SampledFrom(words), rapid.SampledFrom(words), rapid.SampledFrom(flags), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		args := rapid.SliceOfN(word, 0, 6).Draw(t, "args")
		if p := parse(t, nil, args...); p.command == "" && p.stdout == "" && (p.code == 0 || p.stderr == "") {
			t.Fatalf("%q did nothing, and said nothing", args)
		}
		if p := parse(t, nil, append(args, completionFlag)...); p.command != "" {
			t.Fatalf("completing %q ran %s", args, p.command)
		}
	})
}

func TestEveryCommandHasHelp(t *testing.T) {
	_, root := commandTree()
	commandPath{root}.walk(func(path commandPath) {
		p := parse(t, proc.Env{"TG_PARALLELISM": "broken"}, append(path.names()[1:], "--help")...)
		if p.code != 0 || p.command != "" || path.last().usage == "" || !strings.Contains(p.stdout, path.String()+" - "+path.last().usage) {
			t.Errorf("%s --help: exit %d, %q", path, p.code, p.stdout+p.stderr)
		}
	})
}

func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"pl":                   "plan",
		"--working-dir x hcl ": "format validate",
		"run --all wor":        "workspace",
		"run -- wor":           "workspace",
		"run plan wor":         "",
		"plan --queue-ig":      "--queue-ignore-dag-order --queue-ignore-errors",
		"plan -- --queue-ig":   "",
		"find --format ":       "json text",
		"run --config ":        "",
		"plan --experiment sy": "symlinks",
		"--log-format k":       "key-value",
	} {
		// The shell's script passes on the word at the cursor only if that is a flag, and itself picks the words that begin with it.
		words := strings.Split(line, " ")
		current := words[len(words)-1]
		if !strings.HasPrefix(current, "-") {
			words = words[:len(words)-1]
		}
		var found []string
		for entry := range strings.Lines(parse(t, nil, append(words, completionFlag)...).stdout) {
			if word, _, _ := strings.Cut(strings.TrimSpace(entry), ":"); strings.HasPrefix(word, current) {
				found = append(found, word)
			}
		}
		slices.Sort(found)
		if got := strings.Join(found, " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestVersion(t *testing.T) {
	for line, want := range map[string]string{
		"/bin/terragrunt --version":       "terragrunt version v1.0.6\n",
		"terragrunt.exe -v --compat 0.67": "terragrunt version v0.67.16\n",
		"terragrunt -v --compat=v0.67.4":  "terragrunt version v0.67.4\n",
		"terragrunt version":              "terragrunt version v1.0.6\n",
		"furrow -version":                 "furrow version " + ownVersion() + " (stands for Terragrunt v1.0.6)\n",
	} {
		var stdout strings.Builder
		if code := Main(t.Context(), strings.Fields(line), nil, nil, &stdout, &stdout); code != 0 || stdout.String() != want {
			t.Errorf("%s: exit %d, %q, want %q", line, code, &stdout, want)
		}
	}
}

func TestTraceIsNamedForItsCommand(t *testing.T) {
	if p := parseLine(t, "TG_TELEMETRY_TRACE_EXPORTER=console hcl fmt"); !strings.Contains(p.stdout, `"Name":"furrow hcl format"`) {
		t.Errorf("the trace is %s", p.stdout)
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		Main(b.Context(), []string{programName, "--version"}, nil, nil, io.Discard, io.Discard)
	}
}
