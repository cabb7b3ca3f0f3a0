package scaffold

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/scaffold/boilerplate"
)

// builtIn returns a terragrunt.hcl that sets the required inputs to placeholders and lists the others as comments.
func builtIn(module string, values boilerplate.Values, required, optional []input) ([]byte, error) {
	include, err := strconv.ParseBool(fmt.Sprint(values["EnableRootInclude"]))
	if err != nil {
		return nil, fmt.Errorf("the variable EnableRootInclude is %q; use true or false", fmt.Sprint(values["EnableRootInclude"]))
	}
	var config bytes.Buffer
	fmt.Fprintf(&config, "terraform {\nsource = %s\n}\n", literal(cty.StringVal(module)))
	if include {
		name := cty.StringVal(fmt.Sprint(values["RootFileName"]))
		fmt.Fprintf(&config, "\ninclude \"root\" {\npath = find_in_parent_folders(%s)\n}\n", literal(name))
	}
	var entries []string
	for _, in := range required {
		entries = append(entries, in.about("Required")+in.key()+" = "+in.DefaultValuePlaceholder+" # TODO: set this\n")
	}
	for _, in := range optional {
		entries = append(entries, in.about("Optional")+comment(in.key()+" = "+literal(shownDefault(in.variable))))
	}
	fmt.Fprintf(&config, "\ninputs = {\n%s}\n", strings.Join(entries, "\n"))
	return config.Bytes(), nil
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

func literal(value cty.Value) string {
	return string(hclwrite.Format(hclwrite.TokensForValue(value).Bytes()))
}
