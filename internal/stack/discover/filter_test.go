package discover

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
)

var parsed = map[string]Filter{
	"app":                 {{}},
	" my app ":            {{}},
	"./env=prod/*":        {{Target: Target{Kind: ByPath}}},
	"{a | b...}":          {{Target: Target{Kind: ByPath}}},
	"!!type = stack":      {{Target: Target{Kind: ByType, Want: true}}},
	"source=git::x?ref=1": {{Target: Target{Kind: BySource}}},
	"!2...^../x...":       {{Target: Target{Kind: ByPath}, Negated: true, Dependents: Walk{On: true, Depth: 2}, Dependencies: Walk{On: true}, WithoutTarget: true}},
	"(./a b)...x...(..)":  {{Dependents: Walk{On: true, Boundary: "./a b"}, Dependencies: Walk{On: true, Boundary: ".."}}},
	"1...":                {{Dependencies: Walk{On: true}}},
	"1...2":               {{Dependents: Walk{On: true, Depth: 1}}},
	"...[HEAD^]":          {{Target: Target{Kind: ByGit, From: "HEAD^", To: "HEAD"}, Dependents: Walk{On: true}}},
	"[v1.0...main@{1}]...3|!external=true": {
		{Target: Target{Kind: ByGit, From: "v1.0", To: "main@{1}"}, Dependencies: Walk{On: true, Depth: 3}},
		{Target: Target{Kind: ByExternal, Want: true}, Negated: true},
	},
}

var refused = map[string]string{
	"":                          "is missing",
	"()...app":                  "names a directory",
	"1...(a | b)":               "hold a boundary",
	"app |":                     "is missing",
	"...":                       "before or after",
	"a...b":                     "before or after",
	"^app":                      "leaves a target out",
	"...!app":                   "misplaced !",
	"{app":                      "never closed",
	"app]":                      "position 4",
	"{}":                        "path is empty",
	"[a....b]":                  "a git range",
	"[--all]":                   "a git range",
	"[a...]":                    "a git range",
	"nam=app":                   `"nam" is no attribute`,
	"type=module":               "stack or unit",
	"name=":                     "needs a value",
	"a[z-a]":                    "faulty",
	"a\nb":                      "line break",
	"a\xff":                     "UTF-8",
	"a...99999999999999999999":  "too large",
	strings.Repeat("{", 100000): "over the limit",
}

func TestParse(t *testing.T) {
	for text, want := range parsed {
		got, err := ParseFilter(text)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(Glob{}), cmpopts.IgnoreFields(Term{}, "Text")); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
	for text, want := range refused {
		if _, err := ParseFilter(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want an error with %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range parsed {
		f.Add(text)
	}
	for text := range refused {
		f.Add(text[:min(len(text), 50)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, err := ParseFilter(text)
		if err != nil {
			return
		}
		Filters{query}.Admits("/repo", Place{Path: "/repo/a/b"})
		negated, err := ParseFilter("!" + text)
		if len(text) < maxLength && (err != nil || len(negated) != len(query) || negated[0].Negated == query[0].Negated) {
			t.Fatalf("%q parses, but its negation gives %v, %v", text, negated, err)
		}
		for _, term := range query {
			if term.Kind == ByGit && (strings.HasPrefix(term.From, "-") || strings.HasPrefix(term.To, "-")) {
				t.Fatalf("%q would hand git an option", text)
			}
		}
	})
}

func TestGlobs(t *testing.T) {
	paths := []string{".", "a", "ab", "a/b", "a/x/b", "a/x/y/b", "é/b"}
	for _, c := range []struct {
		dialect       dialect
		pattern, want string
	}{
		{crossesFolders, "./*", ". a ab"},
		{crossesFolders, "a/**", "a/b a/x/b a/x/y/b"},
		{crossesFolders, "a**", "a ab a/b a/x/b a/x/y/b"},
		{crossesFolders, "**/a", ""},
		{crossesFolders, "a/**/b/", "a/b a/x/b a/x/y/b"},
		{crossesFolders, "a/**/*", "a/x/b a/x/y/b"},
		{crossesFolders, "?/b", "a/b é/b"},
		{crossesFolders, "[!a-d]/b", "é/b"},
		{crossesFolders, "a{b,/{b,x/b}}", "ab a/b a/x/b"},
		{crossesFolders, "/repo/a/*", "a/b"},
		{wholeFolders, "a/**", "a/b"},
		{wholeFolders, "**/a", "a"},
		{wholeFolders, "a/**/*", "a/b a/x/b a/x/y/b"},
	} {
		glob, err := compilePath(c.pattern, c.dialect)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, path := range paths {
			if glob.MatchPath("/repo", filepath.Join("/repo", path)) {
				got = append(got, path)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s matches %q, want %q", c.pattern, got, c.want)
		}
	}
}

func TestAnyEscapedNameMatchesOnlyItself(t *testing.T) {
	special := regexp.MustCompile(`[^\pL\d]`)
	names := rapid.StringMatching(`[a-cé1 .*?|!^=,+$(){}\[\]\\]{0,8}`)
	rapid.Check(t, func(t *rapid.T) {
		name, other := names.Draw(t, "name")+"x", names.Draw(t, "other")+"x"
		query, err := ParseFilter(special.ReplaceAllString(name, `\$0`))
		if err != nil {
			t.Fatal(err)
		}
		if glob := query[0].Glob; len(query) != 1 || !glob.Match(name) || glob.Match(other) != (other == name) {
			t.Fatalf("%q became %v", name, query)
		}
	})
}

func TestFiles(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		defaultFiltersFile:  "\ufeff# live only\r\n\r\n  ./live/**  \r\n!old | type=stack",
		defaultExcludesFile: "# old line ends\rlive/café x\r",
		"broken":            "a\nb |\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	set, err := LoadFilters(dir, nil, Aliases{IncludeDirs: []string{"extra"}, ExcludeDirs: []string{"live/b"}})
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{"live/a": true, "extra": true, "live/b": false, "live/café x": false, "live/old": false, "other": false} {
		if got := set.Admits(dir, Place{Path: filepath.Join(dir, path)}); got != want {
			t.Errorf("%s: admitted is %v", path, got)
		}
	}
	if stacks := set.ForStacks(); len(stacks) != 1 || !stacks.Admits(dir, Place{Path: filepath.Join(dir, "other"), Stack: true}) {
		t.Errorf("stack generation obeys %v", stacks)
	}
	if set, _ := LoadFilters(dir, nil, Aliases{NoFiltersFile: true}); len(set) != 1 {
		t.Errorf("without the filters file there are %d queries, want the one exclusion", len(set))
	}
	for file, want := range map[string]string{"broken": "broken:2: invalid filter", "absent": "absent"} {
		if _, err := LoadFilters(dir, nil, Aliases{FiltersFile: file}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", file, err, want)
		}
	}
}
