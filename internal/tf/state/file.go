// Package state says where a unit's state is, and reads the engines' state files and their record of the backend.
package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

// File is a state file, as far as furrow reads one. An encrypted state shows only its Lineage and Serial.
type File struct {
	Version   int        `json:"version"`
	Lineage   string     `json:"lineage"`
	Serial    uint64     `json:"serial"`
	Outputs   Outputs    `json:"outputs"`
	Resources []Resource `json:"resources"`

	EncryptionVersion string `json:"encryption_version"`
	// Raw is the whole file.
	Raw []byte `json:"-"`
}

// Resource is the objects of one resource block in one instance of a module.
type Resource struct {
	Module    string     `json:"module"` // such as module.a["x"]; empty for the root module
	Mode      string     `json:"mode"`   // managed or data
	Type      string     `json:"type"`
	Name      string     `json:"name"`
	Provider  string     `json:"provider"` // such as provider["registry.opentofu.org/hashicorp/aws"].west
	Instances []Instance `json:"instances"`
}

// Instance is one object.
type Instance struct {
	Key        json.RawMessage `json:"index_key"` // a number or a string; empty without count and for_each
	Deposed    string          `json:"deposed"`
	Provider   string          `json:"provider"` // set in place of the resource's if OpenTofu's provider has for_each
	Attributes json.RawMessage `json:"attributes"`
}

// Parse reads a state file. Empty text, which the engines print and leave where there is no state, gives None.
func Parse(text []byte) (*File, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return None(), nil
	}
	file := &File{Raw: text}
	if err := json.Unmarshal(text, file); err != nil {
		return nil, fmt.Errorf("the state is damaged or incomplete: %w", err)
	}
	return file, nil
}

// readableVersion is the format that both engines have written since Terraform 0.12.
const readableVersion = 4

// None returns the state of a unit that was never applied.
func None() *File { return &File{Version: readableVersion} }

// Opaque reports whether only the engine can read the outputs and resources: they are encrypted, or in another format.
func (f *File) Opaque() bool { return f.Version != readableVersion || f.EncryptionVersion != "" }

// HasResources reports whether the state manages anything. An opaque one is taken to.
func (f *File) HasResources() bool {
	return f.Opaque() || slices.ContainsFunc(f.Resources, func(r Resource) bool { return r.Mode != "data" && len(r.Instances) > 0 })
}

// IsEmpty reports whether nothing would be lost with the state: it has neither resources nor outputs.
func (f *File) IsEmpty() bool { return !f.HasResources() && len(f.Outputs) == 0 }
