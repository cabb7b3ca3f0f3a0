package unit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/tf/plan"
)

// This file finds local_file and local_sensitive_file instances that would write one path. The engine lets
// them race, the last one wins, and every later plan wants to write the others again.

// collision is a path with more than one writer.
type collision struct {
	path      string   // as the first instance spells it; empty if that is sensitive
	addresses []string // sorted
}

func (c collision) String() string {
	const maxListed = 20
	listed := strings.Join(c.addresses[:min(len(c.addresses), maxListed)], ", ")
	if len(c.addresses) > maxListed {
		listed += fmt.Sprintf(" and %d more", len(c.addresses)-maxListed)
	}
	return fmt.Sprintf("%d instances would write %s, and only the last would count: %s. "+
		"Give each its own filename, or write the file once, from the outputs of all",
		len(c.addresses), cmp.Or(c.path, "one file, whose name is sensitive"), listed)
}

// involves reports whether one of the instances lies in one of these blocks of the root module.
func (c collision) involves(blocks []string) bool {
	return slices.ContainsFunc(c.addresses, func(address string) bool {
		steps := strings.FieldsFunc(address, func(r rune) bool { return r == '.' || r == '[' })
		return len(steps) > 1 && slices.Contains(blocks, steps[0]+"."+steps[1])
	})
}

func writesFile(resourceType string) bool {
	return resourceType == "local_file" || resourceType == "local_sensitive_file"
}

type resourceChange struct {
	Address, Mode, Type, Deposed string

	Change struct {
		After          json.RawMessage `json:"after"`
		AfterSensitive json.RawMessage `json:"after_sensitive"`
	}
}

// findCollisions reads what "show -json" printed for a plan. Relative paths start at dir. A path that is not known yet collides with none.
func findCollisions(shown []byte, dir string) ([]collision, error) {
	document, err := plan.Document(shown)
	if err != nil {
		return nil, err
	}
	var plan struct {
		Changes []resourceChange `json:"resource_changes"`
	}
	if err := json.Unmarshal(document, &plan); err != nil {
		return nil, fmt.Errorf("reading the plan's JSON: %w", err)
	}
	byPath := map[string]collision{}
	for _, change := range plan.Changes {
		path, sensitive := change.filename()
		if path == "" {
			continue
		}
		key := files.From(dir, path)
		found, seen := byPath[key]
		if sensitive {
			found.path = ""
		} else if !seen {
			found.path = path
		}
		found.addresses = append(found.addresses, change.Address)
		byPath[key] = found
	}
	var collisions []collision
	for _, key := range slices.Sorted(maps.Keys(byPath)) {
		if found := byPath[key]; len(found.addresses) > 1 {
			slices.Sort(found.addresses)
			collisions = append(collisions, found)
		}
	}
	return collisions, nil
}

// filename is the path that an instance will have written after the apply, or "".
func (c resourceChange) filename() (path string, sensitive bool) {
	var after struct{ Filename string }
	if c.Mode != "managed" || c.Deposed != "" || !writesFile(c.Type) || json.Unmarshal(c.Change.After, &after) != nil {
		return "", false
	}
	var secret struct{ Filename bool }
	_ = json.Unmarshal(c.Change.AfterSensitive, &secret) // it is false where nothing is sensitive
	return after.Filename, secret.Filename
}
