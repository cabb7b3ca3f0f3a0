package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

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
		"fixture": fixtureCommand, "commit": commitCommand, "replace": replaceCommand,
		"exits": exitsCommand, "grepall": grepallCommand, "locate": locateCommand,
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

func grepallCommand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) == 2 || len(args) == 3, "grepall REGEXP DIR [GLOB]")
	pattern, glob := regexp.MustCompile("(?m)"+args[0]), append(args, "*")[2]
	paths, err := filesBelow(ts.MkAbs(args[1]))
	ts.Check(err)
	paths = slices.DeleteFunc(paths, func(path string) bool {
		named, _ := filepath.Match(glob, filepath.Base(path))
		return !named || !pattern.MatchString(ts.ReadFile(path))
	})
	if neg != (len(paths) == 0) {
		ts.Fatalf("files that match %s: %q", args[0], paths)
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
