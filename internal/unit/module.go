package unit

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"furrow/internal/tf/module"
)

// checkModule refuses a working directory in which the engine would not use the unit's state, or has nothing to read.
func (s *Prepared) checkModule() error {
	if !s.hasCode() {
		return fmt.Errorf("%s: the unit has no Terraform files: set terraform.source, or add a .tf file", s.Config.Path)
	}
	state := s.Config.RemoteState
	if state == nil || state.Generate != nil || s.loadModule() == nil {
		return nil
	}
	if s.awaitsRender() {
		return nil // a template may hold the block
	}
	if declared := s.module.Backend(); declared != nil && declared.Type == state.Backend {
		return nil
	}
	err := fmt.Errorf("%s: remote_state has no effect, because the module has no `backend %q {}` block: "+
		"add one to its terraform block, or set remote_state.generate", s.Config.Path, state.Backend)
	// Terragrunt is content with the words, even in a comment or a subfolder, so such a unit has been running.
	words := regexp.MustCompile(`backend(\s+|":\s*\{\s*)"` + regexp.QuoteMeta(state.Backend) + `"`)
	if anyCode(s.Dir, func(path string) bool { code, _ := os.ReadFile(path); return words.Match(code) }) {
		s.Out.Log.Warn(err.Error())
		return nil
	}
	return err
}

func (s *Prepared) hasCode() bool { return anyCode(s.Dir, func(string) bool { return true }) }

// anyCode reports whether a Terraform file or template at any depth below dir passes the test.
func anyCode(dir string, test func(path string) bool) bool {
	found := false
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil
		case entry.IsDir() && strings.HasPrefix(entry.Name(), ".terra") && entry.Name() != filepath.Base(dir):
			return filepath.SkipDir
		case !entry.IsDir() && (module.IsConfig(entry.Name(), true) || module.IsTemplate(entry.Name())) && test(path):
			found = true
			return filepath.SkipAll
		}
		return nil
	})
	return found
}
