package render

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/tf/module"
	"furrow/render/patch"
)

// The objects of a dropped module call are destroyed with the code of its tombstone, so that has to be patched too. A
// patch of the whole group is made as it is now. Of a patch that only some items had, the roster keeps the part that
// decides how objects are destroyed.

// patchedResource is a resource in the module of an item.
type patchedResource struct {
	Below string `json:"below,omitempty"` // the calls within the item that lead to the resource, as in .a.b
	Type  string `json:"type"`
	Name  string `json:"name"`
}

// patchedProtection is the prevent_destroy that a patch gave a resource.
type patchedProtection struct {
	patchedResource
	Protected bool `json:"protected"`
}

// patchedDestruction is the provider, the destroy argument and the destroy-time provisioners that a patch gave a resource.
type patchedDestruction struct {
	patchedResource
	Body string `json:"body"`
}

// groupPatch is a patch without expand that names a whole group of module calls.
type groupPatch struct {
	patchedProtection
	block *block
	body  []byte
}

// notePatch keeps what the tombstone of a patched call would need. call has the names of the calls that lead to the resource.
func (r *renderer) notePatch(b *block, inst *instance, call []string, body []byte) {
	item, resource := "module."+call[0], b.patchedResource(call)
	if b.setsLifecycle("prevent_destroy") {
		r.patchedProtection[item] = append(r.patchedProtection[item], patchedProtection{resource, inst.protected})
	}
	if text := destructionIn(body); text != "" && len(b.wholeGroups) == 0 {
		r.patchedDestruction[item] = append(r.patchedDestruction[item], patchedDestruction{resource, text})
	}
}

func (b *block) patchedResource(call []string) patchedResource {
	return patchedResource{Below: strings.TrimPrefix(strings.Join(call, "."), call[0]), Type: b.syntax.Labels[0], Name: b.syntax.Labels[1]}
}

// noteGroupPatches keeps a patch for the groups that it names as a whole.
func (r *renderer) noteGroupPatches(b *block, inst *instance, body []byte) {
	for _, address := range b.wholeGroups {
		path, _ := module.ParseAddress(address) // moduleCalls reports one that is no call
		if call := callNames(path); len(call) > 0 {
			group := r.groups["module."+call[0]]
			r.groupPatches[group] = append(r.groupPatches[group], groupPatch{patchedProtection{b.patchedResource(call), inst.protected}, b, body})
		}
	}
}

// destructionIn cuts the body of a patch down to what decides how an object is destroyed, apart from prevent_destroy.
func destructionIn(body []byte) (text string) {
	source := slices.Concat([]byte("patch {\n"), body, []byte("\n}\n"))
	blocks := parseBlocks(source)
	if len(blocks) == 0 {
		return ""
	}
	parsed := blocks[0].Body.(*hclsyntax.Body)
	if attr := parsed.Attributes["provider"]; attr != nil {
		text += string(attr.SrcRange.SliceBytes(source)) + "\n"
	}
	var connection, provisioners, replacement string
	for _, inner := range parsed.Blocks {
		switch whole := string(inner.Range().SliceBytes(source)) + "\n"; {
		case inner.Type == "lifecycle" && inner.Body.Attributes["destroy"] != nil:
			text += "lifecycle {\n" + string(inner.Body.Attributes["destroy"].SrcRange.SliceBytes(source)) + "\n}\n"
		case inner.Type == "connection":
			connection = whole
		case inner.Type == "provisioner" && runsOnDestroy(inner.AsHCLBlock()):
			provisioners += whole
		case inner.Type == "provisioner": // it never runs in a tombstone, but takes the place of the module's own
			replacement = "provisioner \"local-exec\" {\ncommand = \"exit 1\"\n}\n"
		}
	}
	if provisioners == "" {
		return text + replacement
	}
	return text + connection + provisioners
}

// patchTombstone adds the patches of a module call's tombstone, and returns the prevent_destroy arguments that they set.
func (f *former) patchTombstone(t tombstone, entry rosterEntry) (set []patchedProtection) {
	group := t.scope.block
	add := func(resource patchedResource, body []byte, origin *block) {
		key := f.callKey(strings.TrimPrefix(t.address, "module.") + resource.Below)
		f.result.Patches = append(f.result.Patches, patch.Patch{Type: resource.Type, Name: resource.Name, Key: key, Body: body, Range: f.rangeOf(origin)})
	}
	protects, destroys := map[patchedResource]bool{}, map[patchedResource]bool{} // what the patches of the group decide
	for _, p := range f.groupPatches[group] {
		if add(p.patchedResource, p.body, p.block); p.block.setsLifecycle("prevent_destroy") {
			set, protects[p.patchedResource] = append(set, p.patchedProtection), true
		}
		destroys[p.patchedResource] = destroys[p.patchedResource] || destructionIn(p.body) != ""
	}
	for _, p := range entry.Destruction {
		if !destroys[p.patchedResource] {
			add(p.patchedResource, []byte(p.Body), group)
		}
	}
	for _, p := range entry.Patched {
		patches := f.protectingPatches(group, p.patchedResource)
		if protects[p.patchedResource] || len(patches) == 0 {
			continue
		}
		p.Protected = p.Protected && f.stored.protected[t.address]
		if b := patches[0]; len(patches) == 1 && len(b.expands) > 0 {
			if protected, shared := f.keyScope(b, nil).sharedProtection(); shared {
				p.Protected = protected
			}
		}
		add(p.patchedResource, []byte("lifecycle {\n  prevent_destroy = "+strconv.FormatBool(p.Protected)+"\n}\n"), patches[0])
		set = append(set, p)
	}
	return set
}

// callPatches lists the patches of called modules.
func (c *catalog) callPatches() []*block {
	return slices.DeleteFunc(c.blocks(), func(b *block) bool { return !b.patchesCall() })
}

// protectingPatches lists the patches that set a resource's prevent_destroy, and may be meant for items of a group.
func (r *renderer) protectingPatches(group *block, resource patchedResource) []*block {
	return slices.DeleteFunc(r.callPatches(), func(b *block) bool {
		c, _ := chainOf(argument(b.syntax, "module"))
		call, _ := c.subject()
		_, isPlain := r.plain[call]
		ofAnother := call != group.address() && (isPlain || r.groups[call] != nil)
		return ofAnother || !b.setsLifecycle("prevent_destroy") || !slices.Equal(b.syntax.Labels, []string{resource.Type, resource.Name})
	})
}

// patchesMindDestruction reports whether a patch may give the items of a group a destroy argument or a destroy-time provisioner.
func (r *renderer) patchesMindDestruction() bool {
	return slices.ContainsFunc(r.statefulGroups(), func(b *block) bool { return b.syntax.Type == "module" }) &&
		slices.ContainsFunc(r.callPatches(), func(b *block) bool {
			return b.setsLifecycle("destroy") || slices.ContainsFunc(b.nested("provisioner"), func(inner *hclsyntax.Block) bool { return runsOnDestroy(inner.AsHCLBlock()) })
		})
}
