package workdir

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/sys/proc"
)

// terragrunt lets a real Terragrunt prepare the unit's working directory, for an engine that does nothing.
func (s *site) terragrunt(program string) {
	s.Helper()
	engine := filepath.Join(s.dir, "engine")
	check(s, os.WriteFile(engine, []byte("#!/bin/sh\necho OpenTofu v1.11.5\n"), 0o755))
	env := s.spec.Env.With(proc.Env{"TERRAGRUNT_TFPATH": engine})
	check(s, proc.Run(s.Context(), proc.Command{Path: program, Args: []string{"validate"}, Dir: s.spec.UnitDir, Env: env}))
}

// The two tools take turns. Each removes the files that the other copied, and state outlives them all.
func TestTakingTurnsWithTerragrunt(t *testing.T) {
	for _, program := range []string{"terragrunt", "terragrunt-0.67"} {
		t.Run(program, func(t *testing.T) {
			s := newSite(t, "../modules//app")
			s.spec.Hooked = true
			layout, err := Locate(s.spec)
			check(t, err)
			config := fmt.Sprintf("terraform { source = %q }", s.spec.Source)
			write(t, s.spec.UnitDir, contents{"terragrunt.hcl": config})
			write(t, layout.WorkDir, contents{defaultState: stateText("a", 1)})
			for turn, edition := range []int{0, 1, 2, 1, 2} {
				module := contents{"main.tf": fmt.Sprint(edition), fmt.Sprintf("deep/er/m%d.tf", edition): ""}
				unit := contents{fmt.Sprintf("own/u%d.tf", edition): ""}
				check(t, os.RemoveAll(filepath.Join(s.dir, "modules")))
				check(t, os.RemoveAll(filepath.Join(s.dir, "unit/own")))
				write(t, filepath.Join(s.dir, "modules/app"), module)
				write(t, s.spec.UnitDir, unit)
				if turn%2 == 0 {
					s.terragrunt(program)
				} else {
					s.sync()
				}
				want := contents{"terragrunt.hcl": config, defaultState: stateText("a", 1)}
				maps.Copy(want, module)
				maps.Copy(want, unit)
				wantFiles(t, layout.WorkDir, want)
			}
		})
	}
}

func TestTakingTurnsWithTerragruntOnGit(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"app/main.tf": "1", "app/old.tf": ""})
	repo.git("tag", "v1")
	repo.commit(contents{"app/main.tf": "2"})
	repo.git("tag", "v2")
	for _, program := range []string{"terragrunt", "terragrunt-0.67"} {
		s := newSite(t, "")
		use := func(ref string) contents {
			s.spec.Source = repo.source() + "//app?ref=" + ref
			config := contents{"terragrunt.hcl": fmt.Sprintf("terraform { source = %q }", s.spec.Source)}
			write(t, s.spec.UnitDir, config)
			return config
		}
		use("v1")
		s.terragrunt(program)
		want := use("v2")
		work := s.sync().WorkDir
		want["main.tf"] = "2"
		wantFiles(t, work, want)
		s.terragrunt(program)
		wantFiles(t, work, want)

		want = use("v1")
		s.terragrunt(program)
		maps.Copy(want, contents{"main.tf": "1", "old.tf": ""})
		wantFiles(t, work, want)
	}
}

func TestACloneThatCannotBeListedIsNotReused(t *testing.T) {
	repo := newRepository(t)
	repo.commit(contents{"main.tf": ""})
	s := newSite(t, "")
	s.spec.Source = repo.source() + "?ref=main"
	layout, err := Locate(s.spec)
	check(t, err)
	write(t, layout.Root, contents{".git/HEAD": "damaged", "old.tf": ""})
	if _, err := s.try(); err == nil || !strings.Contains(err.Error(), "--source-update") {
		t.Fatalf("got %v, want the remedy", err)
	}
	s.spec.Update = true
	if _, err := os.Stat(filepath.Join(s.sync().WorkDir, "old.tf")); err == nil {
		t.Error("a file that left the source has stayed")
	}
}

func TestStateThatTerragruntCopiedStays(t *testing.T) {
	s := newSite(t, "")
	layout, err := Locate(s.spec)
	check(t, err)
	write(t, s.spec.UnitDir, contents{"terragrunt.hcl": "", "main.tf": "", defaultState: stateText("a", 1)})
	s.terragrunt("terragrunt")
	write(t, layout.WorkDir, contents{defaultState: stateText("a", 2)})
	want := contents{"terragrunt.hcl": "", "main.tf": "", defaultState: stateText("a", 2)}
	want[keptName(defaultState, []byte(stateText("a", 1)))] = stateText("a", 1)
	wantFiles(t, s.sync().WorkDir, want)
	s.terragrunt("terragrunt")
	wantFiles(t, layout.WorkDir, want)

	s.sync() // Terragrunt deletes what its manifests list, so furrow takes the state off them.
	check(t, os.Remove(filepath.Join(s.spec.UnitDir, defaultState)))
	s.terragrunt("terragrunt")
	wantFiles(t, layout.WorkDir, want)
}
