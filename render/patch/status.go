package patch

import (
	"maps"
	"slices"

	"furrow/internal/tf/module"
)

// Status is how the installed child modules compare with the renders and patches that are wanted.
type Status int

const (
	// InEffect means that exactly those are made, from the modules' present files.
	InEffect Status = iota
	// Different means that others are made, or none.
	Different
	// Outdated means that a module has changed since it was copied, or that its copy has. Install must precede an init, or
	// the engine would install what the old copy calls.
	Outdated
)

// Compare tells whether Install would change anything. The patches must all be of child modules.
func Compare(root module.Root, renders []Render, patches []Patch) Status {
	var records, bare []module.Installed
	if manifest, err := root.Manifest(); err == nil { // otherwise init reports it
		bare = unrendered(root, manifest.Modules)
		records = slices.DeleteFunc(manifest.Modules, func(record module.Installed) bool { return !record.IsCopy() })
	}
	wanted, rendered, status := ByKey(patches), map[string]string{}, InEffect
	for _, render := range renders {
		rendered[render.Key] = render.digest()
		if _, patched := wanted[render.Key]; !patched {
			wanted[render.Key] = nil // a render alone needs a copy too
		}
	}
	if len(records) != len(wanted) || len(bare) > 0 {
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
		if patchesDigest(wanted[record.Key]) != from.Patches || rendered[record.Key] != from.Render {
			status = Different
		}
	}
	return status
}
