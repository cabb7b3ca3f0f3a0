package discover_test

import (
	"crypto/sha1"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/source"
	"furrow/internal/stack/discover"
)

func entry(kind, address, more string) string {
	return fmt.Sprintf("%s \"x\" {\n  source = %q\n  path = \"x\"\n  %s\n}\n", kind, address, more)
}

func TestTheSourcesOfACatalogStillLeadToItsFolders(t *testing.T) {
	const withCAS = "update_source_with_cas = !false"
	catalog := newRepo(t, nil)
	catalog.commit(files{
		"modules/m/main.tf":                 "# the module",
		"units/u/":                          "terraform {\n  source = \"../..//modules/m\"\n  " + withCAS + "\n}\n",
		"stacks/s/terragrunt.stack.hcl":     entry("unit", "../..//units/u", withCAS),
		"stacks/out/terragrunt.stack.hcl":   entry("unit", "../../..", withCAS),
		"stacks/patch/terragrunt.stack.hcl": entry("stack", "../s", withCAS+"\nautoinclude {\n"+entry("unit", "../..//units/u", withCAS)+"}"),
		"stacks/self/terragrunt.stack.hcl":  entry("stack", ".", withCAS),
	})
	generate := func(address string) (*repo, *source.Fetcher, error) {
		r := newRepo(t, files{"terragrunt.stack.hcl": entry("stack", address, "")})
		fetcher := source.NewFetcher(r.path("../cache"), slog.New(slog.DiscardHandler))
		return r, fetcher, discover.Generator{Loader: r.loader(), Fetcher: fetcher, Env: r.env}.Stack(t.Context(), r.dir)
	}
	remote := "git::file://" + filepath.ToSlash(catalog.dir)
	commit := strings.TrimSpace(catalog.git("rev-parse", "HEAD"))
	for root, prefix := range map[string]string{remote: fmt.Sprintf("cas::sha1:%x//", sha1.Sum([]byte(commit+"."))), catalog.dir: "../"} {
		r, fetcher, err := generate(root + "//stacks/s")
		r.check(err)
		unit, err := r.loader().Unit(".terragrunt-stack/x/.terragrunt-stack/x")
		r.check(err)
		address, err := unit.Source(t.Context())
		r.check(err)
		dir, err := fetcher.Fetch(t.Context(), address, unit.Dir, r.env)
		r.check(err)
		if text, _ := os.ReadFile(filepath.Join(dir, "main.tf")); string(text) != "# the module" || !strings.HasPrefix(address, prefix) {
			t.Errorf("the source %s has %q", address, text)
		}
		r, _, err = generate(root + "//stacks/patch")
		r.check(err)
		_, err = r.loader().Unit(".terragrunt-stack/x/.terragrunt-stack/x/.terragrunt-stack/x")
		r.check(err)
	}
	for stack, want := range map[string]string{"out": "stays within the repository", "self": "includes itself"} {
		if _, _, err := generate(remote + "//stacks/" + stack); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", stack, err)
		}
	}
}
