package scaffold

import (
	"path/filepath"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// A Kind says what a folder of a catalog holds.
type Kind string

// The kinds. A folder that fits several has the first.
const (
	TemplateKind Kind = "template"
	StackKind    Kind = "stack"
	UnitKind     Kind = "unit"
	ModuleKind   Kind = "module"
)

const (
	templateFolder = ".boilerplate"
	templateFile   = "boilerplate.yml"
)

// kindOf returns "" for a folder that holds nothing to scaffold.
func kindOf(dir string) Kind {
	has := func(name string) bool { return files.Exists(filepath.Join(dir, name)) }
	switch {
	case has(templateFolder) || has(templateFile):
		return TemplateKind
	case has(config.StackFile):
		return StackKind
	case has(config.UnitFile):
		return UnitKind
	case hasTerraformFiles(dir):
		return ModuleKind
	}
	return ""
}

func hasTerraformFiles(dir string) bool {
	names, _ := module.ConfigNames(dir, true) // a folder that cannot be read has none
	return len(names) > 0
}
