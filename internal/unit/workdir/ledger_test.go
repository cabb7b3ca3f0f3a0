package workdir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"furrow/internal/tf/module"
)

const header = module.RenderedPrefix + "\n"

type folder struct {
	*testing.T
	dir string
}

func (f folder) write(name, content string) {
	f.Helper()
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o644); err != nil {
		f.Fatal(err)
	}
}

func (f folder) commit(files ...File) ([]Change, error) {
	f.Helper()
	written, err := OpenLedger(f.dir)
	if err != nil {
		f.Fatal(err)
	}
	return written.Commit(files)
}

func (f folder) mustCommit(files ...File) []Change {
	f.Helper()
	changes, err := f.commit(files...)
	if err != nil {
		f.Fatal(err)
	}
	return changes
}

// holds compares all files but the list.
func (f folder) holds(want map[string]string) {
	f.Helper()
	got := map[string]string{}
	entries, _ := os.ReadDir(f.dir)
	for _, entry := range entries {
		if content, _ := os.ReadFile(filepath.Join(f.dir, entry.Name())); entry.Name() != listName {
			got[entry.Name()] = string(content)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.Fatal(diff)
	}
}

func file(name, content string) File { return File{Name: name, Content: []byte(content)} }

func TestOnlyOwnFilesAreRemoved(t *testing.T) {
	f := folder{t, t.TempDir()}
	f.write("mine.furrow.tf", "handwritten")
	f.write("main.tf", "original")
	f.write("synced.tf", "original")
	patched := func(name string) File {
		return File{Name: name, Content: []byte("patched"), Original: []byte("original")}
	}
	files := []File{file("a.furrow.tf", header), file("out.tf", "1"), file("taken.tf", "1"), file("empty.tf", ""), patched("main.tf"), patched("synced.tf")}
	if changes := f.mustCommit(files...); len(changes) != len(files) {
		t.Errorf("changes: %v", changes)
	}
	if changes := f.mustCommit(files...); len(changes) > 0 {
		t.Errorf("changes on a second commit: %v", changes)
	}
	f.write("taken.tf", "now the user's")
	f.write("synced.tf", "a newer source")
	f.mustCommit()
	f.holds(map[string]string{"mine.furrow.tf": "handwritten", "main.tf": "original", "taken.tf": "now the user's", "synced.tf": "a newer source"})
	if _, err := os.Stat(filepath.Join(f.dir, listName)); err == nil {
		t.Error("an empty list was left")
	}
}

func TestAFileInTheWayChangesNothing(t *testing.T) {
	for _, blocked := range []File{file("z.furrow.tf", header), file("z.tf", "output")} {
		f := folder{t, t.TempDir()}
		f.mustCommit(file("a.furrow.tf", header+"old"))
		f.write(blocked.Name, "handwritten")
		if _, err := f.commit(file("a.furrow.tf", header+"new"), blocked); err == nil || !strings.Contains(err.Error(), "furrow did not write it") {
			t.Errorf("got %v", err)
		}
		f.holds(map[string]string{"a.furrow.tf": header + "old", blocked.Name: "handwritten"})
	}
}

func TestAFailedWritePutsTheOthersBack(t *testing.T) {
	f := folder{t, t.TempDir()}
	f.mustCommit(file("a.tf", "old"), file("b.furrow.tf", header))
	if _, err := f.commit(file("a.tf", "new"), file("c.tf", "new"), file("no such folder/z.tf", "")); err == nil {
		t.Fatal("no error")
	}
	f.holds(map[string]string{"a.tf": "old", "b.furrow.tf": header})
	f.mustCommit()
	f.holds(map[string]string{})
}

func TestCommittedFilesAreUpToDate(t *testing.T) {
	f := folder{t, t.TempDir()}
	f.write("a.furrow.tf", strings.ReplaceAll(header, "\n", "\r\n"))
	f.write("out.tf", "same")
	if changes := f.mustCommit(file("a.furrow.tf", header), file("out.tf", "same")); len(changes) > 0 {
		t.Errorf("changes: %v", changes)
	}
}

func TestASecretLeavesNoHash(t *testing.T) {
	f := folder{t, t.TempDir()}
	f.mustCommit(File{Name: "out.tf", Content: []byte("hunter2"), Secret: true})
	list, _ := os.ReadFile(filepath.Join(f.dir, listName))
	if info, err := os.Stat(filepath.Join(f.dir, "out.tf")); err != nil || info.Mode().Perm() != 0o600 || strings.Contains(string(list), "sha256") {
		t.Errorf("%v, %v, %s", info, err, list)
	}
	f.mustCommit()
	f.holds(map[string]string{})
}

func TestAnOutputThatBecomesSecretIsRewritten(t *testing.T) {
	f := folder{t, t.TempDir()}
	f.mustCommit(File{Name: "o.json", Content: []byte("1")})
	secret := File{Name: "o.json", Content: []byte("1"), Secret: true}
	if first, second := f.mustCommit(secret), f.mustCommit(secret); len(first) != 1 || !first[0].Secret || len(second) != 0 {
		t.Errorf("changes: %v, and then %v", first, second)
	}
}
