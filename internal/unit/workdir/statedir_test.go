package workdir

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"furrow/internal/sys/files"
)

const (
	selection    = ".terraform/environment"
	record       = ".terraform/terraform.tfstate"
	remoteRecord = `{"backend": {"type": "http", "config": {"address": "x"}}}`
)

func applied(lineage string, serial int) string {
	return strings.Replace(stateText(lineage, serial), "[]", `[{"mode": "managed", "instances": [{}]}]`, 1)
}

func localRecord(settings string) string {
	return `{"backend": {"type": "local", "config": {` + settings + `}}}`
}

// deployed is what an engine leaves in a working directory with two workspaces and a backend path of its own.
func deployed() contents {
	return contents{
		record: localRecord(`"path": "kept/app.json"`), selection: "dev",
		"kept/app.json": applied("a", 3), "kept/app.json.backup": applied("a", 2), devState: applied("b", 1),
	}
}

func newUnit(t testing.TB) *site {
	s := newSite(t, "../modules/app")
	write(t, s.dir, contents{"modules/app/main.tf": "", "modules/other/main.tf": "", "unit/terragrunt.hcl": "", ".git/HEAD": ""})
	return s
}

// engineFilesIn returns what dir holds besides code.
func engineFilesIn(t testing.TB, dir string) contents {
	found := read(t, dir)
	maps.DeleteFunc(found, func(name, _ string) bool {
		return isCode(path.Base(name)) || path.Ext(name) == ".hcl" || strings.HasPrefix(name, defaultDownloadDir)
	})
	return found
}

func (s *site) stateDir() (string, error) {
	layout, err := Locate(s.spec)
	check(s, err)
	return layout.StateDir()
}

// wantState checks that a reader and then a run both find these files, and returns the run.
func (s *site) wantState(want contents) Synced {
	s.Helper()
	dir, err := s.stateDir()
	check(s, err)
	if files.Exists(dir) || len(want) > 0 {
		if diff := cmp.Diff(want, engineFilesIn(s, dir)); diff != "" {
			s.Fatalf("a reader finds in %s (-want +got):\n%s", dir, diff)
		}
	}
	synced := s.sync()
	if diff := cmp.Diff(want, engineFilesIn(s, synced.WorkDir)); diff != "" {
		s.Fatalf("a run finds (-want +got):\n%s", diff)
	}
	return synced
}

// wantRefusal checks that a reader and a run both refuse, and change nothing.
func (s *site) wantRefusal(part string) {
	s.Helper()
	before := read(s, s.dir)
	_, err := s.stateDir()
	wantError(s, err, part)
	_, err = s.try()
	wantError(s, err, part)
	wantFiles(s, s.dir, before)
}

// relocate moves or copies a folder of the site's parent, and has the site follow.
func (s *site) relocate(from, to string, keep bool) {
	if keep {
		check(s, os.CopyFS(to, os.DirFS(from)))
	} else {
		check(s, os.Rename(from, to))
	}
	s.dir, s.spec.UnitDir = strings.Replace(s.dir, from, to, 1), strings.Replace(s.spec.UnitDir, from, to, 1)
}

func (s *site) forgetRecord() {
	check(s, os.Remove(filepath.Join(s.spec.cacheDir(), unitHash(s.spec.UnitDir), unitRecordFile)))
}

func TestStateFollowsTheUnit(t *testing.T) {
	for name, change := range map[string]func(*site){
		"another root":      func(s *site) { s.spec.Source = "../modules//app" },
		"another module":    func(s *site) { s.spec.Source = "../modules/other" },
		"no source":         func(s *site) { s.spec.Source = "" },
		"no source, 0.67":   func(s *site) { s.spec.Source, s.spec.Legacy = "", true },
		"--source-update":   func(s *site) { s.spec.Source, s.spec.Update = "../modules//app", true },
		"a renamed unit":    func(s *site) { s.relocate(s.spec.UnitDir, s.spec.UnitDir+"2", false) },
		"a moved checkout":  func(s *site) { s.relocate(s.dir, s.dir+"2", false) },
		"Terragrunt's move": func(s *site) { s.forgetRecord(); s.relocate(s.dir, s.dir+"2", false) },
		"a restored checkout": func(s *site) {
			old := s.dir
			s.relocate(old, old+"2", true)
			check(s, os.RemoveAll(old))
		},
		"cleaned, and then moved": func(s *site) {
			_, err := RemoveAllButState(s.spec.UnitDir)
			check(s, err)
			s.relocate(s.spec.UnitDir, s.spec.UnitDir+"2", false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newUnit(t)
			write(t, s.sync().WorkDir, deployed())
			change(s)
			s.wantState(deployed())
			s.spec.Source, s.spec.Update = "../modules//other", false
			s.wantState(deployed())
			if states, _ := States(s.spec.cacheDir()); len(states) != 3 {
				t.Errorf("want each state once, found %q", states)
			}
		})
	}
}

func TestStateFollowsASubfolderAndComesBack(t *testing.T) {
	s := newUnit(t)
	write(t, s.dir, contents{"modules/example/" + defaultState: applied("committed", 1)})
	want := contents{record: remoteRecord, selection: "dev"}
	s.spec.Source = "../modules//app"
	write(t, s.sync().WorkDir, want)
	for _, next := range []string{"other", "app", "other"} {
		s.spec.Source = "../modules//" + next
		work := s.wantState(want).WorkDir
		want[selection] = "in-" + next
		write(t, work, want)
	}
}

func TestAnEmptyWorkspaceAndOtherDataDirectoriesFollow(t *testing.T) {
	s := newUnit(t)
	s.spec.Env["TF_DATA_DIR"] = ".data/dev"
	want := contents{
		".data/dev/environment": "new", ".data/prod/terraform.tfstate": localRecord(`"path": "prod/state"`), "prod/state": applied("a", 1),
	}
	old := s.sync().WorkDir
	write(t, old, want)
	write(t, old, contents{".data/prod/" + initStampName: ""})
	check(t, os.MkdirAll(filepath.Join(old, workspacesDir, "new"), 0o777))
	s.spec.Source = "../modules//app"
	work := s.sync().WorkDir
	if diff := cmp.Diff(want, engineFilesIn(t, work)); diff != "" || !files.IsDir(filepath.Join(work, workspacesDir, "new")) {
		t.Errorf("the workspace is missing, or (-want +got):\n%s", diff)
	}
}

func TestAReplacedSourceBorrowsTheState(t *testing.T) {
	for _, own := range []string{"../modules/app", ""} {
		s := newUnit(t)
		s.spec.Source, s.spec.Legacy = own, true
		home, want := s.sync().WorkDir, deployed()
		write(t, home, want)
		for serial := 2; serial < 4; serial++ {
			s.spec.Source, s.spec.Replaced = "../modules/other", true
			run := s.wantState(want)
			want[devState] = applied("b", serial)
			write(t, run.WorkDir, want)

			// A hook runs furrow without the flag, and must leave this run its state.
			s.spec.Source, s.spec.Replaced = own, false
			check(t, s.sync().Release())
			wantFiles(t, filepath.Join(run.WorkDir, workspacesDir), contents{"dev/" + defaultState: want[devState]})

			want[selection] = fmt.Sprint("chosen", serial)
			write(t, run.WorkDir, want)
			check(t, run.Release())
			if diff := cmp.Diff(want, engineFilesIn(t, home)); diff != "" || len(engineFilesIn(t, run.WorkDir)) > 0 {
				t.Fatalf("source %q: the run kept %v, and returned (-want +got):\n%s", own, engineFilesIn(t, run.WorkDir), diff)
			}
		}
	}
}

// A kill leaves some of the files in the new directory, or all of them and some in the old one.
func TestAnInterruptedMoveIsFinished(t *testing.T) {
	copied := []string{selection, "kept/app.json.backup", "kept/app.json", devState, record}
	removed := []string{record, "kept/app.json.backup", "kept/app.json", devState, selection}
	for step := range 2 * len(copied) {
		s := newUnit(t)
		old := s.sync().WorkDir
		s.spec.Source = "../modules//app"
		next := s.sync().WorkDir
		write(t, old, deployed())
		for _, name := range copied[:min(step, len(copied))] {
			write(t, next, contents{name: deployed()[name]})
		}
		for _, name := range removed[:max(0, step-len(copied))] {
			check(t, os.Remove(filepath.Join(old, name)))
		}
		s.wantState(deployed())
		if live := liveStates(old, nil); slices.ContainsFunc(live, func(name string) bool { return files.Exists(filepath.Join(old, name)) }) {
			t.Errorf("step %d left %q", step, live)
		}
	}
}

func TestTwoCandidates(t *testing.T) {
	for name, c := range map[string]struct {
		first, second, want contents // second is in the directory that runs
		refusal             string
	}{
		"a later serial":      {first: contents{defaultState: applied("a", 2)}, second: contents{defaultState: applied("a", 1)}, want: contents{defaultState: applied("a", 2)}},
		"an earlier serial":   {first: contents{defaultState: applied("a", 1)}, second: contents{defaultState: stateText("a", 2)}, want: contents{defaultState: stateText("a", 2)}},
		"an empty stranger":   {first: contents{defaultState: applied("a", 1)}, second: contents{defaultState: stateText("b", 7)}, want: contents{defaultState: applied("a", 1)}},
		"a backend since":     {first: contents{defaultState: applied("a", 1), selection: "old"}, second: contents{record: remoteRecord}, want: contents{record: remoteRecord}},
		"two lineages":        {first: contents{defaultState: applied("a", 1)}, second: contents{defaultState: applied("b", 1)}, refusal: "found two states"},
		"a damaged state":     {first: contents{defaultState: "{"}, second: contents{defaultState: applied("b", 1)}, refusal: "found two states"},
		"a workspace each":    {first: contents{devState: applied("a", 1)}, second: contents{defaultState: applied("b", 1)}, refusal: "found two states"},
		"two selections":      {first: contents{selection: "a", devState: applied("a", 1)}, second: contents{selection: "b"}, refusal: "select different workspaces"},
		"a path out of reach": {first: contents{record: localRecord(`"path": "../s"`), "../s": applied("a", 1)}, refusal: "make that path absolute"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newUnit(t)
			first := s.sync().WorkDir
			s.spec.Source = "../modules//app"
			second := s.sync().WorkDir
			write(t, first, c.first)
			for name := range c.first {
				check(t, os.Chtimes(filepath.Join(first, name), time.Time{}, time.Now().Add(-time.Hour)))
			}
			if write(t, second, c.second); c.refusal != "" {
				s.wantRefusal(c.refusal)
			} else {
				s.wantState(c.want)
			}
		})
	}
}

func TestACopyTakesNothingOver(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*site)
		refusal string
	}{
		"of the unit":     {change: func(s *site) { s.relocate(s.spec.UnitDir, s.spec.UnitDir+"2", true) }},
		"of Terragrunt's": {change: func(s *site) { s.forgetRecord(); s.relocate(s.spec.UnitDir, s.spec.UnitDir+"2", true) }},
		"of the checkout": {change: func(s *site) { s.relocate(s.dir, s.dir+"2", true) }, refusal: "which still has it"},
		"in a moved checkout": {refusal: "moved or copied", change: func(s *site) {
			s.relocate(s.spec.UnitDir, s.spec.UnitDir+"2", true)
			s.relocate(s.dir, s.dir+"2", false)
		}},
		"that shares a linked cache": {change: func(s *site) {
			cache := s.spec.cacheDir()
			s.spec.UnitDir += "2"
			write(s, s.spec.UnitDir, contents{"terragrunt.hcl": ""})
			check(s, os.Symlink(cache, s.spec.cacheDir()))
		}},
		"in another download directory": {change: func(s *site) { s.spec.DownloadDir = "../downloads" }, refusal: "another download directory"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newUnit(t)
			write(t, s.sync().WorkDir, deployed())
			c.change(s)
			want := contents{}
			if c.refusal != "" {
				s.wantRefusal(c.refusal)
				layout, _ := Locate(s.spec)
				want[defaultState] = "" // the remedy that the message gives
				write(t, layout.WorkDir, want)
			}
			s.wantState(want)
		})
	}
}

func TestADownloadDirectoryOutsideTheCheckout(t *testing.T) {
	s := newUnit(t)
	downloads := t.TempDir()
	s.spec.DownloadDir = downloads
	write(t, s.sync().WorkDir, deployed())
	s.relocate(s.dir, s.dir+"2", false)
	s.wantState(deployed())
	s.spec.DownloadDir = ""
	s.wantRefusal("another download directory")
}

func TestASecondPathToTheUnitBorrowsTheState(t *testing.T) {
	s := newUnit(t)
	home, link := s.sync().WorkDir, filepath.Join(t.TempDir(), "link")
	write(t, home, deployed())
	check(t, os.Symlink(s.dir, link))
	s.spec.UnitDir = filepath.Join(link, "unit")
	run := s.wantState(deployed())
	write(t, run.WorkDir, contents{devState: applied("b", 2)})
	check(t, run.Release())
	if got := read(t, home)[devState]; got != applied("b", 2) {
		t.Errorf("the first path finds %s", got)
	}
}

func TestStateStaysWhereNoRunWillBe(t *testing.T) {
	s := newUnit(t)
	home := s.sync().WorkDir
	write(t, home, deployed())
	_, err := s.syncer().Scratch(t.Context(), s.spec, t.TempDir(), s.logger())
	check(t, err)
	s.spec.Source = "../mistyped"
	_, err = s.try()
	wantError(t, err, "does not exist")
	if diff := cmp.Diff(deployed(), engineFilesIn(t, home)); diff != "" {
		t.Error(diff)
	}
}

func TestAStateInTheUnitsFolderIsKeptCurrent(t *testing.T) {
	s := newUnit(t)
	write(t, s.spec.UnitDir, contents{defaultState: applied("a", 1)})
	run := s.wantState(contents{defaultState: applied("a", 1)})
	want := contents{defaultState: applied("a", 2)}
	write(t, run.WorkDir, want)
	check(t, run.Release())
	check(t, os.RemoveAll(s.spec.cacheDir()))
	s.wantState(want)
}

func TestTwoConfigurationsInOneFolderKeepTheirOwnState(t *testing.T) {
	for _, recorded := range []bool{true, false} {
		s := newUnit(t)
		write(t, s.spec.UnitDir, contents{"second.hcl": `terraform { source = "../modules/app" }`})
		s.spec.ConfigFile = filepath.Join(s.spec.UnitDir, "second.hcl")
		write(t, s.sync().WorkDir, deployed())
		s.spec.ConfigFile, s.spec.Source = "", "../modules/other"
		if recorded {
			s.wantState(contents{})
		} else {
			s.forgetRecord()
			s.wantRefusal("may have been made for")
		}
	}
}

func TestAnExampleThatWasCommittedWithItsStateIsNotTheUnits(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"app/main.tf": "", "example/" + defaultState: applied("a", 1), "example/" + selection: "demo"})
	s := newSite(t, repo.source()+"//app")
	s.sync()
	s.wantState(contents{})
}
