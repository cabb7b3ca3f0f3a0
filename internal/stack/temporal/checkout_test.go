package temporal

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"furrow/internal/sys/proc"
)

func mustCheckout(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testClient is a checkout with one commit, which its remote has.
type testClient struct {
	repository
	t *testing.T
}

func newClient(t *testing.T) testClient {
	base := t.TempDir()
	c := testClient{t: t, repository: repository{filepath.Join(base, "my répo"), proc.Env{
		"PATH": os.Getenv("PATH"), "HOME": base, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": filepath.Join(base, "of a git hook"),
		"GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com", "GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com",
	}}}
	write(t, c.dir, "live/file", "")
	c.do("init", "--quiet", "--bare", "../remote.git")
	c.do("init", "--quiet", "--initial-branch=main")
	c.do("remote", "add", "upstream", "../remote.git")
	c.push("first")
	return c
}

func (c testClient) do(args ...string) {
	c.t.Helper()
	_, err := c.git(c.t.Context(), args...)
	mustCheckout(c.t, err)
}

func (c testClient) push(content string) clientCheckout {
	c.t.Helper()
	write(c.t, c.dir, "live/file", content)
	c.do("add", "--all")
	c.do("commit", "--quiet", "--message", content)
	c.do("push", "--quiet", "upstream", "main")
	local, err := describeCheckout(c.t.Context(), filepath.Join(c.dir, "live"), c.env, nil)
	mustCheckout(c.t, err)
	return local
}

func write(t *testing.T, dir, name, content string) {
	mustCheckout(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	mustCheckout(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
}

func read(dir, name string) string {
	content, _ := os.ReadFile(filepath.Join(dir, name))
	return string(content)
}

func TestDescribe(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	expect := func(want string) {
		t.Helper()
		_, err := describeCheckout(t.Context(), filepath.Join(c.dir, "live"), c.env, []string{"", c.dir, filepath.Join(c.dir, "plans")})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	for _, made := range []string{"plans/a/tfplan.json", "live/.terragrunt-cache/x/main.tf", ".terragrunt-stack/a/terragrunt.hcl"} {
		write(t, c.dir, made, "")
	}
	expect("")
	write(t, c.dir, "outside.hcl", "")
	expect("?? outside.hcl")
	c.do("add", "outside.hcl")
	expect("A  outside.hcl")
	c.do("commit", "--quiet", "--message", "second")
	expect("has not been pushed to upstream")
	c.do("push", "--quiet", "upstream", "HEAD:refs/pull/1/merge") // which no tracking branch follows
	expect("")
	c.do("remote", "remove", "upstream")
	expect("has none called origin")
}

func TestIgnoredSettingsAreListed(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	write(t, c.dir, ".gitignore", "*.tfvars\n*.log\n.terraform*\n.terragrunt-cache\n")
	for _, name := range []string{"terraform.tfvars", "crash.log", ".terraform.lock.hcl", ".terragrunt-cache/x/terraform.tfvars"} {
		write(t, c.dir, "live/"+name, "")
	}
	if got := strings.Join(c.push("second").Ignored, " "); got != "live/terraform.tfvars" {
		t.Errorf("got %q", got)
	}
}

func TestRemotesLoseTheirCredentials(t *testing.T) {
	for address, want := range map[string]string{
		"https://token@host/a.git":         "https://host/a.git",
		"https://user:password@host/a.git": "https://host/a.git",
		"ssh://git:password@host/a.git":    "ssh://git@host/a.git",
		"git@host:team/a.git":              "git@host:team/a.git",
	} {
		if got := (repository{}).portable(address); got != want {
			t.Errorf("%s became %s, want %s", address, got, want)
		}
	}
}

func TestPool(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	older, newer := c.push("older").Origin, c.push("newer").Origin
	pool := checkoutPool{Dir: t.TempDir(), Env: c.env, Log: slog.New(slog.DiscardHandler)}
	take := func(origin Origin, purpose, want string) *pooledCheckout {
		t.Helper()
		taken, err := pool.Take(t.Context(), origin, purpose)
		if mustCheckout(t, err); read(taken.Root, "live/file") != want || filepath.Base(taken.Root) != "my répo" {
			t.Fatalf("%s has %q, want %q", taken.Root, read(taken.Root, "live/file"), want)
		}
		return taken
	}
	const cached = "live/.terragrunt-cache/x/initialized"

	first := take(older, "", "older")
	if second := take(older, "", "older"); second.Root == first.Root {
		t.Fatal("two runs share a checkout")
	}
	write(t, first.Root, cached, "yes")
	write(t, first.Root, "live/file", "edited by a hook")
	first.Release()
	again := take(older, "", "older")
	if again.Release(); read(again.Root, cached) != "yes" {
		t.Error("a run of the same commit starts from nothing")
	}
	for _, purpose := range []string{"", "other flags"} {
		next := take(newer, purpose, "newer")
		if next.Release(); next.Root != first.Root || read(next.Root, cached) != "" {
			t.Errorf("%s keeps what another run left, or is not %s", next.Root, first.Root)
		}
		write(t, first.Root, cached, "yes")
	}

	const errored = "live/.terragrunt-cache/x/errored.tfstate"
	write(t, first.Root, errored, "precious")
	if take(older, "", "older").Root == first.Root || read(first.Root, errored) != "precious" {
		t.Error("a checkout with a state in it was used")
	}

	older.Commit = strings.Repeat("1", 40)
	if _, err := pool.Take(t.Context(), older, ""); err == nil || !strings.Contains(err.Error(), "the remote no longer has it") {
		t.Errorf("a missing commit gave %v", err)
	}
}

func TestPoolAfterADeath(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	older, newer := c.push("older").Origin, c.push("newer").Origin
	pool := checkoutPool{Dir: t.TempDir(), Env: c.env, Log: slog.New(slog.DiscardHandler)}
	take := func(origin Origin) *pooledCheckout {
		t.Helper()
		taken, err := pool.Take(t.Context(), origin, "")
		mustCheckout(t, err)
		return taken
	}
	next := func() string {
		taken := take(newer)
		defer taken.Release()
		return taken.Root
	}

	first := take(older)
	mustCheckout(t, first.Guard())
	if first.Release(); next() != first.Root {
		t.Fatal("a guard outlasts its release")
	}

	const working = "live/.terragrunt-cache/x/main.tf"
	first = take(older)
	mustCheckout(t, first.Guard())
	write(t, first.Root, working, "in use")
	longAgo := time.Now().Add(-orphanLife - time.Minute)
	mustCheckout(t, os.Chtimes(filepath.Join(first.slot, guardFile), longAgo, longAgo)) // a long run
	mustCheckout(t, first.lock.Close())                                                 // as death does
	for range 2 {
		if next() == first.Root || read(first.Root, working) != "in use" {
			t.Fatal("the checkout of an engine that may live on was used")
		}
	}
	mustCheckout(t, os.Chtimes(filepath.Join(first.slot, orphanedFile), longAgo, longAgo))
	if next() != first.Root {
		t.Error("the checkout is still set aside after a day")
	}

	mustCheckout(t, os.Remove(filepath.Join(first.slot, stampFile))) // a power cut in the middle of an update
	write(t, first.Root, ".git/index.lock", "")
	if next() != first.Root || read(first.Root, "live/file") != "newer" {
		t.Error("the checkout was not made anew")
	}
	mustCheckout(t, os.RemoveAll(first.Root)) // a cleaner of old files
	if next() != first.Root || read(first.Root, "live/file") != "newer" {
		t.Error("the checkout was not made anew")
	}
}
