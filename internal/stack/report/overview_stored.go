package report

import (
	"encoding/json"

	"furrow/internal/unit/rules"
)

// storedUnit is a unit's line as it is kept beside its saved plan.
type storedUnit struct {
	Version  int             `json:"version"`
	Unit     Unit            `json:"unit"`
	Findings []rules.Finding `json:"findings,omitempty"`
}

// Encode returns the line for DecodeUnit. It leaves out the addresses of a preview with mocks, as the saved plans do.
func (u Unit) Encode() []byte {
	if u.MockPreview {
		u.Resources = nil
	}
	text, _ := json.MarshalIndent(storedUnit{formatVersion, u, u.Findings}, "", "  ") // it has nothing that JSON lacks
	return append(text, '\n')
}

// DecodeUnit reads the line of a unit that an earlier run planned. If the text is missing or cannot be read, the line says
// that there is a plan which could not be summed up.
func DecodeUnit(name string, text []byte) Unit {
	var stored storedUnit
	if err := json.Unmarshal(text, &stored); err != nil || stored.Version != formatVersion || stored.Unit.Status == "" {
		return Unit{Name: name, Status: StatusUnread}
	}
	stored.Unit.Name, stored.Unit.Findings = name, stored.Findings
	return stored.Unit
}

// With adds the lines of other units, and keeps each unit after its dependencies.
func (o Overview) With(others Overview) (merged Overview) {
	waiting := map[string]Unit{}
	all := append(append(Overview{}, others...), o...)
	for _, u := range all {
		waiting[u.Name] = u
	}
	var add func(name string)
	add = func(name string) {
		u, found := waiting[name]
		if !found {
			return
		}
		delete(waiting, name)
		for _, dependency := range u.Dependencies {
			add(dependency)
		}
		merged = append(merged, u)
	}
	for _, u := range all {
		add(u.Name)
	}
	return merged
}
