package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/tf/module"
)

// fields is a JSON object that keeps what furrow does not know of.
type fields map[string]json.RawMessage

func (f fields) text(name string) (text string) {
	_ = json.Unmarshal(f[name], &text) // an absent field is empty
	return text
}

func (f fields) setText(name, text string) {
	if delete(f, name); text != "" {
		f[name], _ = json.Marshal(text) // a string always encodes
	}
}

// A Draft is a state whose objects can be taken out and put in.
type Draft struct {
	// Objects has every instance of a resource or data source, by its address as module.Canonical spells it.
	Objects map[string]Object

	top     fields
	lineage string
	serial  uint64
}

// An Object is one instance of a resource, with what earlier replacements have left of it.
type Object struct {
	resource fields   // without its instances
	versions []fields // the current one and the deposed ones
}

// Edit returns a draft of the state that follows f.
func (f *File) Edit() (*Draft, error) {
	if f.Opaque() {
		return nil, errors.New("the state is encrypted, or in a format that furrow does not know")
	}
	d := &Draft{Objects: map[string]Object{}, top: fields{}, lineage: cmp.Or(f.Lineage, uuid.NewString()), serial: f.Serial + 1}
	if f.Raw == nil {
		return d, nil
	}
	var body struct{ Resources []fields }
	if err := cmp.Or(json.Unmarshal(f.Raw, &d.top), json.Unmarshal(f.Raw, &body)); err != nil {
		return nil, fmt.Errorf("the state is damaged: %w", err)
	}
	for _, resource := range body.Resources {
		if err := d.add(resource); err != nil {
			return nil, fmt.Errorf("the state of %s.%s is damaged: %w", resource.text("type"), resource.text("name"), err)
		}
	}
	return d, nil
}

func (d *Draft) add(resource fields) error {
	var instances []fields
	if text := resource["instances"]; text != nil {
		if err := json.Unmarshal(text, &instances); err != nil {
			return err
		}
	}
	delete(resource, "instances")
	delete(resource, "each") // the engines go by the keys
	for _, instance := range instances {
		address := resource.text("type") + "." + resource.text("name")
		if resource.text("mode") == "data" {
			address = "data." + address
		}
		if in := resource.text("module"); in != "" {
			address = in + "." + address
		}
		if text := instance["index_key"]; text != nil {
			var key ctyjson.SimpleJSONValue
			if err := json.Unmarshal(text, &key); err != nil || !module.IsKey(key.Value) {
				return errors.New("a key is neither a string nor a whole number")
			}
			address += module.AddressStep(hcl.TraverseIndex{Key: key.Value})
		}
		address = module.Canonical(address)
		if _, err := splitObject(address); err != nil || instance == nil {
			return errors.New("it has no valid address")
		}
		d.Objects[address] = Object{resource, append(d.Objects[address].versions, instance)}
	}
	return nil
}

// objectAddress is the address of one instance, taken apart.
type objectAddress struct {
	module, mode, resourceType, name string
	key                              json.RawMessage
}

func splitObject(address string) (a objectAddress, _ error) {
	path, err := module.ParseAddress(address)
	if err != nil {
		return a, fmt.Errorf("%s is no address: %w", address, err)
	}
	name := func(i int) string {
		if i >= len(path) {
			return ""
		} else if _, isKey := path[i].(hcl.TraverseIndex); isKey {
			return ""
		}
		return strings.TrimPrefix(module.AddressStep(path[i]), ".")
	}
	at := 0
	for name(at) == "module" && name(at+1) != "" {
		if at += 2; at < len(path) && name(at) == "" {
			at++
		}
	}
	if a.module, a.mode = module.FormatAddress(path[:at]), "managed"; name(at) == "data" {
		a.mode = "data"
		at++
	}
	a.resourceType, a.name = name(at), name(at+1)
	if a.resourceType == "" || a.name == "" || name(at+2) != "" || len(path) > at+3 {
		return a, fmt.Errorf("%s is not the address of an instance of a resource", address)
	}
	if len(path) == at+3 {
		a.key, err = ctyjson.SimpleJSONValue{Value: path[at+2].(hcl.TraverseIndex).Key}.MarshalJSON()
	}
	return a, err
}

// IsData reports whether the object is what a data source has read.
func (o Object) IsData() bool { return o.resource.text("mode") == "data" }

// IsDeposed reports whether all that there is of the object is left over from a replacement.
func (o Object) IsDeposed() bool {
	return !slices.ContainsFunc(o.versions, func(version fields) bool { return version.text("deposed") == "" })
}

// Same reports whether two objects have the same attributes, wherever they are.
func (o Object) Same(other Object) bool {
	return maps.Equal(o.byVersion(), other.byVersion())
}

func (o Object) byVersion() map[string]string {
	byVersion := map[string]string{}
	for _, version := range o.versions {
		var decoded ctyjson.SimpleJSONValue
		text := []byte(version["attributes"])
		if json.Unmarshal(text, &decoded) == nil && decoded.Value != cty.NilVal {
			text, _ = decoded.MarshalJSON() // it was JSON just now
		}
		byVersion[version.text("deposed")] = string(text) + string(version["attributes_flat"])
	}
	return byVersion
}

// Attributes returns the JSON of the object's attributes.
func (o Object) Attributes() json.RawMessage { return o.versions[0]["attributes"] }

// WithAttribute returns the object with another value, given as JSON, for one attribute.
func (o Object) WithAttribute(name string, value json.RawMessage) Object {
	attributes := fields{}
	_ = json.Unmarshal(o.versions[0]["attributes"], &attributes) // then it has none
	attributes[name], o.versions = value, []fields{maps.Clone(o.versions[0])}
	o.versions[0]["attributes"], _ = json.Marshal(attributes) // all of it is JSON
	return o
}

// Put sets the object at an address, which has to be one of the object's type.
//
// The object forgets what it depends on, as after "state mv", since those names may mean other things in this state.
// The engine records them again with the next apply.
func (d *Draft) Put(address string, o Object) error {
	a, err := splitObject(address)
	if err != nil {
		return err
	}
	if a.resourceType != o.resource.text("type") || a.mode != o.resource.text("mode") {
		return fmt.Errorf("%s cannot hold an object of the type %s", address, o.resource.text("type"))
	}
	placed := Object{resource: maps.Clone(o.resource)}
	placed.resource.setText("module", a.module)
	placed.resource.setText("name", a.name)
	for _, version := range o.versions {
		version = maps.Clone(version)
		delete(version, "dependencies")
		if delete(version, "index_key"); a.key != nil {
			version["index_key"] = a.key
		}
		placed.versions = append(placed.versions, version)
	}
	d.Objects[module.Canonical(address)] = placed
	return nil
}

// Clear takes all objects and outputs out.
func (d *Draft) Clear() {
	clear(d.Objects)
	delete(d.top, "outputs")
}

// File encodes the draft. Its serial is one higher than that of the state from which it was made.
func (d *Draft) File() (*File, error) {
	resources, instances := []fields{}, [][]fields{}
	places := map[[4]string]int{}
	for _, address := range slices.Sorted(maps.Keys(d.Objects)) {
		o := d.Objects[address]
		id := [4]string{o.resource.text("module"), o.resource.text("mode"), o.resource.text("type"), o.resource.text("name")}
		id[0] = module.Canonical(id[0])
		if _, seen := places[id]; !seen {
			places[id], resources, instances = len(resources), append(resources, maps.Clone(o.resource)), append(instances, nil)
		}
		instances[places[id]] = append(instances[places[id]], o.versions...)
	}
	for i, resource := range resources {
		resource["instances"], _ = json.Marshal(instances[i]) // all of it is JSON
	}
	top := fields{"outputs": json.RawMessage("{}")}
	maps.Copy(top, d.top)
	delete(top, "check_results") // they name objects, and the next apply makes them again
	top.setText("lineage", d.lineage)
	top["version"], top["serial"] = strconv.AppendInt(nil, readableVersion, 10), strconv.AppendUint(nil, d.serial, 10)
	top["resources"], _ = json.Marshal(resources) // likewise
	text, err := json.MarshalIndent(top, "", "  ")
	if err != nil {
		return nil, err
	}
	return Parse(append(bytes.TrimSpace(text), '\n'))
}
