package workdir

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"furrow/config"
)

const (
	absent = "<absent>"
	signed = "# " + signature + "\n"
)

func put(t *testing.T, path, text string) {
	t.Helper()
	if text != absent {
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

func want(t *testing.T, path, text string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if err != nil {
		got = []byte(absent)
	}
	if string(got) != text {
		t.Errorf("%s holds %q, not %q", path, got, text)
	}
}

func block(path, ifExists string) config.Generate {
	return config.Generate{Path: path, Contents: "new", CommentPrefix: "# ", IfExists: ifExists}
}

func TestWhatIsThereAlready(t *testing.T) {
	for _, c := range []struct {
		ifExists, ifDisabled, before, after string
		fails                               bool
	}{
		{"error", "", absent, signed + "new", false},
		{"error", "", "own", "own", true},
		{"skip", "", "own", "own", false},
		{"overwrite", "", "own", signed + "new", false},
		{"overwrite_terragrunt", "", "own", "own", true},
		{"overwrite_terragrunt", "", "// " + signature + "\r\nold", signed + "new", false},
		{"overwrite", "skip", "own", "own", false},
		{"overwrite", "remove", "own", absent, false},
		{"overwrite", "remove_terragrunt", "own", "own", true},
		{"overwrite", "remove_terragrunt", signed, absent, false},
	} {
		t.Run(c.ifExists+" "+c.ifDisabled, func(t *testing.T) {
			dir, b := Generated{Path: t.TempDir(), Copy: true}, block("a.tf", c.ifExists)
			b.Disable, b.IfDisabled = c.ifDisabled != "", c.ifDisabled
			put(t, dir.resolve("a.tf"), c.before)
			for range 2 { // a second run ends as the first did
				if err := dir.Write([]config.Generate{b}); (err != nil) != c.fails {
					t.Errorf("got %v", err)
				}
				want(t, dir.resolve("a.tf"), c.after)
			}
		})
	}
}

func TestAGeneratedSecretIsPrivate(t *testing.T) {
	dir, b := Generated{Path: t.TempDir(), Copy: true}, block("a.tf", "overwrite")
	b.Secret = true
	check(t, dir.Write([]config.Generate{b}))
	if info, err := os.Stat(dir.resolve("a.tf")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestPruneSparesWhatMayBeSomebodyElses(t *testing.T) {
	for isCopy, unsigned := range map[bool]string{true: absent, false: "new"} {
		dir, outside := Generated{Path: t.TempDir(), Copy: isCopy}, filepath.Join(t.TempDir(), "shared.tf")
		plain := block("plain.json", "overwrite")
		plain.DisableSignature = true
		check(t, dir.Write([]config.Generate{block("kept.tf", "overwrite"), block("gone.tf", "overwrite"), block(outside, "overwrite"), plain}))
		check(t, dir.Prune([]config.Generate{block("./kept.tf", "overwrite")}))
		for path, text := range map[string]string{"kept.tf": signed + "new", "gone.tf": absent, outside: signed + "new", "plain.json": unsigned} {
			want(t, dir.resolve(path), text)
		}
	}
}

func TestOutdatedNamesWhatANewCopyWouldNotHold(t *testing.T) {
	dir := Generated{Path: t.TempDir(), Copy: true}
	put(t, dir.resolve("module.tf"), "own")
	blocks := []config.Generate{block("changed.tf", "skip"), block("disabled.tf", "overwrite"), block("same.tf", "skip"), block("module.tf", "skip")}
	check(t, dir.Write(blocks))
	blocks[0].Contents = "newer"
	blocks[1].Disable, blocks[1].IfDisabled = true, "skip"
	check(t, dir.Write(blocks))
	if got, want := dir.Outdated(blocks), []string{dir.resolve("changed.tf"), dir.resolve("disabled.tf")}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSweepRemovesOnlySignedStrays(t *testing.T) {
	dir := Generated{Path: t.TempDir(), Copy: true}
	files := map[string]string{"stray.tf": signed, "named.tf": signed, "committed.tf": signed, "hook.tf": "\n" + signed}
	for name, text := range files {
		put(t, dir.resolve(name), text)
	}
	check(t, dir.Sweep([]config.Generate{block("named.tf", "skip")}, func(name string) bool { return name == "committed.tf" }))
	files["stray.tf"] = absent
	for name, text := range files {
		want(t, dir.resolve(name), text)
	}
}
