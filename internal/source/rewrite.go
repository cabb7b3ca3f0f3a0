package source

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-getter"
)

// Overrides replace the sources that units name.
type Overrides struct {
	Source string            // --source
	Map    map[string]string // --source-map: a root without its query, to its replacement
}

// Apply returns the source to use in place of a unit's own. With many (under --all, and for dependencies)
// Source replaces only the root, and a unit without a source stays without one.
func (o Overrides) Apply(source string, many bool) (string, error) {
	if o.Source != "" && !many {
		return o.Source, nil
	}
	root, subdir := getter.SourceDirSubdir(source)
	root, _, _ = strings.Cut(root, "?")
	replacement := o.Source
	if replacement == "" {
		replacement = o.Map[root]
	}
	if source == "" || replacement == "" {
		return source, nil
	}
	if subdir == "" {
		root = strings.TrimRight(root, "/")
		subdir, _, _ = strings.Cut(root[strings.LastIndexAny(root, "/:")+1:], ".")
	}
	if subdir == "" {
		return "", fmt.Errorf("cannot tell which folder of %q stands for the source %q; name the module after a // in the source",
			Redact(replacement), Redact(source))
	}
	return JoinSubdir(replacement, subdir), nil
}

// JoinSubdir appends a folder to a source string, which may already have a query and a folder.
func JoinSubdir(source, subdir string) string {
	root, outer := getter.SourceDirSubdir(source)
	root, query, hasQuery := strings.Cut(root, "?")
	joined := strings.TrimRight(root, "/") + "//" + strings.TrimLeft(strings.TrimRight(outer, "/")+"/"+subdir, "/")
	if hasQuery {
		joined += "?" + query
	}
	return joined
}

// Rebase rewrites a source that starts at the folder from, so that it starts at the folder to. A local path comes
// out relative, which keeps it true in another checkout.
func Rebase(source, from, to string) string {
	addr, err := ParseAddress(source, from)
	if err != nil {
		return source
	}
	root, local := addr.LocalRoot()
	relative, err := filepath.Rel(to, root)
	if !local || err != nil {
		return source
	}
	if relative = filepath.ToSlash(relative); !strings.HasPrefix(relative, ".") {
		relative = "./" + relative
	}
	if addr.subdir == "." {
		return relative
	}
	return JoinSubdir(relative, addr.subdir)
}
