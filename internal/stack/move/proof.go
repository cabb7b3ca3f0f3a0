package move

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
	"furrow/internal/unit"
	"furrow/internal/unit/preview"
)

// A proof collects what plans say against a move.
type proof struct {
	faults  []string
	updates []string // no faults, but worth knowing
}

// changesOf indexes a plan by the addresses that its objects have in the state. What was not planned is absent.
func changesOf(planned *unit.Planned) (map[string]plan.Change, error) {
	changes := map[string]plan.Change{}
	if planned.JSON == nil || planned.MockPreview {
		return changes, nil
	}
	shown, err := plan.Parse(planned.JSON, nil)
	if err != nil {
		return nil, err
	}
	for _, change := range slices.Concat(shown.Unchanged, shown.Changes) {
		if change.Deposed {
			continue
		}
		if change.MovedFrom != "" {
			changes[module.Canonical(change.MovedFrom)] = change
		} else if _, moved := changes[module.Canonical(change.Address)]; !moved {
			changes[module.Canonical(change.Address)] = change
		}
	}
	return changes, nil
}

// keeps checks that a unit's plan keeps some objects of its state.
func (p *proof) keeps(planned *unit.Planned, objects map[string]state.Object) error {
	changes, err := changesOf(planned)
	for address, object := range objects {
		if object.IsData() || object.IsDeposed() || plan.IsOwn(address) {
			continue
		}
		switch change, has := changes[address]; {
		case !has && len(planned.Deferred) > 0:
			p.fault(planned, "cannot plan "+address+" yet: "+preview.Describe(planned.Deferred[0]))
		case !has:
			p.fault(planned, "does not plan "+address+": its provider does not find the object")
		case change.Action == plan.Delete:
			p.fault(planned, "would destroy "+address+", which its code does not declare")
		case change.Action == plan.Create:
			p.fault(planned, "would create "+address+" again, since its provider does not find the object")
		case change.Action == plan.Update:
			p.updates = append(p.updates, planned.Name+" will update "+address+" in place at its next apply.")
		case change.Action != plan.NoOp && change.Action != plan.Move:
			p.fault(planned, "would "+string(change.Action)+" "+address)
		}
	}
	return err
}

// letsGo checks that a unit's plan makes nothing at the addresses that have left its state.
func (p *proof) letsGo(planned *unit.Planned, addresses []string) error {
	changes, err := changesOf(planned)
	for _, address := range addresses {
		for made, change := range changes {
			if plan.Covers(address, made) && !change.Own && (change.Action == plan.Create || !change.Importing.IsNull()) {
				p.fault(planned, "would "+string(change.Action)+" "+made+" again: remove it from that unit's code")
			}
		}
		for _, deferred := range planned.Deferred {
			if waiting, block := plan.Resource(deferred.Address), plan.Resource(address); waiting == "" || plan.Covers(waiting, block) || plan.Covers(block, waiting) {
				p.fault(planned, "cannot tell yet whether it would create "+address+": "+preview.Describe(deferred))
			}
		}
	}
	return err
}

func (p *proof) fault(planned *unit.Planned, what string) {
	p.faults = append(p.faults, planned.Name+" "+what)
}

// judge refuses the move if there is a fault.
func (r *run) judge(p proof) error {
	if len(p.faults) > 0 {
		return errors.New("nothing was moved, because after the move:\n  " + strings.Join(slices.Compact(slices.Sorted(slices.Values(p.faults))), "\n  "))
	}
	for _, line := range slices.Sorted(slices.Values(p.updates)) {
		r.say(line)
	}
	return nil
}

func errUnproven(name string, err error) error {
	return fmt.Errorf("nothing was moved, because %s cannot be planned as it would be after the move: %w", name, err)
}
