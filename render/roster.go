package render

import (
	"encoding/json"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/lang/value"
)

// The roster is a resource whose input lists the items of every group. Once an item has left its list, only the roster
// in the state tells that a.q_mail was the item "mail" of a.q, and not a block that someone wrote and deleted.
const rosterAddress = "terraform_data.furrow_items"

// rosterVersion begins the input's attribute items. It also keeps the engine from printing the JSON over many lines.
const rosterVersion = "v1 "

// roster has an entry for each item, and for each other block whose name could be taken for an item's, by address.
type roster map[string]rosterEntry

type rosterEntry struct {
	Group string   `json:"-"`    // empty for a block that is no item
	Keys  []string `json:"keys"` // for such a block, its address

	// Call has the source, version and providers of a module call, as they were rendered, where they depend on the item.
	Call map[string]string `json:"call,omitempty"`
	// Forgets is set for a resource with destroy = false.
	Forgets bool `json:"forgets,omitempty"`
	// Patched lists the resources of the called module whose prevent_destroy a patch sets.
	Patched []patchedProtection `json:"patched,omitempty"`
	// Destruction has what else patches of this item alone said about destroying those resources.
	Destruction []patchedDestruction `json:"destruction,omitempty"`
}

func (r roster) encode() string {
	byGroup := map[string][]rosterEntry{}
	for _, address := range slices.Sorted(maps.Keys(r)) {
		byGroup[r[address].Group] = append(byGroup[r[address].Group], r[address])
	}
	text, _ := json.Marshal(byGroup) // it holds only strings and bools
	return rosterVersion + string(text)
}

// decodeRoster reads the attributes of the resource. A roster that is damaged lists nothing, which makes furrow refuse
// where it would have needed an entry.
func decodeRoster(attributes []byte) (_ roster, groups map[string]bool) {
	var resource struct {
		Input struct {
			Value struct {
				Items  string
				Groups map[string]bool
			}
		}
	}
	var byGroup map[string][]rosterEntry
	r, input := roster{}, &resource.Input.Value
	if json.Unmarshal(attributes, &resource) != nil || json.Unmarshal([]byte(strings.TrimPrefix(input.Items, rosterVersion)), &byGroup) != nil {
		return r, nil
	}
	for group, entries := range byGroup {
		for _, entry := range entries {
			switch entry.Group = group; {
			case len(entry.Keys) == 0:
			case group == "":
				r[entry.Keys[0]] = entry
			default:
				r[instanceName(group, entry.Keys)] = entry
			}
		}
	}
	return r, input.Groups
}

// nextRoster gives the roster to apply. A dropped item stays listed while it has objects, as their destruction may fail.
// Its entry is not taken out until something else changes, or the plan after each such apply would show an update.
func (r *renderer) nextRoster() roster {
	next, old := roster{}, r.stored.roster
	for address := range r.declared() {
		if _, listed := old[address]; listed || len(r.groupsSpelling(address)) > 0 {
			next[address] = rosterEntry{Keys: []string{address}}
		}
	}
	for _, b := range r.statefulGroups() {
		for _, inst := range b.instances {
			next[inst.address] = rosterEntry{
				Group: b.address(), Keys: inst.keys, Call: inst.call, Forgets: inst.forgets,
				Patched: r.patchedProtection[inst.address], Destruction: r.patchedDestruction[inst.address],
			}
		}
	}
	changed := old == nil
	for address, entry := range next {
		changed = changed || !reflect.DeepEqual(entry, old[address])
	}
	if !changed {
		return old
	}
	for address, entry := range old {
		if _, listed := next[address]; !listed && r.stored.blocks[address] != nil {
			next[address] = entry
		}
	}
	return next
}

// writeRoster writes the resource, if there is anything to list or to check, and reports whether it did.
func (a assembly) writeRoster(p *page) bool {
	next, former, provider := a.nextRoster(), a.possibleFormerGroups(), ""
	lifecycle := a.rosterChecks(next, former)
	if len(a.statefulGroups()) == 0 && a.stored.roster == nil && lifecycle == "" {
		return false
	}
	if a.input.Called == nil {
		provider = "provider = terraform." + anchorAlias + "\n"
	}
	input := next.input(func(group string) bool { // one that was only deleted stays, like its entries
		return a.groups[group] != nil || a.stored.groups[group] && !slices.Contains(former, group)
	})
	p.block(`resource "terraform_data" "furrow_items" {
` + provider + `input = sensitive(` + value.Literal(input, value.Lines) + `)
` + lifecycle + `
depends_on = [local.` + checksName + `]
}`)
	return true
}

// holdsCredentials reports whether a module's source has a password or a key, which must not get into the state.
func holdsCredentials(source string) bool {
	if _, address, forced := strings.Cut(source, "::"); forced {
		source = address
	}
	parsed, err := url.Parse(source)
	if err == nil && parsed.User != nil {
		// Over HTTP a token may stand in the place of the user's name.
		if _, hasPassword := parsed.User.Password(); hasPassword || parsed.Scheme != "ssh" && parsed.User.Username() != "git" {
			return true
		}
	}
	_, query, _ := strings.Cut(source, "?")
	parameters, _ := url.ParseQuery(query)
	for _, harmless := range []string{"ref", "depth", "archive", "checksum"} {
		parameters.Del(harmless)
	}
	return len(parameters) > 0
}

// noteRekeying finds out whether an item's name belonged to another key at the last apply, as "a.b" and "a_b" share
// one. The roster changes then, so the item is replaced with it.
func (s scope) noteRekeying(inst *instance) {
	b, old := s.block, s.stored.roster[inst.address]
	otherKey := old.Group == b.address() && len(old.Keys) == len(inst.keys) &&
		!slices.Equal(old.Keys, inst.keys) && !slices.Equal(old.Keys, inst.formerKeys)
	otherGroup := old.Group != b.address() && s.groups[old.Group] != nil // as with a.q["x_y"] and a.q_x["y"]
	if !otherKey && !otherGroup || s.input.Destroys {
		return
	}
	if inst.namesake = old.Group + keysText(old.Keys); s.stored.blocks[inst.address] == nil {
		return
	}
	if s.input.Provisional {
		s.unfinished = true
		return
	}
	clash := "The object at " + inst.address + " was made for " + inst.namesake + ", whose name is spelled the same."
	keep := " To keep the object, give the old key as moved_from."
	if otherGroup {
		keep = ""
	}
	provider := argument(b.syntax, "provider")
	if otherGroup || b.syntax.Type == "module" || s.mindsDestruction(b) || s.stored.protected[inst.address] || provider != nil && s.dependsOnItem(provider) {
		s.errorf(b.expands[0].at, "Two keys have one name", "%s Apply without either key first, and then add the new one.%s", clash, keep)
		return
	}
	inst.rekeyed = true
	s.warn(b.expands[0].at, "Two keys have one name", clash+" It is replaced."+keep)
}

// refusePartialRekeying stops an apply that could update the roster and leave out an item that is to be replaced with it.
func (r *renderer) refusePartialRekeying(result *Result) {
	if !r.input.Targeted && len(result.Stage) == 0 {
		return
	}
	for _, b := range r.statefulGroups() {
		if i := slices.IndexFunc(b.instances, func(inst *instance) bool { return inst.rekeyed }); i >= 0 {
			r.errorf(b.expands[0].at, "Two keys have one name", "%s has to be replaced for its new key, which an apply with targets "+
				"or stages cannot do. Apply the change of key by itself first.", b.instances[i].address)
		}
	}
}

func keysText(keys []string) (text string) {
	for _, key := range keys {
		text += "[" + value.Quote(key) + "]"
	}
	return text
}

// joinedKey gives the key that an item has under for_each, such as ["eu/mail"]. It is empty without keys.
func joinedKey(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	return keysText([]string{strings.Join(keys, "/")})
}

// replaceIfRekeyed ends a resource's body, or that of its lifecycle, with the trigger that the author's text has no place for.
func (w *writer) replaceIfRekeyed(s scope, syntax *hclsyntax.Block, kind string) {
	const trigger = "replace_triggered_by = [" + rosterAddress + "]"
	switch {
	case !w.instance.rekeyed:
	case kind == "lifecycle" && argument(syntax, "replace_triggered_by") == nil:
		w.line(trigger, hcl.Range{})
	case kind == "resource" && len(s.block.nested("lifecycle")) == 0:
		w.gap = true
		w.line("lifecycle {\n"+trigger+"\n}", hcl.Range{})
	}
}
