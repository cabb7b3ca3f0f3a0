package discover

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"furrow/internal/sys/files"
)

const (
	backslashEscapes = filepath.Separator != '\\'
	wildcards        = `*?[{\`
)

// A Glob is a pattern with "*", "**", "?", "[a-z]" and "{a,b}".
//
// It is translated to a regular expression because "**" must mean what it means to Terragrunt, or a filter would
// select other units. In the usual glob libraries "a**" stays in one folder and "a/**" matches "a".
type Glob struct {
	pattern  string // as it was written
	expr     *regexp.Regexp
	absolute bool
	prefix   string // the text before the first wildcard
}

// A dialect is a meaning of "**".
type dialect int

const (
	crossesFolders dialect = iota // any text, slashes included
	wholeFolders                  // Terragrunt 0.67: "**/" is any number of folders, and any other "**" is "*"
)

// Match reports whether all of text matches.
func (g Glob) Match(text string) bool { return g.expr.MatchString(text) }

// MatchPath matches an absolute path. A relative pattern starts at base.
func (g Glob) MatchPath(base, absolute string) bool {
	if g.absolute {
		return g.Match(filepath.ToSlash(absolute))
	}
	relative, err := filepath.Rel(base, absolute)
	return err == nil && g.Match(filepath.ToSlash(relative))
}

// mayMatchBelow reports whether MatchPath could be true for dir or for a path below it.
func (g Glob) mayMatchBelow(base, dir string) bool {
	if !g.absolute {
		dir = files.Relative(base, dir)
	}
	dir = filepath.ToSlash(dir) + "/"
	return strings.HasPrefix(dir, g.prefix) || strings.HasPrefix(g.prefix, dir)
}

func compilePath(pattern string, d dialect) (Glob, error) {
	if pattern == "" {
		return Glob{}, errors.New("the path is empty")
	}
	glob, err := compile(path.Clean(filepath.ToSlash(pattern)), d)
	glob.pattern, glob.absolute = pattern, filepath.IsAbs(pattern)
	return glob, err
}

func compile(pattern string, d dialect) (Glob, error) {
	if len(pattern) > maxLength || !utf8.ValidString(pattern) {
		return Glob{}, fmt.Errorf("a pattern must be UTF-8 text of at most %d bytes", maxLength)
	}
	// Terragrunt lets "a/**/b" match "a/b", but only in a pattern with no other wildcard.
	if before, after, ok := strings.Cut(pattern, "/**/"); ok && d == crossesFolders && !strings.ContainsAny(before+after, wildcards) {
		d = wholeFolders
	}
	expr, err := regexp.Compile(`(?s)^(?:` + translate(pattern, d) + `)$`)
	if err != nil {
		return Glob{}, fmt.Errorf(`the pattern %q has a faulty "[...]" or "{...}"; a backslash makes the next character literal`, pattern)
	}
	prefix := pattern
	if i := strings.IndexAny(pattern, wildcards); i >= 0 {
		prefix = pattern[:i]
	}
	return Glob{pattern: pattern, expr: expr, prefix: prefix}, nil
}

// translate returns the regular expression for a pattern. That of a faulty pattern does not compile.
func translate(pattern string, d dialect) string {
	var expr strings.Builder
	for braces, rest := 0, pattern; rest != ""; {
		_, size := utf8.DecodeRuneInString(rest)
		piece := regexp.QuoteMeta(rest[:size])
		switch c := rest[0]; {
		case d == wholeFolders && strings.HasPrefix(rest, "**/"):
			piece, size = `(?:.*/)?`, 3
		case d == crossesFolders && strings.HasPrefix(rest, "**"):
			piece, size = `.*`, 2
		case c == '*':
			piece = `[^/]*`
		case c == '?':
			piece = `[^/]`
		case c == '[':
			piece, size = translateClass(rest)
		case c == '{':
			piece, braces = `(?:`, braces+1
		case c == ',' && braces > 0:
			piece = `|`
		case c == '}' && braces > 0:
			piece, braces = `)`, braces-1
		case c == '\\' && len(rest) > 1:
			_, size = utf8.DecodeRuneInString(rest[1:])
			piece, size = regexp.QuoteMeta(rest[1:1+size]), 1+size
		}
		expr.WriteString(piece)
		rest = rest[size:]
	}
	return expr.String()
}

func translateClass(pattern string) (expr string, size int) {
	class, _, closed := strings.Cut(pattern[1:], "]")
	members, negated := strings.CutPrefix(class, "!")
	if !closed || members == "" {
		return "(", len(pattern)
	}
	if negated {
		return `[^` + regexp.QuoteMeta(members) + `]`, len(class) + 2
	}
	return `[` + regexp.QuoteMeta(members) + `]`, len(class) + 2
}
