package workdir

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

func TestWhatIsCopied(t *testing.T) {
	s := newSite(t, "../modules//app")
	s.spec.Include = []string{"app/.keep", "./.shared/*/x", "**/.env", ".own"}
	s.spec.Exclude = []string{"app/ex", "**/*.md", "app/.keep/no"}
	s.spec.DownloadDir = "downloads"
	write(t, s.dir, contents{
		"modules/app/main.tf": "module", "modules/app/both.tf": "module", "modules/other/o.tf": "", "modules/other/README.md": "",
		"modules/app/.terraform.lock.hcl": "lock", "modules/app/.hidden": "", "modules/.git/HEAD": "", "modules/app/.tflint.hcl": "",
		"modules/app/.keep/.deep/a": "", "modules/app/.keep/no": "", "modules/.shared/a/x": "", "modules/.shared/a/y": "",
		"modules/.a/.b/.env": "", "modules/app/ex/a": "", "modules/app/exam": "", "modules/app/.terragrunt-cache/.env": "",
		"unit/both.tf": "unit", "unit/.own": "", "unit/.other": "", "unit/.tflint.hcl": "unit", "outside/linked.tf": "linked",
	})
	check(t, os.Symlink("../../outside", filepath.Join(s.dir, "modules/app/link")))
	check(t, os.Symlink("..", filepath.Join(s.dir, "modules/app/loop")))
	check(t, os.Symlink("gone", filepath.Join(s.dir, "modules/app/dangling")))
	check(t, os.Chmod(filepath.Join(s.dir, "modules/app/main.tf"), 0o555))
	s.sync()
	layout := s.sync()
	wantFiles(t, layout.Root, contents{
		"app/main.tf": "module", "app/both.tf": "unit", "other/o.tf": "", "app/.terraform.lock.hcl": "lock",
		"app/.keep/.deep/a": "", ".shared/a/x": "", ".a/.b/.env": "", "app/.own": "", "app/.tflint.hcl": "unit", "app/link/linked.tf": "linked",
	})
	if info, err := os.Stat(filepath.Join(layout.WorkDir, "main.tf")); err != nil || info.Mode() != 0o555 {
		t.Fatalf("main.tf: %v, %v", info, err)
	}
}

// However the two folders change, the copy is the source with the unit's files on top.
func TestCopyFollowsEdits(t *testing.T) {
	trees := rapid.Custom(func(t *rapid.T) contents {
		names := rapid.SampledFrom([]string{"a.tf", "b.tf", "d/a.tf", "d/e/f", "x", "x/y"})
		drawn := rapid.MapOf(names, rapid.SampledFrom([]string{"1", "2"})).Draw(t, "files")
		if _, isFile := drawn["x"]; isFile {
			delete(drawn, "x/y")
		}
		return drawn
	})
	rapid.Check(t, func(r *rapid.T) {
		s := newSite(t, "../modules//app")
		s.spec.Hooked = rapid.Bool().Draw(r, "hooked")
		for range 3 {
			module, unit := trees.Draw(r, "module"), trees.Draw(r, "unit")
			delete(unit, "x")
			delete(unit, "x/y")
			for dir, content := range map[string]contents{"modules/app": module, "unit": unit} {
				for _, name := range []string{"a.tf", "b.tf", "d", "x"} {
					check(t, os.RemoveAll(filepath.Join(s.dir, dir, name)))
				}
				content["keep.tf"] = ""
				write(t, filepath.Join(s.dir, dir), content)
			}
			layout, err := s.try()
			maps.Copy(module, unit)
			if err != nil || !maps.Equal(read(t, layout.WorkDir), module) {
				r.Fatalf("want %v, got %v: %v", module, layout, err)
			}
		}
	})
}

func TestFreshnessGoesByContent(t *testing.T) {
	s := newSite(t, "../module")
	write(t, s.dir, contents{"module/edited.tf": "one", "module/same.tf": "same", "unit/own.tf": "one"})
	work := s.sync().WorkDir
	before, err := os.Stat(filepath.Join(work, "same.tf"))
	check(t, err)
	if s.sync(); s.downloads != 1 {
		t.Fatalf("an unchanged source was copied %d times", s.downloads)
	}
	for _, name := range []string{"module/edited.tf", "unit/own.tf"} {
		info, err := os.Stat(filepath.Join(s.dir, name))
		check(t, err)
		write(t, s.dir, contents{name: "two"})
		check(t, os.Chtimes(filepath.Join(s.dir, name), info.ModTime(), info.ModTime()))
	}
	s.sync()
	wantFiles(t, work, contents{"edited.tf": "two", "same.tf": "same", "own.tf": "two"})
	if after, err := os.Stat(filepath.Join(work, "same.tf")); err != nil || !after.ModTime().Equal(before.ModTime()) {
		t.Fatalf("an unchanged file was written again: %v", err)
	}
}

func TestEditsInTheCopy(t *testing.T) {
	for hooked, want := range map[bool]string{false: "module", true: "edited"} {
		s := newSite(t, "../module")
		s.spec.Hooked = hooked
		write(t, s.dir, contents{"module/a.tf": "module"})
		work := s.sync().WorkDir
		write(t, work, contents{"a.tf": "edited", "generated.tf": ""})
		s.sync()
		if got := read(t, work)["a.tf"]; got != want || files.Exists(filepath.Join(work, InitRequiredFile)) != hooked {
			t.Errorf("hooked %t: a.tf is %q, want %q", hooked, got, want)
		}
		check(t, os.Remove(filepath.Join(work, "a.tf")))
		write(t, work, contents{stampFile: "{damaged", sourceManifest: "damaged", unitManifest: "damaged"})
		s.sync()
		wantFiles(t, work, contents{"a.tf": "module", "generated.tf": ""})
	}
}

func TestHooksAroundTheDownload(t *testing.T) {
	s := newSite(t, "../module")
	s.spec.Hooked = true
	update, err := s.syncer().Start(t.Context(), s.spec, s.logger())
	check(t, err)
	write(t, s.dir, contents{"module/made.tf": "by the before hook"})
	check(t, update.CopySource(t.Context())) // The after hook fails, so Finish is not called.
	wantFiles(t, s.sync().WorkDir, contents{"made.tf": "by the before hook"})
	if s.sync(); s.downloads != 1 {
		t.Fatalf("after a failure the hooks ran %d more times, want 1", s.downloads)
	}
}

func TestCommittedRenderIsNotCopied(t *testing.T) {
	s := newSite(t, "../module")
	write(t, s.dir, contents{"module/a.furrow.tf": module.RenderedPrefix + " stale", "module/own.furrow.tf": "by hand", "unit/a.furrow.hcl": ""})
	work := s.sync().WorkDir
	write(t, work, contents{"a.furrow.tf": module.RenderedPrefix + " fresh"})
	s.sync()
	wantFiles(t, work, contents{"a.furrow.tf": module.RenderedPrefix + " fresh", "own.furrow.tf": "by hand", "a.furrow.hcl": ""})
}

func TestBadSources(t *testing.T) {
	for source, want := range map[string]string{
		"../missing":            "does not exist; a relative source starts at /",
		"cas::git::https://h/m": "write cas::sha1:",
		"../module//missing":    `has no folder "missing"`,
		"../module//../unit":    "leaves the part before it",
		"oci://127.0.0.1:1/m:1": "?tag=",
		"tfr://h/m":             "tfr://HOST/NAMESPACE/NAME/PROVIDER",
		"https://u:pw@h:x/":     `"https://redacted@h:x/": invalid source`,
	} {
		s := newSite(t, source)
		write(t, s.dir, contents{"module/a.tf": ""})
		_, err := s.try()
		wantError(t, err, want)
		if files.Exists(s.spec.downloadDir()) {
			t.Errorf("%s left a working directory", source)
		}
	}
	missing := filepath.Join(t.TempDir(), "missing")
	if _, err := newSite(t, missing).try(); err == nil || err.Error() != "the source "+missing+" does not exist" {
		t.Errorf("got %v, want no word of relative sources", err)
	}
	s := newSite(t, "")
	s.spec.Exclude = []string{"[a"}
	_, err := s.try()
	wantError(t, err, `exclude_from_copy holds "[a"`)
}

// BenchmarkSync is a warm run of 100 units that share a source of 200 files.
func BenchmarkSync(b *testing.B) {
	s := newSite(b, "")
	for i := range 200 {
		write(b, s.dir, contents{fmt.Sprintf("modules/m%d/f%d.tf", i/10, i): string(make([]byte, 2000))})
	}
	run := func() {
		f := s.syncer()
		for i := range 100 {
			s.spec = Spec{UnitDir: filepath.Join(s.dir, fmt.Sprint(i)), Source: "../modules//m0"}
			_, err := s.syncWith(f)
			check(b, err)
		}
	}
	for i := range 100 {
		write(b, s.dir, contents{fmt.Sprintf("%d/terragrunt.hcl", i): ""})
	}
	run()
	for b.Loop() {
		run()
	}
}

func TestLinkThatBecomesAFolder(t *testing.T) {
	repo := newRepository(t)
	check(t, os.Symlink("a", filepath.Join(repo.dir, "b")))
	repo.commit(contents{"a/main.tf": "a"})
	s := newSite(t, repo.source())
	s.sync()
	want := contents{"a/main.tf": "a", "b/main.tf": "b"}
	repo.commit(want)
	wantFiles(t, s.sync().WorkDir, want)
}

func TestOriginAndRevision(t *testing.T) {
	repo := newRepository(t)
	commit := repo.commit(contents{"app/main.tf": "module", "app/both.tf": "module", "lib/a.tf": "lib"})
	s := newSite(t, repo.source()+"//app")
	write(t, s.spec.UnitDir, contents{"both.tf": "unit"})
	for range 2 { // The second run copies nothing.
		synced := s.sync()
		write(t, synced.Root, contents{"app/generated.tf": ""})
		for name, want := range (contents{"app/main.tf": "module", "app/both.tf": "unit", "lib/a.tf": "lib"}) {
			origin := synced.Origin(filepath.Join(synced.Root, name))
			if text, _ := os.ReadFile(origin); string(text) != want || files.Within(synced.Root, origin) {
				t.Errorf("%s came from %q, which holds %q", name, origin, text)
			}
		}
		if origin := synced.Origin(filepath.Join(synced.WorkDir, "generated.tf")); origin != "" || synced.Revision != commit {
			t.Errorf("got the origin %q and the revision %q, want none and %s", origin, synced.Revision, commit)
		}
	}
}
