package render

import (
	"encoding/json"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
)

// stored is what the state says about the blocks of the module that is rendered. It is empty if the state is not known.
type stored struct {
	blocks map[string]*storedBlock // the resources and module calls that have objects, by address
	// objects has the whole address of each object, such as module.m["a"].aws_instance.this[0].
	objects []string

	anchored  bool            // the anchor has been applied
	roster    roster          // nil if none has been applied
	groups    map[string]bool // those that the roster took for groups
	protected map[string]bool // the addresses that have a protection record
	// records has the key of each protection record, spreadKey included, by the record's address.
	records map[string]string
}

// storedBlock is the objects of one resource or module call.
type storedBlock struct {
	keys      map[string]bool // such as [0] or ["a"], and the empty string without count and for_each
	providers map[string]bool // of a resource, as the state spells them
	resources map[string]bool // in a called module, at any depth, by type and name
}

func readStored(file *state.File) stored {
	s := stored{blocks: map[string]*storedBlock{}, protected: map[string]bool{}, records: map[string]string{}}
	if file == nil {
		return s
	}
	for _, resource := range file.Resources {
		if resource.Mode == "managed" {
			for _, instance := range resource.Instances {
				s.add(resource, instance)
			}
		}
	}
	return s
}

// HasObject reports whether a state, which may be nil, has an object of a resource in the root module.
func HasObject(file *state.File, address string) bool {
	return file != nil && slices.ContainsFunc(file.Resources, func(r state.Resource) bool {
		return r.Module == "" && r.Mode == "managed" && len(r.Instances) > 0 && r.Type+"."+r.Name == address
	})
}

func (s *stored) add(resource state.Resource, instance state.Instance) {
	address, key := resource.Type+"."+resource.Name, string(instance.Key)
	var text string
	if json.Unmarshal(instance.Key, &text) == nil {
		key = value.Quote(text)
	}
	if key != "" {
		key = "[" + key + "]"
	}
	switch {
	case resource.Module != "":
		s.objects = append(s.objects, resource.Module+"."+address+key)
		if path, err := module.ParseAddress(resource.Module); err == nil {
			call, key, _ := splitAddress(path)
			b := s.block(call)
			b.keys[key], b.resources[address] = true, true
		}
	case address == AnchorAddress:
		s.anchored = true
	case address == rosterAddress:
		s.roster, s.groups = decodeRoster(instance.Attributes)
	case address == protectedAddress, address == recordPart(partOf(text)):
		if s.records[address+key] = text; text != spreadKey {
			s.protected[text] = true
		}
	default:
		s.objects = append(s.objects, address+key)
		b := s.block(address)
		b.keys[key], b.providers[resource.Provider+instance.Provider] = true, true
	}
}

func (s *stored) block(address string) *storedBlock {
	if s.blocks[address] == nil {
		s.blocks[address] = &storedBlock{keys: map[string]bool{}, providers: map[string]bool{}, resources: map[string]bool{}}
	}
	return s.blocks[address]
}

// soleKeys gives the keys of an item that is one object, or nil.
func (s *stored) soleKeys(address string) []string {
	if entry, objects := s.roster[address], s.blocks[address]; entry.Group != "" && objects != nil && objects.keys[""] {
		return entry.Keys
	}
	return nil
}

// has reports whether some object has an address, or lies within what it names.
func (s *stored) has(address string) bool {
	return slices.ContainsFunc(s.objects, func(object string) bool { return plan.Covers(address, object) })
}

// splitAddress takes module.m["a"].aws_instance.this apart into module.m, ["a"] and the steps after them.
func splitAddress(path hcl.Traversal) (block, key string, rest hcl.Traversal) {
	block, steps := module.Subject(path)
	if rest = path[steps:]; len(rest) > 0 {
		if index, ok := rest[0].(hcl.TraverseIndex); ok {
			return block, module.AddressStep(index), rest[1:]
		}
	}
	return block, "", rest
}

// splitText is splitAddress for text. All parts are empty if it is no address.
func splitText(address string) (block, key, rest string) {
	path, err := module.ParseAddress(address)
	if err != nil {
		return "", "", ""
	}
	block, key, steps := splitAddress(path)
	return block, key, module.FormatAddress(steps)
}
