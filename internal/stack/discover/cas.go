package discover

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/source"
	"furrow/internal/sys/files"
)

// A catalog's units and stacks name each other by relative paths, which lead nowhere once a stack has copied them. Where
// a block has update_source_with_cas, the copy gets a source that still leads to the same folder.

// A sourceRewriter rewrites the sources of one entry of a stack.
type sourceRewriter struct {
	fetcher *source.Fetcher
	root    source.Snapshot // of the entry's source
	to      string          // where the entry is generated
	strict  bool            // insideControl is on
}

// insideControl refuses a source that is generated twice: by its block, and as part of the copy of its stack's folder.
const insideControl = "cas-source-inside-stack"

// rewritten returns the unit or stack file in a folder, by its name, if that has a source to rewrite. dir is
// slash-separated, from the root. above lists the folders whose sources have led here.
func (r sourceRewriter) rewritten(ctx context.Context, dir string, above []string) (map[string][]byte, error) {
	if slices.Contains(above, dir) {
		return nil, fmt.Errorf("a stack includes itself: %s", strings.Join(append(above, dir), " -> "))
	}
	for _, name := range []string{config.StackFile, config.UnitFile} {
		file := filepath.Join(r.root.Dir, dir, name)
		if !files.Exists(file) {
			continue
		}
		text, diags := syntax.Read(file)
		if diags.HasErrors() || !strings.Contains(string(text), casAttribute) {
			return nil, nil // evaluating the copy reports any mistake
		}
		parsed, diags := syntax.Parse(path.Join(dir, name), text)
		if diags.HasErrors() {
			return nil, syntax.Err(diags)
		}
		for _, s := range slices.Backward(sourcesToRewrite(parsed.Body.(*hclsyntax.Body), false)) {
			address, err := r.replacement(ctx, s, append(slices.Clip(above), dir))
			if err != nil {
				return nil, err
			}
			at := s.expr.Range()
			text = slices.Concat(text[:at.Start.Byte], []byte(value.Literal(cty.StringVal(address), value.OneLine)), text[at.End.Byte:])
		}
		return map[string][]byte{name: text}, nil
	}
	return nil, nil
}

const casAttribute = "update_source_with_cas"

// A catalogSource is the source of a block with update_source_with_cas.
type catalogSource struct {
	expr     hclsyntax.Expression
	isEntry  bool // the block is a unit or stack block
	injected bool // an autoinclude block moves the block into a nested stack
}

// sourcesToRewrite lists those of a body, in the order of its text.
func sourcesToRewrite(body *hclsyntax.Body, injected bool) []catalogSource {
	var sources []catalogSource
	for _, block := range body.Blocks {
		if attr := block.Body.Attributes["source"]; attr != nil && asksForCAS(block) {
			sources = append(sources, catalogSource{attr.Expr, block.Type != "terraform", injected})
		}
		if block.Type == "stack" || block.Type == "autoinclude" {
			sources = append(sources, sourcesToRewrite(block.Body, true)...)
		}
	}
	slices.SortFunc(sources, func(a, b catalogSource) int { return a.expr.Range().Start.Byte - b.expr.Range().Start.Byte })
	return sources
}

// asksForCAS reads the attribute as Terragrunt does: it counts only if it is a constant.
func asksForCAS(block *hclsyntax.Block) bool {
	attr := block.Body.Attributes[casAttribute]
	if attr == nil {
		return false
	}
	v, diags := attr.Expr.Value(nil)
	v, err := convert.Convert(v, cty.Bool)
	return !diags.HasErrors() && err == nil && v.RawEquals(cty.True)
}

// replacement returns the new source of a block in the last of dirs.
func (r sourceRewriter) replacement(ctx context.Context, s catalogSource, dirs []string) (string, error) {
	refuse := func(detail string) error {
		return syntax.Err(syntax.Errorf(s.expr.Range(), "Unsuitable source", "With %s it must %s.", casAttribute, detail))
	}
	v, diags := s.expr.Value(&hcl.EvalContext{})
	if diags.HasErrors() || v.Type() != cty.String || v.IsNull() {
		return "", refuse("be a literal string")
	}
	written, dir := v.AsString(), dirs[len(dirs)-1]
	from := filepath.Join(r.root.Dir, dir)
	switch local := source.LocalDir(written, from); {
	case local == "":
		return written, nil
	case r.strict && s.isEntry && files.Within(from, local):
		return "", refuse("lie outside the folder of its stack file, under the strict control " + insideControl)
	case r.root.Revision == "" && s.injected: // the nested stack's folder is not known yet
		return filepath.ToSlash(local), nil
	case r.root.Revision == "": // a local folder needs no copy, and its edits count at once
		return source.Rebase(written, from, r.to), nil
	}
	base, subdir, _ := strings.Cut(written, "//")
	target := path.Join(dir, base)
	if path.IsAbs(base) || !filepath.IsLocal(path.Join(target, subdir)) || !filepath.IsLocal(target) {
		return "", refuse("be a relative path that stays within the repository")
	}
	if !files.IsDir(filepath.Join(r.root.Dir, target, subdir)) {
		return "", refuse("name a folder of the repository, and " + path.Join(target, subdir) + " is none")
	}
	var replaced map[string][]byte
	if s.isEntry {
		var err error
		target, subdir = path.Join(target, subdir), ""
		if replaced, err = r.rewritten(ctx, target, dirs); err != nil {
			return "", err
		}
	}
	address, err := r.fetcher.Keep(ctx, r.root, target, replaced)
	if subdir != "" {
		address += "//" + subdir
	}
	return address, err
}
