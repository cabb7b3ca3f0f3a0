package scaffold

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"furrow/internal/lang/syntax"
	"furrow/internal/scaffold/boilerplate"
	"furrow/internal/sys/files"
)

// output holds the files written so far, and whether each is new. A template may replace those of its dependencies.
type output map[string]bool

// finish lists the files or, after a failure, deletes the new ones.
func (o output) finish(err error) ([]string, error) {
	if err == nil {
		return slices.Sorted(maps.Keys(o)), nil
	}
	for path, isNew := range o {
		if isNew {
			err = errors.Join(err, files.Remove(path))
		}
	}
	return nil, err
}

// write formats and stores the files, or none of them if one is not valid HCL or would replace a user's file.
func (o output) write(fileSet []boilerplate.File) error {
	for i, file := range fileSet {
		if strings.HasSuffix(file.Path, ".hcl") {
			if _, diags := syntax.Parse(file.Path, file.Content); diags.HasErrors() {
				return fmt.Errorf("the template does not render to valid HCL: %w", syntax.Err(diags))
			}
			fileSet[i].Content = hclwrite.Format(file.Content)
		}
		if _, err := os.Lstat(file.Path); err != nil || o[file.Path] {
			continue
		}
		if old, _ := os.ReadFile(file.Path); !bytes.Equal(old, fileSet[i].Content) {
			return fmt.Errorf("%s exists already; move it away, or scaffold into another folder", file.Path)
		}
	}
	for _, file := range fileSet {
		if _, err := os.Lstat(file.Path); err == nil && !o[file.Path] {
			o[file.Path] = false // the user's own, with the same content
			continue
		}
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o777); err != nil {
			return err
		}
		if err := files.Write(file.Path, file.Content, file.Mode); err != nil {
			return err
		}
		o[file.Path] = true
	}
	return nil
}
