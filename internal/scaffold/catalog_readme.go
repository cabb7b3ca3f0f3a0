package scaffold

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"furrow/internal/lang/syntax"
)

var (
	frontMatter  = regexp.MustCompile(`(?s)^(?:---|<!--\s*[Ff]rontmatter)\n(.*?)\n(?:---|-->)`)
	frontField   = regexp.MustCompile(`(?m)^(name|description):[ \t]*["']?(.*?)["']?[ \t]*$`)
	heading      = regexp.MustCompile(`(?m)^[#=]+ +(.+)$`)
	decoration   = regexp.MustCompile(`(?s)<!--.*?-->|<[^>\n]*>|!\[[^\]]*\]\([^)]*\)|[*` + "`" + `]`)
	markdownLink = regexp.MustCompile(`\[([^\]]*)\]\([^)]*\)`)
)

// readReadme returns the text without control characters, which could steer the reader's terminal.
func readReadme(dir string) string {
	files, _ := os.ReadDir(dir) // a module needs no README
	for _, file := range files {
		if name := strings.ToLower(file.Name()); file.Type().IsRegular() && (name == "readme.md" || name == "readme.adoc") {
			text, _ := syntax.Read(filepath.Join(dir, file.Name()))
			return printable(string(text))
		}
	}
	return ""
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// summarize returns a README's name and description: from its front matter, or else its first heading and paragraph.
func summarize(readme string) (title, description string) {
	fields := map[string]string{}
	if front := frontMatter.FindStringSubmatch(readme); front != nil {
		for _, field := range frontField.FindAllStringSubmatch(front[1], -1) {
			fields[field[1]] = field[2]
		}
		readme = readme[len(front[0]):]
	}
	readme = markdownLink.ReplaceAllString(decoration.ReplaceAllString(readme, ""), "$1")
	if first := heading.FindStringSubmatch(readme); first != nil {
		title = strings.TrimSpace(first[1])
	}
	for paragraph := range strings.SplitSeq(heading.ReplaceAllString(readme, ""), "\n\n") {
		if description = strings.Join(strings.Fields(paragraph), " "); description != "" {
			break
		}
	}
	return cmp.Or(fields["name"], title), cmp.Or(fields["description"], description)
}
