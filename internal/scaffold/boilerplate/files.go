package boilerplate

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"furrow/internal/sys/files"
)

func (r *run) renderFiles(rules []skipRule) ([]File, error) {
	skipped, err := r.skipper(rules)
	if err != nil {
		return nil, err
	}
	// A link in somebody's template must not lead to a file of the user's.
	root, err := os.OpenRoot(r.from)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	var files []File
	err = fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && name == ".git" && d.IsDir() {
			return fs.SkipDir
		}
		if err != nil || d.IsDir() || name == configName || skipped(name) {
			return err
		}
		file, err := r.renderFile(root, name)
		files = append(files, file)
		return err
	})
	return files, err
}

// renderFile renders a file's name and, unless it is binary, its content.
func (r *run) renderFile(root *os.Root, name string) (File, error) {
	info, err := root.Stat(name)
	if err != nil {
		return File{}, err
	}
	content, err := root.ReadFile(name)
	if err != nil {
		return File{}, err
	}
	// Some systems allow no "|" in a name, so it may be written as %7C.
	decoded, _ := url.PathUnescape(name)
	target, err := r.expand("the name of "+name, cmp.Or(decoded, name))
	if err != nil {
		return File{}, err
	}
	target = filepath.Join(r.to, target)
	if !files.Within(r.top, target) {
		return File{}, fmt.Errorf("the template's file %s would be written to %s, outside the output folder", name, target)
	}
	if utf8.Valid(content) && bytes.IndexByte(content, 0) < 0 {
		text, err := r.expand(name, string(files.Decode(content)))
		if err != nil {
			return File{}, err
		}
		content = []byte(text)
	}
	return File{Path: target, Content: content, Mode: info.Mode().Perm() | 0o200}, nil
}

// skipper returns a test for the files that skip_files leaves out. A glob that matches a folder matches its files.
func (r *run) skipper(rules []skipRule) (func(name string) bool, error) {
	var skip, keep []string
	for _, rule := range rules {
		applies, ifErr := r.holds("skip_files", cmp.Or(rule.If, "true"))
		glob, globErr := r.expand("skip_files", cmp.Or(rule.Path, rule.NotPath))
		switch err := cmp.Or(ifErr, globErr); {
		case err != nil:
			return nil, err
		case !doublestar.ValidatePattern(glob):
			return nil, fmt.Errorf("skip_files holds %q, which is not a valid glob", glob)
		case applies && rule.Path != "":
			skip = append(skip, path.Clean(glob))
		case applies:
			keep = append(keep, path.Clean(glob))
		}
	}
	return func(name string) bool {
		matches := func(glob string) bool {
			return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name)
		}
		return slices.ContainsFunc(skip, matches) || len(keep) > 0 && !slices.ContainsFunc(keep, matches)
	}, nil
}
