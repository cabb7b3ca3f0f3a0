package workdir

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/sys/files"
)

const (
	defaultState = "terraform.tfstate"
	devState     = "terraform.tfstate.d/dev/terraform.tfstate"
)

func TestWhereAUnitWithoutSourceRuns(t *testing.T) {
	const inPlace, inCopy = "in place", "in the copy"
	old, recent := contents{defaultState: stateText("a", 1)}, contents{defaultState: stateText("a", 2)}
	escaping := contents{"main.tf": `module "a" { source = "./a" }`, "a/main.tf.json": `{"module": {"b": {"source": "../../shared"}}}`}
	for name, c := range map[string]struct {
		unit, copied contents
		legacy       bool
		want         string
	}{
		"new":                        {want: inCopy},
		"new, 0.67":                  {legacy: true, want: inPlace},
		"0.67 ran init":              {unit: contents{".terraform/x": ""}, want: inPlace},
		"0.67 left state":            {unit: old, want: inPlace},
		"0.67 left a workspace":      {unit: contents{devState: stateText("a", 1)}, want: inPlace},
		"1.0 left state, 0.67":       {copied: old, legacy: true, want: inCopy},
		"1.0 ran last":               {unit: contents{defaultState: stateText("a", 1), ".terraform/x": ""}, copied: recent, want: inCopy},
		"0.67 ran last":              {unit: recent, copied: old, want: inPlace},
		"equal but for line ends":    {unit: old, copied: contents{defaultState: strings.ReplaceAll(stateText("a", 1), " ", "\r\n")}, want: inPlace},
		"emptied by a migration":     {unit: contents{defaultState: ""}, copied: old, want: inCopy},
		"two lineages":               {unit: old, copied: contents{defaultState: stateText("b", 9)}, want: "found two states"},
		"forked":                     {unit: old, copied: contents{defaultState: strings.Replace(stateText("a", 1), "[]", "[{}]", 1)}, want: "found two states"},
		"damaged":                    {unit: old, copied: contents{defaultState: "{"}, want: "found two states"},
		"module outside":             {unit: escaping, want: inPlace},
		"module outside, state":      {unit: escaping, copied: old, want: "move the state files"},
		"file outside":               {unit: contents{"main.tf": `a = file("${path.module}/../shared/main.tf")`}, want: inPlace},
		"file outside, 1.0 ran init": {unit: contents{"main.tf": `a = "../shared/main.tf"`}, copied: contents{".terraform/x": ""}, want: inCopy},
		"1.0 ran init, 0.67":         {copied: contents{".terraform/x": ""}, legacy: true, want: inCopy},
		"both ran init":              {unit: contents{".terraform/x": ""}, copied: contents{".terraform/x": ""}, want: inPlace},
		"1.0 chose a workspace":      {unit: contents{".terraform/x": ""}, copied: contents{".terraform/environment": "prod"}, want: inCopy},
		"module in a comment":        {unit: contents{"main.tf": `# source = "../shared"`}, want: inCopy},
		"module from the copy":       {unit: contents{"main.tf": `source = "../../../../shared"`}, want: inCopy},
		"relative backend path, 0.67": {legacy: true, want: inCopy, copied: contents{"app/state": stateText("a", 1),
			".terraform/terraform.tfstate": `{"backend": {"type": "local", "config": {"path": "app/state"}}}`}},
		"backend in the unit's folder": {unit: old, want: inCopy,
			copied: contents{".terraform/terraform.tfstate": `{"backend": {"type": "local", "config": {"path": "/unit/terraform.tfstate"}}}`}},
	} {
		s := newSite(t, "")
		fresh, err := Locate(s.spec)
		check(t, err)
		s.spec.Legacy = c.legacy
		write(t, s.dir, contents{"shared/main.tf": ""})
		write(t, s.spec.UnitDir, c.unit)
		write(t, fresh.Root, c.copied)
		layout, err := s.try()
		got := map[string]string{fresh.Root: inCopy, s.spec.UnitDir: inPlace}[layout.Root]
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnotherDataDirectory(t *testing.T) {
	const record = `{"backend": {"type": "local", "config": {"path": "kept/app.json"}}}`
	for _, inPlace := range []bool{true, false} {
		for _, data := range []string{".data", t.TempDir()} {
			s := newSite(t, "")
			s.spec.Env["TF_DATA_DIR"] = data
			home := s.sync().WorkDir
			if inPlace {
				home = s.spec.UnitDir
			}
			write(t, files.From(home, data), contents{defaultState: record})
			write(t, home, contents{"kept/app.json": stateText("a", 1)})
			s.spec.Legacy = !inPlace // which alone would choose the other place
			if got := s.sync().WorkDir; got != home {
				t.Errorf("with TF_DATA_DIR=%s the unit runs in %s, and its state is in %s", data, got, home)
			}
		}
	}
}

func TestStateFromTheUnitFolder(t *testing.T) {
	s := newSite(t, "../modules//app")
	write(t, s.dir, contents{"modules/app/main.tf": ""})
	work := s.sync().WorkDir
	step := func(unit, copied, want string) {
		t.Helper()
		write(t, s.spec.UnitDir, contents{defaultState: unit})
		if copied != "" {
			write(t, work, contents{defaultState: copied})
		}
		s.sync()
		if got := read(t, work)[defaultState]; got != want {
			t.Fatalf("the copy holds %s, want %s", got, want)
		}
	}
	step(stateText("a", 1), "", stateText("a", 1))
	step(stateText("b", 1), "", stateText("b", 1)) // the engine never wrote to the copy
	step(stateText("b", 1), stateText("b", 2), stateText("b", 2))
	if got := read(t, s.spec.UnitDir)[defaultState]; got != stateText("b", 2) {
		t.Errorf("the unit's folder still holds %s", got)
	}
	step(stateText("b", 3), "", stateText("b", 3))
	backup := defaultState + ".furrow-" + checksum([]byte(stateText("b", 2)))[:12]

	write(t, work, contents{defaultState: stateText("c", 1)})
	_, err := s.try()
	wantError(t, err, "found two states")

	check(t, os.Remove(filepath.Join(s.spec.UnitDir, defaultState)))
	s.sync()
	wantFiles(t, work, contents{"main.tf": "", defaultState: stateText("c", 1), backup: stateText("b", 2), keptName(defaultState, []byte(stateText("b", 1))): stateText("b", 1)})
}

func TestUpdateKeepsOnlyState(t *testing.T) {
	s := newSite(t, "../module")
	write(t, s.dir, contents{"module/main.tf": "module", "module/s3.tfstate.tf": ""})
	work := s.sync().WorkDir
	kept := contents{
		defaultState: "1", defaultState + ".backup": "2", devState: "3", "states/eu.tfstate": "4",
		"state.json": stateText("a", 1), ".terraform.tfstate.lock.info": "5", ".terraform/terraform.tfstate": "{}", ".terraform/environment": "dev",
	}
	write(t, work, kept)
	write(t, work, contents{"main.tf": "edited", "junk/x": "", ".terraform/modules/x": ""})
	s.spec.Update, s.spec.Hooked = true, true
	f := s.syncer()
	_, err := s.syncWith(f)
	check(t, err)
	write(t, work, contents{"generated.tf": ""})
	_, err = s.syncWith(f)
	check(t, err)
	maps.Copy(kept, contents{"main.tf": "module", "s3.tfstate.tf": "", "generated.tf": ""})
	wantFiles(t, work, kept)
}

func TestAFileThatNoLongerHoldsState(t *testing.T) {
	first := stateText("a", 1)
	for name, c := range map[string]struct {
		from    string
		copied  contents
		refused bool
	}{
		"in the unit":   {from: "unit"},
		"in the source": {from: "modules/app"},
		"written since": {from: "unit", copied: contents{"saved": stateText("a", 2)}, refused: true},
		"the backend's": {from: "unit", refused: true, copied: contents{
			".terraform/terraform.tfstate": `{"backend": {"type": "local", "config": {"path": "saved"}}}`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "../modules//app")
			write(t, s.dir, contents{"modules/app/main.tf": "", c.from + "/saved": first})
			work := s.sync().WorkDir
			write(t, work, c.copied)
			write(t, s.dir, contents{c.from + "/saved": "notes"})
			want := read(t, work)
			if _, err := s.try(); c.refused {
				wantError(t, err, "found two states")
			} else {
				check(t, err)
				want["saved"], want["saved.furrow-"+checksum([]byte(first))[:12]] = "notes", first
			}
			wantFiles(t, work, want)
		})
	}
}
