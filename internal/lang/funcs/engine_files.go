package funcs

import (
	"os"
	"path/filepath"
	"regexp"

	doublestar1 "github.com/bmatcuk/doublestar"
	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/sys/files"
)

var globSyntax = regexp.MustCompile(`[][{}*?\\]`)

// fileSet matches with the same major version of the glob library as the engine. In OpenTofu's, [!_] is any character
// but an underscore. In Terraform's it is an exclamation mark or an underscore.
func fileSet(dir string, openTofu bool) function.Function {
	glob := doublestar1.Glob
	if openTofu {
		glob = func(pattern string) ([]string, error) { return doublestar.FilepathGlob(pattern) }
	}
	quoted := dir // the engine runs in dir, so that is no part of its pattern
	if filepath.Separator == '/' {
		quoted = globSyntax.ReplaceAllString(dir, `\$0`)
	}
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "path", Type: cty.String}, {Name: "pattern", Type: cty.String}},
		Type:   function.StaticReturnType(cty.Set(cty.String)),
		Impl: func(args []cty.Value, ty cty.Type) (cty.Value, error) {
			path, pattern := args[0].AsString(), args[1].AsString()
			matches, err := glob(filepath.Join(files.From(quoted, path), pattern))
			if err != nil {
				return cty.NilVal, function.NewArgError(1, err)
			}
			var names []string
			for _, match := range matches {
				info, err := os.Stat(match)
				if err != nil {
					return cty.NilVal, err
				}
				if name, err := filepath.Rel(files.From(dir, path), match); err == nil && info.Mode().IsRegular() {
					names = append(names, filepath.ToSlash(name))
				}
			}
			return convert.Convert(Strings(names), ty)
		},
	})
}
