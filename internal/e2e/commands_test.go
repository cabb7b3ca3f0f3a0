package e2e

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func condition(name, engine string) (bool, error) {
	if !slices.Contains(engines, name) {
		return false, fmt.Errorf("unknown condition %q", name)
	}
	return name == engine, nil
}

func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		"fixture": fixtureCommand, "commit": commitCommand, "replace": replaceCommand, "digest": digestCommand,
		"exits": exitsCommand, "grepall": grepallCommand, "locate": locateCommand, "nofiles": nofilesCommand,
	}
}

func usage(ts *testscript.TestScript, ok bool, text string) {
	if !ok {
		ts.Fatalf("usage: %s", text)
	}
}

func fixtureCommand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "fixture NAME [DIR]")
	ts.Check(os.CopyFS(ts.MkAbs(append(args, ".")[1]), os.DirFS(filepath.Join(ts.Getenv("REPO"), "fixtures", args[0]))))
}

func commitCommand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "commit DIR")
	for _, git := range [][]string{{"init", "-q", "-b", "main"}, {"add", "-A"}, {"commit", "-q", "--allow-empty", "-m", "step"}} {
		ts.Check(ts.Exec("git", append([]string{"-C", args[0]}, git...)...))
	}
}

func replaceCommand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 3, "replace FILE OLD NEW")
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s has no %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o644))
}

func digestCommand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "digest VAR FILE")
	ts.Setenv(args[0], fmt.Sprintf("%x", sha256.Sum256([]byte(ts.ReadFile(args[1])))))
}

func exitsCommand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 1, "exits CODE PROGRAM ARGS...")
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// filesBelow lists the regular files below dir.
func filesBelow(dir string) (paths []string, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}

// filesNamed lists the regular files below the directory args[0] whose names match the glob args[1], if there is one.
func filesNamed(ts *testscript.TestScript, args []string) []string {
	paths, err := filesBelow(ts.MkAbs(args[0]))
	ts.Check(err)
	return slices.DeleteFunc(paths, func(path string) bool {
		named, err := filepath.Match(append(args, "*")[1], filepath.Base(path))
		ts.Check(err)
		return !named
	})
}

func grepallCommand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) == 2 || len(args) == 3, "grepall REGEXP DIR [GLOB]")
	pattern, paths := regexp.MustCompile("(?m)"+args[0]), filesNamed(ts, args[1:])
	if len(paths) == 0 {
		ts.Fatalf("there is no file to search in %q; if that is what is meant, use nofiles", args[1:])
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		content, err := os.ReadFile(path)
		ts.Check(err)
		found, err := matchesUnpacked(pattern, content)
		if err != nil {
			ts.Fatalf("%s: %v", path, err)
		}
		return !found
	})
	if neg != (len(paths) == 0) {
		ts.Fatalf("files that match %s: %q", args[0], paths)
	}
}

// matchesUnpacked searches content and, if that is a zip or gzip file such as a saved plan, all that it holds.
func matchesUnpacked(pattern *regexp.Regexp, content []byte) (bool, error) {
	if pattern.Match(content) {
		return true, nil
	}
	search := func(entry io.ReadCloser, err error) (bool, error) {
		if err != nil {
			return false, err
		}
		unpacked, err := io.ReadAll(entry)
		if err := errors.Join(err, entry.Close()); err != nil {
			return false, err
		}
		return matchesUnpacked(pattern, unpacked)
	}
	switch {
	case bytes.HasPrefix(content, []byte("\x1f\x8b\x08")):
		return search(gzip.NewReader(bytes.NewReader(content)))
	case bytes.HasPrefix(content, []byte("PK\x03\x04")):
		archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
		if err != nil {
			return false, err
		}
		for _, entry := range archive.File {
			if found, err := search(entry.Open()); found || err != nil {
				return found, err
			}
		}
	}
	return false, nil
}

func TestGrepallSeesIntoArchives(t *testing.T) {
	var packed, zipped bytes.Buffer
	inner, outer := gzip.NewWriter(&packed), zip.NewWriter(&zipped)
	_, _ = inner.Write(bytes.Repeat([]byte("needle "), 100))
	_ = inner.Close()
	entry, _ := outer.Create("inner.gz")
	_, _ = entry.Write(packed.Bytes())
	_ = outer.Close()
	for text, want := range map[string]bool{"(needle ){100}": true, "thread": false} {
		if got, err := matchesUnpacked(regexp.MustCompile(text), zipped.Bytes()); got != want || err != nil {
			t.Errorf("%s: got %t, %v", text, got, err)
		}
	}
}

func nofilesCommand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && (len(args) == 1 || len(args) == 2), "nofiles DIR [GLOB]")
	if paths := filesNamed(ts, args); len(paths) > 0 {
		ts.Fatalf("unexpected files: %q", paths)
	}
}

func locateCommand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 3, "locate VAR DIR NAME")
	paths, err := filesBelow(ts.MkAbs(args[1]))
	ts.Check(err)
	paths = slices.DeleteFunc(paths, func(path string) bool { return !strings.HasSuffix(filepath.ToSlash(path), "/"+args[2]) })
	if len(paths) != 1 {
		ts.Fatalf("want one %s, found %q", args[2], paths)
	}
	ts.Setenv(args[0], paths[0])
}
