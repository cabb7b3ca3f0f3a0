package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/syntax"
)

// An unbuilt is syntax that one of Terragrunt's experiments adds, and that furrow does not have.
type unbuilt struct{ experiment, remedy string }

func (u unbuilt) at(place hcl.Range) hcl.Diagnostics {
	return syntax.Errorf(place, "Unsupported experiment "+u.experiment,
		"This belongs to Terragrunt's experiment %s, which furrow does not have. %s", u.experiment, u.remedy)
}

// unbuiltItem finds the experiment that adds a block or attribute to the block of that name, which is "" for a file.
func unbuiltItem(within, name string) (unbuilt, bool) {
	switch within + "." + name {
	case ".variables":
		return unbuilt{"variables-block", "Use the attribute inputs, which may be of any size."}, true
	case ".outputs":
		return unbuilt{"outputs-block", "Remove the block. A plan of many units needs no mocks, and mock_outputs works for one."}, true
	case ".values":
		return unbuilt{"values-block", "Remove the block, and give defaults as in try(values.size, 1)."}, true
	case "terraform.no_dot_terragrunt_cache":
		return unbuilt{"no-dot-terragrunt-cache", "Remove the attribute."}, true
	}
	return unbuilt{}, false
}

// nameExperiments rewords those of a block's mistakes that are the syntax of an experiment.
func (f *file) nameExperiments(schema *blockSchema, mistakes hcl.Diagnostics) hcl.Diagnostics {
	for i, mistake := range mistakes {
		if mistake.Subject == nil || !mistake.Subject.CanSliceBytes(f.source) {
			continue
		}
		name := strings.Trim(string(mistake.Subject.SliceBytes(f.source)), `"`)
		if found, ok := unbuiltItem(schema.name, name); ok && (schema.name != "" || mistake.Summary != "Unsupported argument") {
			mistakes[i] = found.at(*mistake.Subject)[0]
		}
	}
	return mistakes
}

// checkVariable refuses a reference to a variable that an experiment adds. Any other unknown variable is for HCL to
// report, so that try(path.module, ".") still gives its fallback.
func checkVariable(name string, used *usage) error {
	switch {
	case name == "path" && slices.ContainsFunc([]string{"unit", "stack", "download", "include", "read"}, func(field string) bool { return used.parts[field] != nil }):
		return syntax.Err(unbuilt{"path-variable", "Use get_terragrunt_dir(), get_parent_terragrunt_dir() or get_working_dir()."}.at(used.at))
	case name == "commands" && slices.ContainsFunc(used.names, func(field string) bool { return strings.HasPrefix(field, "accept_") }):
		return syntax.Err(unbuilt{"commands-variable", "Use get_terraform_commands_that_need_vars() and its relatives."}.at(used.at))
	}
	return nil
}

// checkChoice refuses a value of an attribute that an experiment adds.
func checkChoice(chosen string, at hcl.Range) error {
	if chosen == "overwrite_terragrunt_or_skip" {
		return syntax.Err(unbuilt{"overwrite-terragrunt-or-skip", `Use "overwrite_terragrunt", and disable the block in the units that have their own file.`}.at(at))
	}
	return nil
}
