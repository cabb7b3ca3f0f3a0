package config

import (
	"slices"
)

// retryAttributes lists what Terragrunt 0.67 has in place of the errors block.
func retryAttributes() []string {
	return []string{"retryable_errors", "retry_max_attempts", "retry_sleep_interval_sec"}
}

func (l *Loader) isStrict(control string) bool {
	return slices.Contains(l.invocation.StrictControls, control)
}

// refuseOutdated applies the strict controls to a file.
func (l *Loader) refuseOutdated(f *file) error {
	if l.isStrict("bare-include") {
		for _, include := range f.root.all("include") {
			if include.label == "" {
				return errorAt(include.at, "Refused by the strict control bare-include", `Give this block a label, as in include "root".`)
			}
		}
	}
	if l.isStrict("duplicate-dependency-labels") {
		blocks := f.root.all("dependency")
		for i, b := range blocks {
			if first := slices.IndexFunc(blocks, b.isNamesake); first < i {
				return errorAt(b.at, "Refused by the strict control duplicate-dependency-labels",
					"Line %d has a dependency with the same label. Rename or remove one of them.", blocks[first].at.Start.Line)
			}
		}
	}
	if l.isStrict("deprecated-configs") {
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
