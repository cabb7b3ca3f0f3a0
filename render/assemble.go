package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// guardFileName is the name of the one rendered file that has no template.
const guardFileName = "furrow_guard" + module.RenderedSuffix

// assembly is the last step of a render, when all instances are written.
type assembly struct {
	*renderer
	explicit explicitMoves
}

// assemble adds the files to a result, and the addresses that expand made.
func (r *renderer) assemble(result *Result) {
	r.warnOfInnerProtection()
	r.warnOfPlainReferences()
	a := assembly{r, r.explicitMoves()}
	for _, t := range r.templates {
		result.Files = append(result.Files, a.file(t))
	}
	result.Files = append(result.Files, a.guardFile(result))
	slices.SortFunc(result.Files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })

	result.Groups = map[string]string{}
	for _, b := range r.blocks() {
		if b.isStatefulGroup() && b.root != nil {
			result.Expanded = append(result.Expanded, b.root.addresses()...)
			for _, address := range b.root.addresses() {
				result.Groups[address] = b.address()
			}
		}
	}
	slices.Sort(result.Expanded)
}

// file puts a template's rendered blocks and its comments together.
func (a assembly) file(t *template) File {
	var p page
	p.line(module.RenderedPrefix+" from "+strings.Join(strings.Fields(t.Name), " ")+". Edit that file, not this one.", hcl.Range{})
	p.gap = true
	blocks := t.blocks
	for _, e := range t.outline(t.body, hcl.Range{End: hcl.Pos{Byte: len(t.Source)}}) {
		p.gap = p.gap || e.spaced
		if e.comment != "" {
			p.line(e.comment, hcl.Range{})
		} else if len(blocks) > 0 && blocks[0].syntax == e.block {
			for _, inst := range blocks[0].instances {
				p.include(inst.text, inst.origins)
				p.gap = true
			}
			if sample := blocks[0].sample; sample != nil {
				p.include(sample.text, sample.origins)
				p.gap = true
			}
			a.adopt(&p, blocks[0])
			blocks = blocks[1:]
		}
	}
	return File{Name: t.renderedName(), Content: p.text, Origins: p.origins}
}

// guardFile writes what belongs to no template: the guard, shared locals, protection and stubs.
func (a assembly) guardFile(result *Result) File {
	var p page
	p.line(module.RenderedPrefix+" for all templates of this module. Do not edit."+notLinted, hcl.Range{})
	locals := append([]string{renderedName + " = true", guardName + " = " + value.ListOf(a.guardChecks(result.Patches))}, a.sharedLocals()...)
	p.block("locals {\n" + strings.Join(locals, "\n\n") + "\n}")
	if groups := a.protectable(); len(groups) > 0 {
		a.protect(&p, groups, len(result.Deferred) > 0)
	}
	a.writeUses(&p)
	if len(result.Deferred) > 0 {
		writeStubs(&p, result)
	}
	return File{Name: guardFileName, Content: p.text, Origins: p.origins}
}
