package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// retryAttributes lists what Terragrunt 0.67 has in place of the errors block.
func retryAttributes() []string {
	return []string{"retryable_errors", "retry_max_attempts", "retry_sleep_interval_sec"}
}

// IsStrict reports whether a strict control is on.
func (l *Loader) IsStrict(control string) bool {
	return slices.Contains(l.invocation.StrictControls, control)
}

// refuseOutdated applies the strict controls to a file.
func (l *Loader) refuseOutdated(f *file) error {
	if l.IsStrict("bare-include") {
		for _, include := range f.root.all("include") {
			if include.label == "" {
				return errorAt(include.at, "Refused by the strict control bare-include", `Give this block a label, as in include "root".`)
			}
		}
	}
	if l.IsStrict("duplicate-dependency-labels") {
		blocks := f.root.all("dependency")
		for i, b := range blocks {
			if first := slices.IndexFunc(blocks, b.isNamesake); first < i {
				return errorAt(b.at, "Refused by the strict control duplicate-dependency-labels",
					"Line %d has a dependency with the same label. Rename or remove one of them.", blocks[first].at.Start.Line)
			}
		}
	}
	if l.IsStrict("exclude-dependency-outputs") {
		for _, exclude := range f.root.all("exclude") {
			for _, attr := range exclude.attrs {
				if slices.ContainsFunc(attr.syntax.Variables(), func(used hcl.Traversal) bool { return used.RootName() == "dependency" }) {
					return errorAt(attr.at(), "Refused by the strict control exclude-dependency-outputs",
						"Units are selected before outputs are read. Set %s from a feature or a local.", attr.name)
				}
			}
		}
	}
	if l.IsStrict("deprecated-configs") {
		const summary = "Refused by the strict control deprecated-configs"
		for _, attr := range f.root.attrs {
			switch {
			case attr.name == "skip":
				return errorAt(attr.at(), summary, "Replace skip by an exclude block.")
			case slices.Contains(retryAttributes(), attr.name):
				return errorAt(attr.at(), summary, "Replace %s by an errors block.", attr.name)
			}
		}
	}
	return nil
}
