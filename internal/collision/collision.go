// Package collision finds local_file and local_sensitive_file instances that would write one path. The engine lets
// them race, the last one wins, and every later plan wants to write the others again.
package collision

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Collision is a path with more than one writer.
type Collision struct {
	Path      string   // as the first instance spells it; empty if that is sensitive
	Addresses []string // sorted
}

func (c Collision) String() string {
	const maxListed = 20
	listed := strings.Join(c.Addresses[:min(len(c.Addresses), maxListed)], ", ")
	if len(c.Addresses) > maxListed {
		listed += fmt.Sprintf(" and %d more", len(c.Addresses)-maxListed)
	}
	return fmt.Sprintf("%d instances would write %s, and only the last would count: %s. "+
		"Give each its own filename, or write the file once, from the outputs of all",
		len(c.Addresses), cmp.Or(c.Path, "one file, whose name is sensitive"), listed)
}

// involves reports whether one of the instances lies in one of these blocks of the root module.
func (c Collision) involves(blocks []string) bool {
	return slices.ContainsFunc(c.Addresses, func(address string) bool {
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

// Find reads a plan's JSON. Relative paths start at dir. A path that is not known yet collides with none.
func Find(planJSON []byte, dir string) ([]Collision, error) {
	var plan struct {
		Changes []resourceChange `json:"resource_changes"`
	}
	if err := json.NewDecoder(bytes.NewReader(planJSON)).Decode(&plan); err != nil {
		return nil, fmt.Errorf("reading the plan's JSON: %w", err)
	}
	byPath := map[string]Collision{}
	for _, change := range plan.Changes {
		path, sensitive := change.filename()
		if path == "" {
			continue
		}
		key := absolute(dir, path)
		found, seen := byPath[key]
		if !seen {
			found.Path = path
		}
		if sensitive {
			found.Path = ""
		}
		found.Addresses = append(found.Addresses, change.Address)
		byPath[key] = found
	}
	var collisions []Collision
	for _, key := range slices.Sorted(maps.Keys(byPath)) {
		if found := byPath[key]; len(found.Addresses) > 1 {
			slices.Sort(found.Addresses)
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

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
