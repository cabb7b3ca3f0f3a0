package source

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestGitRefs(t *testing.T) {
	repo := newRepository(t)
	first := repo.commit(contents{"app/main.tf": "1", ".hidden": ""})
	repo.git("tag", "-am", "annotated", "v1")
	repo.git("branch", "feature/x")
	repo.git("branch", "20240101")
	repo.commit(contents{"app/main.tf": "2"})
	repo.git("branch", "v1")
	s := newSite(t, "")
	s.env["GIT_DIR"] = "/as/in/a/git/hook"
	for ref, want := range map[string]string{
		"": "2", "main": "2", "origin/main": "2", "refs/heads/v1": "2", "main&depth=1": "2",
		"v1": "1", "feature/x": "1", "20240101": "1", first: "1", first[:8]: "1", "origin/main~1": "1",
	} {
		s.source = repo.source() + "//app?ref=" + ref
		wantFiles(t, s.sync(), contents{"main.tf": want})
		if len(s.last.Revision) < 8 || strings.HasPrefix(first, s.last.Revision) != (want == "1") {
			t.Errorf("%s has the revision %q, and the first commit is %s", ref, s.last.Revision, first)
		}
	}
	s.source = repo.source() + "?ref=--help"
	_, err := s.try()
	wantError(t, err, `no branch, tag or commit "--help"`)
}

func TestAFetchStartsNoMaintenance(t *testing.T) {
	repo := newRepository(t)
	s, trace := newSite(t, repo.source()+"?ref="+repo.commit(contents{"main.tf": "1"})), t.TempDir()
	s.env["GIT_TRACE"] = filepath.Join(trace, "log")
	s.sync()
	if log := read(t, trace)["log"]; !strings.Contains(log, "git fetch") || strings.Contains(log, "git maintenance") {
		t.Errorf("git ran:\n%s", log)
	}
}

func TestWithoutTheRepository(t *testing.T) {
	repo := newRepository(t)
	commit := repo.commit(contents{"main.tf": "1"})
	repo.git("tag", "v1")
	s := newSite(t, "")
	refs := []string{"main", "v1", commit, commit[:7]}
	for _, ref := range refs {
		s.source = repo.source() + "?ref=" + ref
		s.sync()
	}
	check(t, os.RemoveAll(repo.dir))
	for _, ref := range refs[1:] {
		s.source = repo.source() + "?ref=" + ref
		wantFiles(t, s.sync(), contents{"main.tf": "1"})
	}
	s.source = repo.source() + "?ref=main"
	_, err := s.try()
	wantError(t, err, "git ls-remote failed")
}

func TestDamagedStoreEntryIsFetchedAgain(t *testing.T) {
	repo := newRepository(t)
	want := contents{"a.tf": "a", "b.tf": "b"}
	s := newSite(t, repo.source()+"?ref="+repo.commit(want))
	s.sync()
	entries, err := filepath.Glob(filepath.Join(s.cache, "sources/v1/*/tree"))
	check(t, err)
	for _, damage := range []func(){
		func() { write(t, entries[0], contents{"a.tf": "x"}) },
		func() { write(t, entries[0], contents{"c.tf": ""}) },
		func() { write(t, entries[0], contents{"../digest": ""}) },
		func() { check(t, os.Remove(filepath.Join(entries[0], "b.tf"))) },
	} {
		damage()
		wantFiles(t, s.sync(), want)
	}
	s.cache = filepath.Join(entries[0], "a.tf") // not a folder
	wantFiles(t, s.sync(), want)
}

func TestSubmodulesAndLinks(t *testing.T) {
	inner, outer := newRepository(t), newRepository(t)
	inner.commit(contents{"inner.tf": "inner"})
	outer.commit(contents{"main.tf": "outer"})
	outer.git("-c", "protocol.file.allow=always", "submodule", "add", inner.dir, "lib")
	check(t, os.Symlink("lib/inner.tf", filepath.Join(outer.dir, "link.tf")))
	outer.git("add", "-A")
	outer.git("commit", "-qm", "add")
	s := newSite(t, outer.source())
	s.env["GIT_ALLOW_PROTOCOL"] = "file"
	got := s.sync()
	work := s.last.Dir
	if target, _ := os.Readlink(filepath.Join(work, "link.tf")); target != "lib/inner.tf" || got["link.tf"] != "inner" || len(s.last.Files) != 5 { // lib is listed, and lib/.git is not
		t.Fatalf("got %v and a link to %q", got, target)
	}
}

// serveGit serves a repository by git's smart HTTP protocol to the user "me", and counts the packs that it sends.
func serveGit(t *testing.T, repo repository, intercept func()) (source string, packs *atomic.Int32) {
	program, err := exec.LookPath("git")
	check(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repo.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	packs = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, secret, _ := r.BasicAuth(); user != "me" || secret != "hunter2" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		intercept()
		recorded := httptest.NewRecorder()
		backend.ServeHTTP(recorded, r)
		if strings.Contains(recorded.Body.String(), "PACK") {
			packs.Add(1)
		}
		w.Header().Set("Content-Type", recorded.Header().Get("Content-Type"))
		_, _ = recorded.Body.WriteTo(w)
	}))
	t.Cleanup(server.Close)
	return "git::" + strings.Replace(server.URL, "://", "://me:hunter2@", 1) + "/.git", packs
}

func TestGitOverHTTPInParallelRuns(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"main.tf": "1"})
	source, packs := serveGit(t, repo, func() {})
	s := newSite(t, source+"?ref=main")
	var runs errgroup.Group
	for range 3 {
		f := NewFetcher(s.cache, slog.New(slog.DiscardHandler))
		for range 4 {
			runs.Go(func() error { _, err := f.Fetch(t.Context(), s.source, s.dir, s.env); return err })
		}
	}
	check(t, runs.Wait())
	wantFiles(t, s.sync(), contents{"main.tf": "1"})
	if packs.Load() != 1 {
		t.Fatalf("the commit was sent %d times", packs.Load())
	}
	if stored := fmt.Sprint(read(t, s.cache)); strings.Contains(stored, "hunter2") {
		t.Fatalf("the cache holds the password: %s", stored)
	}

	s.source = strings.Replace(source, "hunter2", "hunter3", 1)
	_, err := s.try()
	if wantError(t, err, "Authentication failed"); strings.Contains(err.Error(), "hunter") {
		t.Fatal(err)
	}
}

func TestInterruptedDownloadLeavesNothing(t *testing.T) {
	repo := newRepository(t)
	commit := repo.commit(contents{"main.tf": "1"})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	source, _ := serveGit(t, repo, interrupt)
	s := newSite(t, source+"?ref="+commit)
	if _, err := s.fetch(ctx, s.fetcher()); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if left := read(t, s.cache); len(left) != 1 {
		t.Fatalf("more than the lock was left: %v", left)
	}
	wantFiles(t, s.sync(), contents{"main.tf": "1"})
}

func TestOneUnitsCredentialsFailOnlyThatUnit(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"main.tf": "1"})
	s := newSite(t, repo.source())
	denied := s.env.With(map[string]string{"GIT_ALLOW_PROTOCOL": "none"})
	f := s.fetcher()
	_, err := f.Fetch(t.Context(), s.source, s.dir, denied)
	wantError(t, err, "not allowed")
	_, err = s.fetch(t.Context(), f)
	check(t, err)
}

func TestGitOverSSH(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"app/main.tf": "1"})
	server := serveSSH(t)
	s := newSite(t, "git::ssh://git@"+server.address+repo.dir+"//app")
	s.env["GIT_SSH_COMMAND"] = "ssh -F none -o BatchMode=yes -o IdentitiesOnly=yes -o IdentityFile=none " +
		"-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
	_, err := s.try()
	wantError(t, err, "Permission denied")
	s.source += "?sshkey=" + base64.StdEncoding.EncodeToString(server.clientKey)
	wantFiles(t, s.sync(), contents{"main.tf": "1"})
	if !strings.Contains(s.log.String(), "sshkey=redacted") {
		t.Fatalf("the log shows the key: %s", &s.log)
	}
}

func TestPin(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"main.tf": ""})
	s := newSite(t, "")
	pin := func(source string, how Pin, want string) {
		t.Helper()
		if got, err := s.fetcher().Pin(t.Context(), source, s.dir, s.env, how); got != want {
			t.Errorf("%s became %q, %v; want %s", source, got, err, want)
		}
	}
	pin(repo.source(), Pin{}, repo.source())
	for _, tag := range []string{"v1.9.0", "v1.10.0", "v2.0.0-rc1", "20250101", "latest"} {
		repo.git("tag", tag)
	}
	pin(repo.source()+"//a", Pin{}, repo.source()+"//a?ref=v1.10.0")
	pin(repo.source()+"?ref=main", Pin{}, repo.source()+"?ref=main")
	pin("git::https://h.test/a/b.git//c?ref=main", Pin{Ref: "v1", SSHUser: "me"}, "git::ssh://me@h.test/a/b.git//c?ref=v1")
	pin("../a//b", Pin{Ref: "v1"}, "../a//b")
}

func TestGitSettingsOfTheCheckoutsFolderApply(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"main.tf": "1"})
	s := newSite(t, "git::file:///nowhere/alias?ref=main")
	repository{t, s.dir, s.env}.git("init")
	write(t, s.env["HOME"], contents{
		".gitconfig": "[includeIf \"gitdir:" + filepath.Base(s.dir) + "/\"]\npath = work",
		"work":       "[url \"file://" + filepath.ToSlash(repo.dir) + "\"]\ninsteadOf = file:///nowhere/alias",
	})
	wantFiles(t, s.sync(), contents{"main.tf": "1"})
}

func TestMovedBranchIsNoticedOncePerRun(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"main.tf": "1"})
	s := newSite(t, repo.source()+"?ref=main")
	f := s.fetcher()
	for i := range 2 {
		got, err := s.fetch(t.Context(), f)
		check(t, err)
		wantFiles(t, got, contents{"main.tf": "1"})
		repo.commit(contents{"main.tf": fmt.Sprint(i + 2)})
	}
	wantFiles(t, s.sync(), contents{"main.tf": "3"})
	if s.sync(); s.fetches() != 2 {
		t.Fatalf("%d fetches, want 2", s.fetches())
	}
}

func TestTheDefaultBranchWinsOverATagOfItsName(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"main.tf": "tag"})
	repo.git("tag", "main")
	repo.git("tag", "other")
	repo.commit(contents{"main.tf": "branch"})
	repo.git("branch", "other", "HEAD")
	for ref, want := range map[string]string{"main": "branch", "tags/main": "tag", "other": "tag"} {
		wantFiles(t, newSite(t, repo.source()+"?ref="+ref).sync(), contents{"main.tf": want})
	}
}

func TestGitSettingsForARemotesAddressApply(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"main.tf": "1"})
	s := newSite(t, "git::file:///nowhere/repo?ref=main")
	write(t, s.env["HOME"], contents{
		".gitconfig": "[includeIf \"hasconfig:remote.*.url:file:///nowhere/**\"]\npath = work\n",
		"work":       "[url \"file://" + filepath.ToSlash(filepath.Dir(repo.dir)) + "/\"]\ninsteadOf = file:///nowhere/\n",
	})
	wantFiles(t, s.sync(), contents{"main.tf": "1"})
}

func TestACopiedFolderKeepsWhatItsLinksLeadTo(t *testing.T) {
	download, to := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	write(t, download, contents{"versions.tf": "shared", "m/main.tf": "own", "bad/a": "", "loop/a": ""})
	for link, target := range map[string]string{"m/versions.tf": "../versions.tf", "m/again.tf": "main.tf", "bad/out": "../..", "loop/up": "../loop"} {
		check(t, os.Symlink(target, filepath.Join(download, link)))
	}
	check(t, copyFolder(download, "m", to))
	wantFiles(t, read(t, to), contents{"versions.tf": "shared", "main.tf": "own", "again.tf": "own"})
	wantError(t, copyFolder(download, "bad", t.TempDir()), "leads out of the download")
	wantError(t, copyFolder(download, "loop", t.TempDir()), "circle")
}
