package approval

import (
	"bytes"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/tf/module"
)

// Code has a digest of each file of a unit's modules, by the module's name and then by the file's. A module's name is
// its source, or its path from the root module or from the download that it lies in.
type Code map[string]map[string]string

// The entries of Code that are no folder, and no file.
const (
	RootModule     = "."
	generateBlocks = "generate"
	revisionEntry  = "(revision)"
)

// shortDigest keeps a record small. Its 128 bits are ample against accidents and against forgery alike.
func shortDigest(content []byte) string { return digest(content)[:32] }

// fileDigest does not tell line ends apart, since git may change them in another checkout.
func fileDigest(content []byte) string {
	return shortDigest(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))
}

// Add notes a module's files and templates, and the programs and other files that they name. dirs are the folders in
// which to look for those. The first call for a name counts.
func (c Code) Add(name string, m *module.Module, dirs ...string) {
	if c[name] != nil {
		return
	}
	c[name] = map[string]string{}
	for _, file := range slices.Concat(m.Files, m.Templates) {
		c[name][file.Name] = fileDigest(file.Source)
	}
	for _, named := range m.NamedFiles() {
		for _, dir := range dirs {
			info, err := os.Stat(filepath.Join(dir, named.Path))
			if err != nil || !info.Mode().IsRegular() || named.InCommand && !isProgram(info) {
				continue
			}
			if content, err := os.ReadFile(filepath.Join(dir, named.Path)); err == nil {
				c[name][named.Path] = fileDigest(content)
				break
			}
		}
	}
}

// isProgram tells a script from a file that a command writes.
func isProgram(info os.FileInfo) bool {
	return info.Mode()&0o111 != 0 ||
		slices.Contains([]string{".sh", ".bash", ".py", ".rb", ".pl", ".js", ".ps1", ".bat", ".cmd"}, filepath.Ext(info.Name()))
}

// SetRevision notes the commit, or the digest of the package, from which a module that has been added comes.
func (c Code) SetRevision(name, revision string) {
	if revision != "" && c[name][revisionEntry] == "" {
		c[name][revisionEntry] = revision
	}
}

// AddGenerate notes the expressions of the unit's generate blocks.
func (c Code) AddGenerate(blocks map[string]config.GenerateCode) {
	c[generateBlocks] = map[string]string{}
	for name, block := range blocks {
		c[generateBlocks][name] = shortDigest([]byte(block.Expression))
	}
}

// ModuleName is the name under which Code has a child.
func ModuleName(child *module.Child) string {
	switch {
	case child == nil:
		return RootModule
	case module.IsLocal(child.Source):
		return path.Join(ModuleName(child.Parent), filepath.ToSlash(child.Source))
	case child.Source == "":
		return module.CallAddress(child.Key)
	}
	return strings.TrimSuffix(source.Redact(child.Source)+"@"+child.Version, "@")
}

// Changes names what differs in the code as it is now. A module that only one of them has is no difference: it is
// called by deferred work, or else the file with its call differs.
func (c Code) Changes(now Code) (found []Finding) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		was, is := c[name], now[name]
		all := maps.Clone(was)
		maps.Copy(all, is)
		for _, file := range slices.Sorted(maps.Keys(all)) {
			isCode := name == generateBlocks || module.IsConfig(file, true) || module.IsTemplate(file)
			if is != nil && was[file] != is[file] && (was[file] != "" || isCode) {
				found = append(found, describeChange(name, file, was[file] == ""))
			}
		}
	}
	return found
}

func describeChange(name, file string, added bool) Finding {
	text := "has changed since the plan"
	if added {
		text = "was added after the plan"
	}
	switch {
	case name == generateBlocks:
		return Finding{`generate "` + file + `"`, text}
	case file == revisionEntry && name == RootModule:
		return Finding{"the unit's source", "is at another revision than when the plan was made"}
	case file == revisionEntry:
		return Finding{name, "is at another revision than when the plan was made"}
	case name == RootModule:
		return Finding{file, text}
	}
	return Finding{name + "/" + file, text}
}
