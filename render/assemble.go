package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/render/patch"
)

// The rendered files that have no template.
const (
	guardFileName = "furrow_guard" + module.RenderedSuffix
	// ItemsFileName names the file with all that depends on [Input.State], such as tombstones.
	ItemsFileName = "furrow_items" + module.RenderedSuffix
)

// assembly is the last step of a render, when all instances are written.
type assembly struct {
	*renderer
	explicit explicitMoves
	adopters map[string]*instance // the items, by the addresses that they may have had
	shells   map[string]bool      // the groups that have a block at their own address
}

// assemble adds the files to a result, and the addresses that expand made.
func (r *renderer) assemble(result *Result) {
	a := assembly{r, r.explicitMoves(), map[string]*instance{}, map[string]bool{}}
	result.Addresses, result.PatchedFiles = r.addresses(), r.patchedFiles(result.Patches)
	if !r.isGuarded() && !r.input.hasOwnWork() && !a.reachesIntoCalls() { // it only passes values on
		r.mergeCalls(result)
		result.ReadsDownloads = r.readsDownloads
		return
	}
	for _, t := range r.templates {
		result.Files = append(result.Files, a.file(t))
	}
	var guard, items page
	items.line(module.RenderedPrefix+" for the state that it found. Do not edit."+notLinted, hcl.Range{})
	released := a.writeItems(&items, result)
	r.renderTombstones(items.text)
	if r.mergeCalls(result); r.isGuarded() {
		records := a.writeGuard(&guard, result)
		if a.hasRecords() && len(result.Deferred) == 0 { // or else there is no block to move them from, or no move may be pending
			for _, address := range released {
				records.release(&items, address)
			}
			records.relocate(&items)
		}
		result.NeedsState = result.NeedsState || a.needsState()
		if r.input.State == nil && result.NeedsState || r.unfinished {
			a.writeUnfinished(&items)
		} else {
			writeEnd(&items, ItemsFileName)
		}
		result.Files = append(result.Files, File{Name: guardFileName, Content: guard.text, Origins: guard.origins})
	} else {
		a.guardRetirement(&items)
	}
	result.Files = append(result.Files, File{Name: ItemsFileName, Content: items.text, Origins: items.origins})
	a.checkPlainReferences()
	result.ReadsDownloads = r.readsDownloads
	slices.SortFunc(result.Files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })

	result.Groups = result.Addresses.owners
	for _, b := range r.blocks() {
		if b.isStatefulGroup() && b.root != nil {
			result.Expanded = append(result.Expanded, b.root.addresses()...)
			result.LacksDownloads = result.LacksDownloads || b.lacksDownload()
		}
	}
	slices.Sort(result.Expanded)
}

// writeUnfinished makes the engine refuse the render. A -target on an object that has no block reaches no guard, but
// the engine also refuses to leave a move out, and to make one whose source is still declared. Its error then
// quotes the header's line.
func (a assembly) writeUnfinished(p *page) {
	if a.input.Called == nil && a.input.State == nil {
		p.block(`moved { # furrow: incomplete render: it has not seen the state. Run furrow expand after init.
from = ` + AnchorAddress + `
to = terraform_data.furrow_incomplete_render_run_furrow_expand_after_init
}`)
	}
	writeUnfinishedEnd(p)
}

// guardRetirement is the guard of a module that has no template left. One that it calls may still have some, and not be
// downloaded yet.
func (a assembly) guardRetirement(p *page) {
	if a.unfinished {
		writeUnfinishedEnd(p)
	}
	if a.input.Called == nil && len(a.module.Calls()) > 0 {
		p.block("locals {\n" + checksName + " = " + patch.RenderGuard(a.root().DataDir()) + "\n}")
	}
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
	writeEnd(&p, t.renderedName())
	return File{Name: t.renderedName(), Content: p.text, Origins: p.origins}
}

// writeItems writes the anchor, the roster, and what is left of former items. It returns the addresses whose protection
// records are to go.
func (a assembly) writeItems(p *page, result *Result) (released []string) {
	isRoot := a.input.Called == nil // an anchor in a called module would keep its call from being deleted
	if isRoot {
		writeAnchorProvider(p)
	}
	if a.isGuarded() {
		if isRoot {
			a.writeAnchor(p)
			result.Addresses.records = []string{AnchorAddress}
		} else {
			p.block("locals { " + anchoredName + " = null }")
		}
		if a.writeRoster(p) {
			result.Addresses.records = append(result.Addresses.records, rosterAddress)
		}
	} else {
		p.block("locals { " + renderedName + " = true }")
	}
	if released = a.writeFormer(p, result); a.input.State == nil && !a.hasRecords() && a.hasProtectedInstances() {
		writeRecords(p, protectedAddress, nil, "local."+guardName)
	}
	return released
}

// writeGuard writes what belongs to no template: the guard, shared locals, protection records and stubs.
func (a assembly) writeGuard(p *page, result *Result) *records {
	p.line(module.RenderedPrefix+" for all templates of this module. Do not edit."+notLinted, hcl.Range{})
	locals := append([]string{
		renderedName + " = true",
		guardName + " = [local." + checksName + ", local." + anchoredName + "]",
		checksName + " = " + value.ListOf(a.guardChecks(result)),
	}, a.sharedLocals()...)
	for _, name := range result.PatchedFiles {
		if module.IsOverride(name) { // such a file can only replace a local that another defines
			locals = append(locals, endName(name)+" = tobool("+value.Quote("furrow: stale render: "+name+" is not patched. Run furrow expand.")+")")
		}
	}
	p.block("locals {\n" + strings.Join(locals, "\n\n") + "\n}")
	r := &records{assembly: a, addresses: &result.Addresses, moved: map[string]bool{}, inherited: map[string]bool{}}
	if a.hasRecords() {
		r.write(p, len(result.Deferred) > 0)
	}
	a.writeUses(p)
	if len(result.Deferred) > 0 {
		clear(result.Addresses.protected) // their keys are incomplete, so no target may lead to the records
		writeStubs(p, result)
	}
	writeEnd(p, guardFileName)
	return r
}
