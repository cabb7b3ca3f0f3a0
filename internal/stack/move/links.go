package move

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// A relocation is a folder's move.
type relocation struct{ from, to string }

// of returns where a path is after the move.
func (m relocation) of(path string) string {
	if rest, moves := files.Below(m.from, path); moves {
		return filepath.Join(m.to, rest)
	}
	return path
}

// A replacement puts other text at the start of a literal.
type replacement struct {
	at       hcl.Pos
	old, new string
}

// links has what each unit needs of each literal, by file and position. The units that share a file may disagree.
type links map[string]map[hcl.Pos][]replacement

// findLinks finds the paths that lead into the unit's folder, and those that lead out of it. pending says that the unit
// is still to move, and otherwise the user has moved it.
func (r *run) findLinks(ctx context.Context, repository *stack.Repository, all []*discover.Component, pending bool) map[string][]replacement {
	found, m, own := links{}, relocation{r.From, r.To}, r.To
	if pending {
		own = r.From
	}
	for _, c := range all {
		if pending && c.Dir == r.To || isGenerated(c.Dir) {
			continue
		}
		found.addUnit(ctx, c.Unit, m, !pending && c.Dir == own)
		if edges, _, _ := c.Unit.Edges(ctx); c.Dir != own && !slices.Contains(edges, r.From) { // a broken unit elsewhere blocks nothing
			continue
		}
		read, _ := c.Unit.Reads(ctx) // likewise
		for _, path := range slices.DeleteFunc(read, func(path string) bool { return filepath.Ext(path) != ".hcl" }) {
			if u, err := repository.Loader.Unit(path); err == nil {
				found.addUnit(ctx, u, m, !pending && files.Within(own, path))
			}
		}
	}
	if !isGenerated(own) {
		found.addCode(own, m, !pending)
	}
	moved := map[string][]replacement{}
	for path, replacements := range found.agreed() {
		moved[m.of(path)] = replacements
	}
	return moved
}

// addUnit adds the literals of a unit's configuration. arrived says that the unit has moved, and its text may not have.
func (l links) addUnit(ctx context.Context, u *config.Unit, m relocation, arrived bool) {
	literals, _ := u.Literals(ctx) // the plan, or checkLinks, reports a file that matters
	for _, literal := range literals {
		l.add(literal, u.Dir, m, arrived)
	}
}

// addCode adds the literals of the Terraform files in a folder, as far as they begin with ".." or path.module.
func (l links) addCode(dir string, m relocation, arrived bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && path != dir && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if entry.IsDir() || !module.IsConfig(entry.Name(), true) && !module.IsTemplate(entry.Name()) || module.IsRenderedFile(path) {
			return nil
		}
		if file, diags := syntax.ParseFile(path); !diags.HasErrors() {
			if body, native := file.Body.(*hclsyntax.Body); native {
				_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
					if literal, ok := codeLiteral(node, filepath.Dir(path)); ok {
						l.add(literal, filepath.Dir(path), m, arrived)
					}
					return nil
				})
			}
		}
		return nil
	})
}

func codeLiteral(node hclsyntax.Node, dir string) (found config.Literal, ok bool) {
	template, ok := node.(*hclsyntax.TemplateExpr)
	if !ok || len(template.Parts) == 0 {
		return found, false
	}
	parts := template.Parts
	if name, diags := hcl.AbsTraversalForExpr(parts[0]); !diags.HasErrors() && module.FormatAddress(name) == "path.module" && len(parts) > 1 {
		found.Prefix, parts = dir, parts[1:]
	}
	literal, ok := parts[0].(*hclsyntax.LiteralValueExpr)
	if !ok || literal.Val.Type() != cty.String {
		return found, false
	}
	found.Range, found.Text, found.Open = literal.SrcRange, literal.Val.AsString(), len(parts) > 1
	return found, true
}

// add notes what a literal has to become for a unit in dir, which may be what it is.
func (l links) add(literal config.Literal, dir string, m relocation, arrived bool) {
	file, head := literal.Range.Filename, pathIn(literal)
	if l[file] == nil {
		l[file] = map[hcl.Pos][]replacement{}
	}
	at := literal.Range.Start
	l[file][at] = append(l[file][at], replacement{at, head, m.rewrite(literal, head, dir, arrived)})
}

// pathIn cuts a literal before what is no part of a path to a folder or a file: a source's "//", or half a name.
func pathIn(literal config.Literal) string {
	head, _, cut := strings.Cut(literal.Text, "//")
	if !cut && literal.Open {
		head = head[:max(0, strings.LastIndex(head, "/"))]
	}
	return strings.TrimSuffix(head, "/")
}

// rewrite returns the text that, after the move, leads where head does now.
func (m relocation) rewrite(literal config.Literal, head, dir string, arrived bool) string {
	prefix := literal.Prefix
	whole := filepath.ToSlash(prefix) + head
	isPath := literal.IsEdge || filepath.IsAbs(whole) || whole == ".." || strings.HasPrefix(whole, "../") || strings.HasPrefix(whole, "./")
	switch {
	case head == "" || !isPath || prefix != "" && !strings.HasSuffix(prefix, "/") && head[0] != '/':
		return head
	case prefix == "" && filepath.IsAbs(head) && files.Within(m.from, head):
		return filepath.ToSlash(m.of(head))
	case prefix == "" && filepath.IsAbs(head):
		return head
	}
	base := files.From(dir, prefix)
	target := filepath.Join(base, head)
	if arrived && !files.Within(m.from, target) {
		if files.Exists(target) { // the user has seen to it
			return head
		}
		base = relocation{m.to, m.from}.of(base)
		target = filepath.Join(base, head)
	}
	// Text that leads nowhere may be meant for another directory, unless a function has said where it starts.
	if !files.Within(m.from, target) && !files.Exists(target) && (prefix == "" || arrived) || filepath.Join(m.of(base), head) == m.of(target) {
		return head
	}
	way := files.Relative(m.of(base), m.of(target))
	switch {
	case head[0] == '/':
		return "/" + way
	case head[0] == '.' && way != "." && way != ".." && !strings.HasPrefix(way, "../"):
		return "./" + way
	}
	return way
}

// agreed returns, by file, the replacements that every unit which uses the literal needs.
func (l links) agreed() map[string][]replacement {
	byFile := map[string][]replacement{}
	for file, literals := range l {
		for _, wanted := range literals {
			if wanted = slices.Compact(wanted); len(wanted) == 1 && wanted[0].old != wanted[0].new {
				byFile[file] = append(byFile[file], wanted[0])
			}
		}
	}
	return byFile
}

// checkLinks refuses the move if a unit still needs the old folder.
func (r *run) checkLinks(ctx context.Context, others []*discover.Component) error {
	errs := make([]error, len(others))
	discover.Each(ctx, others, func(i int, c *discover.Component) {
		if files.Within(r.From, c.Dir) {
			return
		}
		edges, _, _ := c.Unit.Edges(ctx) // a broken unit elsewhere blocks nothing
		includes, _ := c.Unit.Includes(ctx)
		if slices.Contains(edges, r.From) || r.isUnit(r.From) &&
			slices.ContainsFunc(slices.Collect(maps.Values(includes)), func(path string) bool { return files.Within(r.From, path) }) {
			errs[i] = fmt.Errorf("nothing was moved, because %s names %s by a path that is computed, generated, in JSON, or shared with other units. "+
				"Make that lead to %s, and run the command again", r.name(c.Dir), r.name(r.From), r.name(r.To))
		}
	})
	return errors.Join(append(errs, context.Cause(ctx))...)
}
