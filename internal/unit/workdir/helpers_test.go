package workdir

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"furrow/internal/source"
	"furrow/internal/sys/git"
	"furrow/internal/sys/proc"
)

type contents = map[string]string

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

func write(t testing.TB, dir string, contents contents) {
	t.Helper()
	for name, text := range contents {
		file := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(file), 0o777))
		check(t, os.WriteFile(file, []byte(text), 0o644))
	}
}

// read returns the files under dir, without bookkeeping.
func read(t testing.TB, dir string) contents {
	t.Helper()
	found := contents{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || isBookkeeping(d.Name()) {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(text)
		return err
	}))
	return found
}

func wantFiles(t testing.TB, dir string, want contents) {
	t.Helper()
	if diff := cmp.Diff(want, read(t, dir)); diff != "" {
		t.Fatalf("files (-want +got):\n%s", diff)
	}
}

func stateText(lineage string, serial int) string {
	return fmt.Sprintf(`{"version": 4, "serial": %d, "lineage": %q, "resources": []}`, serial, lineage)
}

// A site is a checkout with one unit, on a machine with its own cache.
type site struct {
	testing.TB
	dir, cache string
	spec       Spec
	log        bytes.Buffer
	downloads  int // how often the hooks were called
}

func newSite(t testing.TB, source string) *site {
	s := &site{TB: t, dir: filepath.Join(t.TempDir(), "dépôt 1"), cache: t.TempDir()}
	s.spec = Spec{UnitDir: filepath.Join(s.dir, "unit"), Source: source, Env: testEnv(t)}
	check(t, os.MkdirAll(s.spec.UnitDir, 0o777))
	return s
}

func testEnv(t testing.TB) proc.Env {
	return proc.Env{
		"PATH": os.Getenv("PATH"), "HOME": t.TempDir(), "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0",
		"GIT_AUTHOR_NAME": "t", "GIT_AUTHOR_EMAIL": "t@example.test", "GIT_COMMITTER_NAME": "t", "GIT_COMMITTER_EMAIL": "t@example.test",
		"CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true",
	}
}

func (s *site) logger() *slog.Logger { return slog.New(slog.NewTextHandler(&s.log, nil)) }

// syncer serves one run of furrow.
func (s *site) syncer() *Syncer {
	fetcher := source.NewFetcher(s.cache, slog.New(slog.DiscardHandler))
	s.Cleanup(func() { check(s, fetcher.Close()) })
	return NewSyncer(fetcher)
}

// try is one run of furrow.
func (s *site) try() (Synced, error) { return s.syncWith(s.syncer()) }

func (s *site) syncWith(syncer *Syncer) (Synced, error) {
	update, err := syncer.Start(s.Context(), s.spec, s.logger())
	if err == nil && update.NeedsSource {
		s.downloads++
		err = update.CopySource(s.Context())
	}
	if err != nil {
		return Synced{}, err
	}
	return update.Finish(s.Context())
}

func (s *site) sync() Synced {
	s.Helper()
	synced, err := s.try()
	check(s, err)
	return synced
}

// A repository is a git repository with the branch main.
type repository struct {
	testing.TB
	dir string
	env proc.Env
}

func newRepository(t testing.TB) repository {
	r := repository{t, filepath.Join(t.TempDir(), "repo"), testEnv(t)}
	check(t, os.Mkdir(r.dir, 0o777))
	r.git("init", "-b", "main")
	return r
}

func (r repository) git(args ...string) string {
	r.Helper()
	out, err := git.New(r.env).Run(r.Context(), r.dir, args...)
	check(r, err)
	return strings.TrimSpace(out)
}

// commit makes contents the repository's only contents, and returns the hash.
func (r repository) commit(contents contents) string {
	r.Helper()
	r.git("rm", "-rq", "--ignore-unmatch", ".")
	write(r, r.dir, contents)
	r.git("add", "-A")
	r.git("commit", "-qm", "change")
	return r.git("rev-parse", "HEAD")
}

func (r repository) source() string { return "git::file://" + filepath.ToSlash(r.dir) }
