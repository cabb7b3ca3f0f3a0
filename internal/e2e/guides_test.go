//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// workersGuide needs a Temporal server, so TestTemporal follows it.
const workersGuide = "many-machines.md"

func guide(name string) string { return filepath.Join(repository(), "docs/guides", name) }

// TestGuides does what the README and each guide tell their reader to do, in a folder that holds only a link to a copy of fixtures.
func TestGuides(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(guide("*.md"))
	if len(pages) == 0 {
		t.Fatal("found no guide:", err)
	}
	for _, page := range append(pages, filepath.Join(repository(), "README.md")) {
		if filepath.Base(page) == workersGuide {
			continue
		}
		t.Run(strings.TrimSuffix(filepath.Base(page), ".md"), func(t *testing.T) {
			t.Parallel()
			s, fixtures := newSandbox(t, "tofu"), t.TempDir()
			s.check(os.CopyFS(fixtures, os.DirFS(filepath.Join(repository(), "fixtures"))))
			s.check(os.Symlink(fixtures, s.path("fixtures"))) // a run of all units does not follow links
			s.followGuide(page, ".")
		})
	}
}

func guideOnWorkers(_ *testing.T, c *cluster) {
	c.networkStack()
	c.addWorkers(1, 2)
	c.env = c.env.With(map[string]string{"TG_TEMPORAL": c.server, "TG_TASK_QUEUE": c.queue, "TG_ARTIFACTS": c.path("artifacts")})
	c.followGuide(guide(workersGuide), "repo")
}

var (
	codeBlock    = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	namedFile    = regexp.MustCompile(`^# ([\w./-]*\.\w+)\n`)
	shellPrompt  = regexp.MustCompile(`(?m)^\$ `)
	exitCodeNote = regexp.MustCompile(`# exits with (\d+)`)
)

// followGuide acts on the code blocks of a guide, from top to bottom, as a reader in the directory dir would.
//
//   - A block whose first line is a comment that holds only a path, such as "# live/app/terragrunt.hcl", is that file.
//   - If such a block is a diff, it is an edit of that file.
//   - In a console block, each line that begins with "$ " is a command, and the lines below it are parts of its output.
//
// Any other block is only shown.
func (s *sandbox) followGuide(name, dir string) {
	page, err := os.ReadFile(name)
	s.check(err)
	shell, commands := filepath.Join(s.t.TempDir(), "shell"), 0
	s.check(os.WriteFile(shell, nil, 0o600))
	for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
		language, text := block[1], block[2]
		switch file := namedFile.FindStringSubmatch(text); {
		case language == "console":
			for _, entry := range shellPrompt.Split(text, -1)[1:] {
				command, shown, _ := strings.Cut(strings.ReplaceAll(entry, "\\\n", ""), "\n")
				s.typeCommand(dir, shell, command, shown)
				commands++
			}
		case file != nil && language == "diff":
			s.applyDiff(filepath.Join(dir, file[1]), text[len(file[0]):])
		case file != nil:
			s.write(filepath.Join(dir, file[1]), text)
		}
	}
	if commands == 0 {
		s.t.Errorf("%s has no console block, so nothing in it was tried", name)
	}
}

// typeCommand runs a command in a shell, and answers yes to its questions. The file shell carries the directory and the
// variables from one command to the next. The command must succeed, unless it has a comment such as "# exits with 2".
func (s *sandbox) typeCommand(dir, shell, command, shown string) {
	const script = `set -a; . "$1"; yes yes | { eval "$2"; code=$?; { export -p; echo "cd '$PWD'"; } >"$1"; exit $code; } 2>&1`
	got, want := s.try(dir, "sh", "-c", script, "sh", shell, command), 0
	if note := exitCodeNote.FindStringSubmatch(command); note != nil {
		want, _ = strconv.Atoi(note[1])
	}
	if got.code != want {
		s.t.Fatalf("$ %s\nexit code %d, want %d\n%s%s", command, got.code, want, got.stdout, got.stderr)
	}
	// What the guide shows must be printed in that order. Spacing does not count, and "…" stands for any text.
	rest := strings.Join(strings.Fields(got.stdout), " ")
	for part := range strings.FieldsFuncSeq(shown, func(r rune) bool { return r == '\n' || r == '…' }) {
		var found bool
		if _, rest, found = strings.Cut(rest, strings.Join(strings.Fields(part), " ")); !found {
			s.t.Fatalf("$ %s\ndoes not print %q where the guide shows it:\n%s", command, part, got.stdout)
		}
	}
}

// applyDiff replaces the lines that a diff keeps or removes by those that it keeps or adds.
func (s *sandbox) applyDiff(name, diff string) {
	var before, after string
	for line := range strings.Lines(diff) {
		if line == "\n" {
			line = " \n"
		}
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	content := s.read(name)
	if strings.Count(content, before) != 1 {
		s.t.Fatalf("%s must hold these lines exactly once:\n%s", name, before)
	}
	s.write(name, strings.Replace(content, before, after, 1))
}
