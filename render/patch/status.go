package patch

import (
	"maps"
	"slices"

	"furrow/internal/tf/module"
)

// Status is how the installed child modules compare with the patches that are wanted.
type Status int

const (
	// InEffect means that exactly those patches are made, from the modules' present files.
	InEffect Status = iota
	// Different means that other patches are made, or none.
	Different
	// Outdated means that a module has changed since it was copied, or that its copy has. Undo must precede an init, or
	// the engine would install what the old copy calls.
	Outdated
)

// Compare tells whether Install would change anything. The patches must all be of child modules.
func Compare(root module.Root, patches []Patch) Status {
	var records []module.Installed
	if manifest, err := root.Manifest(); err == nil { // otherwise init reports it
		records = slices.DeleteFunc(manifest.Modules, func(record module.Installed) bool { return !isCopy(record) })
	}
	wanted, status := ByKey(patches), InEffect
	if len(records) != len(wanted) {
		status = Different
	}
	for _, record := range records {
		from, ok := readOrigin(root, record)
		if !ok {
			return Outdated
		}
		if sources, err := ReadSources(root.Path(from.Dir), root.OpenTofu); err != nil || filesDigest(sources) != from.Files {
			return Outdated
		}
		if copied, err := ReadSources(root.Path(record.Dir), root.OpenTofu); err != nil || !maps.Equal(sums(copied), from.Sums) {
			return Outdated
		}
		if patchesDigest(wanted[record.Key]) != from.Patches {
			status = Different
		}
	}
	return status
}
