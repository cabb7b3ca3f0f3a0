package discover_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

type files = map[string]string

// A repo is a directory of units under test.
type repo struct {
	testing.TB
	dir string
	env proc.Env
	log bytes.Buffer
}

func newRepo(t testing.TB, contents files) *repo {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	r := &repo{TB: t, dir: filepath.Join(dir, "my répo"), env: proc.Env{"PATH": os.Getenv("PATH"), "HOME": dir, "GIT_CONFIG_NOSYSTEM": "1"}}
	r.check(err)
	r.write(contents)
	return r
}

func (r *repo) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *repo) path(name string) string { return filepath.Join(r.dir, name) }

// write creates files. A name that ends in a slash stands for a unit's file.
func (r *repo) write(contents files) {
	for name, text := range contents {
		if strings.HasSuffix(name, "/") {
			name += config.UnitFile
		}
		r.check(os.MkdirAll(filepath.Dir(r.path(name)), 0o777))
		r.check(os.WriteFile(r.path(name), []byte(text), 0o644))
	}
}

func (r *repo) git(args ...string) string {
	r.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "maintenance.auto=false"}, args...)...)
	command.Dir, command.Env = r.dir, r.env.List()
	out, err := command.CombinedOutput()
	if err != nil {
		r.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// commit writes and deletes files, and commits all that there is.
func (r *repo) commit(contents files, deleted ...string) {
	r.write(contents)
	for _, name := range deleted {
		r.check(os.RemoveAll(r.path(name)))
	}
	r.git("init", "-q", "-b", "main", "--template=")
	r.git("add", "-A")
	r.git("commit", "-qm", "change")
}

// needs writes a dependency on each path.
func needs(paths ...string) string {
	var text strings.Builder
	for i, path := range paths {
		fmt.Fprintf(&text, "dependency \"d%d\" { config_path = %q }\n", i, path)
	}
	return text.String()
}

func (r *repo) loader() *config.Loader {
	return config.NewLoader(config.Invocation{Command: "find", Env: r.env, ProcessDir: r.dir}, config.Services{})
}

// try answers a query whose Dir starts at the repository.
func (r *repo) try(q discover.Query) (*discover.Selection, error) {
	r.log.Reset()
	loader := r.loader()
	if q.Symlinks {
		loader = config.NewLoader(config.Invocation{Env: r.env, Experiments: []string{"symlinks"}}, config.Services{})
	}
	q.Dir, q.Env, q.Log = r.path(q.Dir), r.env, slog.New(slog.NewTextHandler(&r.log, nil))
	q.Generator = discover.Generator{Loader: loader, Fetcher: source.NewFetcher(r.path("../cache"), q.Log), Env: r.env}
	selection, err := discover.Select(r.Context(), loader, q)
	if err == nil {
		r.Cleanup(func() { r.check(selection.Close()) })
	}
	return selection, err
}

// expect checks the names of the selected components, with a minus before those that were removed.
func (r *repo) expect(q discover.Query, want string) *discover.Selection {
	r.Helper()
	selection, err := r.try(q)
	r.check(err)
	if got := names(selection.Selected()); got != want {
		r.Errorf("%q %+v:\n got %s\nwant %s\n%s", q.Filters, q.Aliases, got, want, &r.log)
	}
	return selection
}

func (r *repo) refuse(q discover.Query, want string) {
	r.Helper()
	if _, err := r.try(q); err == nil || !strings.Contains(err.Error(), want) {
		r.Errorf("%q: got %v, want an error with %q", q.Filters, err, want)
	}
}

func filters(queries ...string) discover.Query { return discover.Query{Filters: queries} }

// running is a query for an engine command, such as "apply".
func running(command string, queries ...string) discover.Query {
	return discover.Query{Filters: queries, Args: engine.ParseArgs(strings.Fields(command))}
}

// declaring writes a stack file with a unit at each path.
func declaring(paths ...string) string {
	var text strings.Builder
	for _, path := range paths {
		fmt.Fprintf(&text, "unit %q {\n  source = \"../template\"\n  path = %q\n}\n", path, path)
	}
	return text.String()
}

func names(components []*discover.Component) string {
	var list []string
	for _, c := range components {
		if c.Removed {
			list = append(list, "-"+c.Name)
		} else {
			list = append(list, c.Name)
		}
	}
	return strings.Join(list, " ")
}

func order(selection *discover.Selection) string {
	return names(selection.Graph.Order(func(c *discover.Component) bool { return c.Selected }))
}
