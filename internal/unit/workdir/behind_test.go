package workdir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestStateInAnotherCopyIsNamed(t *testing.T) {
	s := newSite(t, "../../modules/app")
	s.spec.UnitDir = filepath.Join(s.dir, "live/unit")
	write(t, s.dir, contents{"modules/app/main.tf": "1", "live/unit/terragrunt.hcl": ""})
	first := s.sync().WorkDir
	write(t, first, contents{"terraform.tfstate": `{"version": 4, "serial": 1, "lineage": "a", "resources": [{"instances": [{}]}]}`})
	s.sync()
	if s.log.Len() > 0 {
		t.Fatalf("logged %s", &s.log)
	}

	// Through this link the source lies outside the path as it is spelled, and the copy has another name.
	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(filepath.Join(s.dir, "live"), link))
	s.spec.UnitDir = filepath.Join(link, "unit")
	s.sync()
	second := s.sync().WorkDir
	wantFiles(t, second, contents{"main.tf": "1", "terragrunt.hcl": ""})
	if want := filepath.Join(filepath.Base(filepath.Dir(first)), filepath.Base(first), "terraform.tfstate"); strings.Count(s.log.String(), want) != 2 {
		t.Fatalf("each run should name %s, but logged %s", want, &s.log)
	}

	if text := s.log.String(); strings.Contains(text, "delete") || !strings.Contains(text, "--source") {
		t.Errorf("the state may be the real one, and this run a trial with --source, but logged %s", text)
	}

	s.log.Reset()
	write(t, second, contents{"terraform.tfstate": state("b", 1)})
	if s.sync(); s.log.Len() > 0 {
		t.Fatalf("logged %s", &s.log)
	}
}

func TestStateLeftInAnotherSubfolder(t *testing.T) {
	const applied = `{"resources": [{"instances": [{}]}]}`
	s := newSite(t, "../modules//old")
	write(t, s.dir, contents{"modules/old/main.tf": "", "modules/new/main.tf": "", "modules/example/" + defaultState: applied})
	old := s.sync().WorkDir
	write(t, old, contents{defaultState: applied})
	s.spec.Source = "../modules//new"
	s.sync()
	if log := s.log.String(); strings.Count(log, "does not see the state") != 1 || !strings.Contains(log, filepath.Join(old, defaultState)) {
		t.Errorf("want one warning of the state in %s, got %q", old, log)
	}
}
