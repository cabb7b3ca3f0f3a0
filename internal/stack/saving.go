package stack

import (
	"log/slog"

	"furrow/internal/tf/engine"
	"furrow/internal/unit"
	"furrow/internal/unit/approval"
)

// Saving says what becomes of plans.
type Saving struct {
	Plans string `json:"plans,omitempty"` // the folder to which plan saves, and from which apply, destroy and show read
	JSON  string `json:"json,omitempty"`  // a folder for the JSON of plans
	// AsTerragrunt saves the engine's plans alone, even those made with mocks, and nothing to check them against.
	AsTerragrunt bool `json:"as_terragrunt,omitempty"`
	// Resources has each plan list the instances that it changes.
	Resources bool `json:"resources,omitempty"`
	// Destroys has at least those plans do so that destroy or replace something, or may undo drift.
	Destroys bool `json:"destroys,omitempty"`
	// Temporary says that furrow chose Plans for a review, so no copy of the plans may outlive the run.
	Temporary bool `json:"temporary,omitempty"`
}

// Clear removes what earlier plans of some units saved.
func (s Saving) Clear(units []string) error {
	for _, name := range units {
		if s.Plans != "" {
			if err := (approval.Set{Dir: s.Plans}).Clear(name); err != nil {
				return err
			}
		}
		if s.JSON != "" {
			if err := (approval.Set{Dir: s.JSON}).ClearJSON(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// AppliesSet reports whether a command applies the plans that are saved in dir.
func AppliesSet(args engine.Args, dir string) bool {
	return dir != "" && (args.Command() == "apply" || args.Command() == "destroy") && args.SavedPlan() == ""
}

// save writes a unit's plan to the folders that are set.
func (s Saving) save(planned *unit.Planned, log *slog.Logger) (err error) {
	switch set := (approval.Set{Dir: s.Plans}); {
	case s.Plans == "":
	case s.AsTerragrunt && planned.Saved.Plan != nil:
		if len(planned.Mocked) > 0 {
			log.Warn("The saved plan holds mock_outputs. furrow applies it only if they are allowed for apply, but the engine alone would.")
		}
		err = set.SavePlan(planned.Name, planned.Saved)
	default:
		err = set.Save(planned.Name, planned.Saved)
	}
	// In one folder for both, the JSON of a preview is part of the set already.
	inSet := s.JSON == s.Plans && planned.Saved.Preview != nil
	if err != nil || s.JSON == "" || planned.JSON == nil || inSet {
		return err
	}
	return approval.Set{Dir: s.JSON}.SaveJSON(planned.Name, planned.JSON)
}
