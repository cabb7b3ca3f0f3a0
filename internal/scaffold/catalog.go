package scaffold

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// A Module is a folder with Terraform files.
type Module struct {
	Source             string // what a unit writes to use it
	Title, Description string
	Readme             string // the whole text, or empty
}

// FindModules returns the modules in dir, the files of the repository with the given source: the root, and all below
// "modules". A repository with an ignore file says itself what to leave out, and is searched everywhere.
// The rules of ignoreFile, if it is named, follow the repository's.
func FindModules(dir, repository, ignoreFile string) ([]Module, error) {
	var ruleFiles []string
	everywhere := files.Exists(filepath.Join(dir, ignoreName))
	if everywhere {
		ruleFiles = append(ruleFiles, filepath.Join(dir, ignoreName))
	}
	if ignoreFile != "" {
		ruleFiles = append(ruleFiles, ignoreFile)
	}
	ignore, err := readRules(ruleFiles)
	if err != nil {
		return nil, err
	}
	var modules []Module
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() {
			return err
		}
		inScope := everywhere || strings.HasPrefix(name+"/", "modules/")
		if name != "." && (!inScope || strings.HasPrefix(d.Name(), ".") || ignore.matches(name)) {
			return fs.SkipDir
		}
		files, err := module.ConfigNames(filepath.Join(dir, name), true)
		if len(files) > 0 {
			modules = append(modules, describe(dir, repository, name))
		}
		return err
	})
	return modules, err
}

func describe(dir, repository, name string) Module {
	module := Module{Source: repository, Readme: readReadme(filepath.Join(dir, name))}
	if name != "." {
		module.Source = source.JoinSubdir(repository, name)
	}
	if module.Title, module.Description = summarize(module.Readme); module.Title == "" {
		address, _, _ := strings.Cut(module.Source, "?")
		module.Title = strings.TrimSuffix(path.Base(address), ".git")
	}
	return module
}
