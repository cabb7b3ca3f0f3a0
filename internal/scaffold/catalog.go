package scaffold

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"furrow/internal/lang/syntax"
	"furrow/internal/source"
	"furrow/internal/sys/files"
)

// A Module is an entry of a catalog: a folder with Terraform files, a unit, a stack or a template.
type Module struct {
	Kind               Kind
	Tags               []string
	Source             string // what a unit writes to use it
	Title, Description string
	Readme             string // the whole text, or empty
}

// FindModules returns the modules in dir, the files of the repository with the given source: the root, and all below
// the usual folders, or else everywhere. A repository with an ignore file says itself what to leave out, and is searched everywhere.
// The rules of ignoreFile, if it is named, follow the repository's.
func FindModules(dir, repository, ignoreFile string, everywhere bool) ([]Module, error) {
	var ruleFiles []string
	if own := filepath.Join(dir, ignoreName); files.Exists(own) {
		everywhere, ruleFiles = true, []string{own}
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
		top, _, _ := strings.Cut(name, "/")
		inScope := everywhere || slices.Contains([]string{"modules", "units", "stacks", "templates"}, top)
		if name != "." && (!inScope || strings.HasPrefix(d.Name(), ".") || ignore.matches(name)) {
			return fs.SkipDir
		}
		kind := kindOf(filepath.Join(dir, name))
		if kind != "" {
			modules = append(modules, describe(dir, repository, name, kind))
		}
		if name != "." && kind != "" && kind != ModuleKind && !hasTerraformFiles(filepath.Join(dir, name)) {
			return fs.SkipDir // what lies below is part of it
		}
		return nil
	})
	return modules, err
}

func describe(dir, repository, name string, kind Kind) Module {
	module := Module{Kind: kind, Source: repository, Readme: readReadme(filepath.Join(dir, name))}
	if front := frontMatter.FindStringSubmatch(module.Readme); front != nil {
		var fields struct{ Tags []string }
		_ = yaml.Unmarshal([]byte(front[1]), &fields) // a README that is not well-formed has no tags
		module.Tags = fields.Tags
	}
	if name != "." {
		module.Source = source.JoinSubdir(repository, name)
	}
	if module.Title, module.Description = summarize(module.Readme); module.Title == "" {
		address, _, _ := strings.Cut(module.Source, "?")
		module.Title = strings.TrimSuffix(path.Base(address), ".git")
	}
	return module
}

const ignoreName = ".terragrunt-catalog-ignore"

// A rule is a glob over the paths of folders from the repository's root. A rule that starts with "!" includes them again.
type rule struct {
	glob   string
	ignore bool
}

type rules []rule

func readRules(files []string) (rules, error) {
	var all rules
	for _, file := range files {
		text, diags := syntax.Read(file)
		if diags.HasErrors() {
			return nil, syntax.Err(diags)
		}
		for i, line := range strings.Split(string(text), "\n") {
			if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
				continue
			}
			glob, negated := strings.CutPrefix(line, "!")
			if !doublestar.ValidatePattern(glob) {
				return nil, fmt.Errorf("%s:%d: %q is not a valid glob: check its brackets and braces", file, i+1, glob)
			}
			// "a/**" means what is in a, so that a later rule can include part of it again.
			if parent, ok := strings.CutSuffix(glob, "/**"); ok {
				glob = parent + "/*/**"
			}
			all = append(all, rule{glob: strings.Trim(glob, "/"), ignore: !negated})
		}
	}
	return all, nil
}

// matches reports whether the folder is left out. The last rule that fits decides.
func (r rules) matches(dir string) (ignored bool) {
	for _, rule := range r {
		if doublestar.MatchUnvalidated(rule.glob, dir) {
			ignored = rule.ignore
		}
	}
	return ignored
}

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
