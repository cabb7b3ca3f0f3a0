package scaffold

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/scaffold/boilerplate"
)

// writeBuiltIn writes the unit for which there is no template.
func (r Request) writeBuiltIn(out output, m fetchedModule, values boilerplate.Values) error {
	include, err := strconv.ParseBool(fmt.Sprint(values["EnableRootInclude"]))
	if err != nil {
		return fmt.Errorf("the variable EnableRootInclude is %q; use true or false", fmt.Sprint(values["EnableRootInclude"]))
	}
	rootFile := ""
	if include {
		if rootFile = fmt.Sprint(values["RootFileName"]); !existsAbove(r.OutputDir, rootFile) {
			r.Log.Warn(fmt.Sprintf("The unit includes %s, which no folder above it has. Create that file, or scaffold with --root-file-name or --no-include-root.", rootFile))
		}
	}
	return out.write([]boilerplate.File{{Path: filepath.Join(r.OutputDir, "terragrunt.hcl"), Content: builtIn(m, rootFile), Mode: 0o644}})
}

// builtIn returns a terragrunt.hcl that sets the required inputs to placeholders and lists the others as comments.
// It includes rootFile, unless that is empty.
func builtIn(m fetchedModule, rootFile string) []byte {
	var config bytes.Buffer
	fmt.Fprintf(&config, "terraform {\nsource = %s\n}\n", literal(cty.StringVal(m.source)))
	if rootFile != "" {
		fmt.Fprintf(&config, "\ninclude \"root\" {\npath = find_in_parent_folders(%s)\n}\n", literal(cty.StringVal(rootFile)))
	}
	var entries []string
	for _, in := range m.required {
		entries = append(entries, in.about("Required")+in.key()+" = "+in.DefaultValuePlaceholder+" # TODO: set this\n")
	}
	for _, in := range m.optional {
		entries = append(entries, in.about("Optional")+comment(in.key()+" = "+literal(shownDefault(in.variable))))
	}
	fmt.Fprintf(&config, "\ninputs = {\n%s}\n", strings.Join(entries, "\n"))
	return config.Bytes()
}

func (in input) about(need string) string {
	return comment(strings.TrimSpace(in.Description + "\n" + need + ": " + typeexpr.TypeString(in.variable.Type)))
}

// key quotes the names that would not stand for themselves in an object.
func (in input) key() string {
	if in.Name == "for" || in.Name == "null" {
		return strconv.Quote(in.Name)
	}
	return in.Name
}

func comment(text string) string {
	var lines strings.Builder
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\r", ""), "\n") {
		lines.WriteString(strings.TrimSpace("# "+line) + "\n")
	}
	return lines.String()
}

func literal(val cty.Value) string {
	text, _ := value.Source(val) // It is text, or a default that was read from text.
	return string(hclwrite.Format(text))
}
