package rules

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"furrow/internal/lang/syntax"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/plan"
)

// repository writes files into a new git checkout.
func repository(t *testing.T, contents map[string]string) string {
	t.Helper()
	root := t.TempDir()
	contents[".git/HEAD"] = ""
	for name, text := range contents {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func deny(name, when string) string { return "deny \"" + name + "\" {\n  when = " + when + "\n}\n" }

const planJSON = `{"format_version": "1.2", "terraform_version": "1.11.5", "resource_changes": [
 {"address": "db.main", "mode": "managed", "type": "db", "change": {"actions": ["create", "delete"],
  "before": {"size": 2, "password": "hunter22"}, "after": {"size": 1, "password": "hunter22"}, "after_unknown": {"id": true}}},
 {"address": "queue.old", "mode": "managed", "type": "queue", "change": {"actions": ["delete"], "before": {}, "after": null}},
 {"address": "queue.same", "mode": "managed", "type": "queue", "change": {"actions": ["no-op"], "before": {}, "after": {}}},
 {"address": "terraform_data.furrow_anchor", "mode": "managed", "type": "terraform_data", "change": {"actions": ["delete"], "before": {}}}]}`

func check(t *testing.T, set Set) []Finding {
	t.Helper()
	shown, err := plan.Parse([]byte(planJSON), nil)
	if err != nil {
		t.Fatal(err)
	}
	findings, _ := set.Check(t.Context(), Subject{
		Plan: shown, Env: proc.ParseEnv(os.Environ()), Log: slog.New(slog.DiscardHandler), Hide: func(address string) string { return address },
	})
	return findings
}

func rulesOf(t *testing.T, root, dir, home string) Set {
	t.Helper()
	set, err := (&Finder{StartDir: root}).For(dir, home)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestConditions(t *testing.T) {
	for when, want := range map[string]Finding{
		`change.destroys`:                                               {Addresses: []string{"db.main", "queue.old"}},
		`change.action == "delete"`:                                     {Addresses: []string{"queue.old"}},
		`change.unit == "prod/é b" && change.type == "db"`:              {Addresses: []string{"db.main"}},
		`change.type == "db" && change.after.size < change.before.size`: {Addresses: []string{"db.main"}},
		`try(change.after.id == "x", false)`:                            {Undecided: []string{"db.main"}},
		`change.type == "db" && tonumber(change.after.password) > 1`: {
			Problem: "it cannot be evaluated for db.main: furrow.hcl:2:42: Invalid function argument.",
		},
		`change.type == "db" ? change.after.password : false`: {
			Problem: "it cannot be evaluated for db.main: furrow.hcl:2:10: Invalid condition. when must be true or false.",
		},
	} {
		root := repository(t, map[string]string{FileName: "\ufeff" + strings.ReplaceAll(deny("r", when), "\n", "\r\n")})
		dir := filepath.Join(root, "prod", "é b")
		want.Rule = Rule{Name: "r", File: FileName}
		if diff := cmp.Diff([]Finding{want}, check(t, rulesOf(t, root, dir, dir))); diff != "" {
			t.Errorf("%s:\n%s", when, diff)
		}
	}
}

func TestPolicyGetsThePlanWithoutFurrowsRecords(t *testing.T) {
	root := repository(t, map[string]string{FileName: `policy "p" { execute = ["sh", "-c", "cat > $FURROW_UNIT.json; exit 2"] }`})
	findings := check(t, rulesOf(t, root, filepath.Join(root, "app"), filepath.Join(root, "app")))
	if len(findings) != 1 || !strings.Contains(findings[0].Problem, "exit code 2") {
		t.Errorf("got %v", findings)
	}
	if given, _ := os.ReadFile(filepath.Join(root, "app.json")); !strings.Contains(string(given), "queue.old") || strings.Contains(string(given), "furrow_") {
		t.Errorf("the policy got %s", given)
	}
}

var mistakes = map[string]string{
	deny("r", "false && change.destroy"):            "furrow.hcl:2:19: Unknown name",
	deny("r", "can(local.x)"):                       "Unknown name",
	deny("r", "try(nope(1), false)"):                "Unknown function",
	deny("r", `change.action == "destroy"`):         "one of create, update, replace, delete",
	deny("r", "[]"):                                 "when must be true or false",
	deny("r", "true") + deny("r", "true"):           "Duplicate rule",
	deny("", "true"):                                "Rule without a name",
	deny("r", "true\n more_than = -1"):              "Invalid more_than",
	deny("r", "true\n more_than = 1.5"):             "Invalid more_than",
	deny("r", "true\n message = [1]"):               "Invalid message",
	`deny "r" {}`:                                   `"when" is required`,
	`denny "r" {}`:                                  `Did you mean "deny"`,
	`policy "p" { execute = [] }`:                   "Invalid execute",
	`policy "p" { execute = "conftest test" }`:      "Invalid execute",
	`policy "p" { execute = ["conftest", null] }`:   "Invalid execute",
	`policy "p" { execute = [get_env("CONFTEST")]}`: "unknown function",
}

func TestMistakes(t *testing.T) {
	for text, want := range mistakes {
		root := repository(t, map[string]string{FileName: text})
		if _, err := (&Finder{}).For(root, root); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for text := range mistakes {
		f.Add(text)
	}
	f.Add(deny("r", `[for k, v in change.after : v][0] == change["type"]`))
	f.Fuzz(func(t *testing.T, text string) {
		parsed, diags := syntax.Parse(FileName, []byte(text))
		if diags.HasErrors() {
			return
		}
		if file, diags := decode(parsed.Body, t.TempDir()); !diags.HasErrors() && !strings.Contains(text, "policy") {
			check(t, Set{bindings: []binding{{file, FileName, []string{"."}}}})
		}
	})
}

func TestWhichFilesHold(t *testing.T) {
	root := repository(t, map[string]string{
		FileName: deny("outside", "true"), "repo/.git/HEAD": "", "repo/" + FileName: deny("root", `change.unit == "prod/db"`),
		"repo/prod/" + FileName: deny("prod", "true"), "repo/prod/db/" + FileName: deny("own", "true"),
		"repo/sub/.git": "gitdir: ../.git/modules/sub\n",
		"old/.git":      "gitdir: ../repo/.git/worktrees/old\n", "old/" + FileName: deny("old root", "true"), "old/gone/" + FileName: deny("gone", "true"),
	})
	if err := os.Symlink("prod/db", filepath.Join(root, "repo/alias")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ dir, home, want string }{
		{"repo/prod/db", "repo/prod/db", "own prod root"},
		{"repo/sub/app", "repo/sub/app", "root"},
		{"repo/alias", "repo/alias", "own root prod"},
		{"old/gone/db", "repo/gone/db", "gone root"},
	} {
		set := rulesOf(t, root, filepath.Join(root, c.dir), filepath.Join(root, c.home))
		if got := strings.Join(set.Names(), " "); got != c.want {
			t.Errorf("%s has the rules %s, want %s", c.dir, got, c.want)
		}
		if c.dir == "repo/alias" && len(check(t, set)) != 3 {
			t.Error("a link takes the unit out of a rule on its real path")
		}
	}
}

func TestTallyCountsEachChangeOfTheRunOnce(t *testing.T) {
	tally := &Tally{Ledger: &MemoryLedger{}}
	for i, step := range []struct {
		unit      string
		addresses []string
		refused   bool
	}{
		{"a", []string{"x", "y"}, false},
		{"a", []string{"y"}, false}, // planned again
		{"b", []string{"x", "x"}, true},
		{"c", []string{"x"}, false}, // what was refused does not count
		{"a", []string{"z"}, true},  // a later stage
	} {
		verdicts, err := tally.Admit(t.Context(), step.unit, []Finding{{Rule: Rule{Name: "few", MoreThan: 3}, Addresses: step.addresses}})
		if err != nil || (verdicts.Err() != nil) != step.refused {
			t.Errorf("step %d: %v, %v", i, verdicts.Err(), err)
		}
	}
}
