package unit

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/plan"
	"furrow/render"
)

// answersIn reads the probe's planned input from what "show -json" printed.
func answersIn(shown []byte, probes []render.Probe) (map[string]cty.Value, error) {
	document, err := plan.Document(shown)
	if err != nil {
		return nil, err
	}
	var planned struct {
		Resources []struct {
			Address string
			Change  struct {
				After     json.RawMessage
				Unknown   json.RawMessage `json:"after_unknown"`
				Sensitive json.RawMessage `json:"after_sensitive"`
			}
		} `json:"resource_changes"`
	}
	if err := json.Unmarshal(document, &planned); err != nil {
		return nil, fmt.Errorf("the probe's plan is damaged: %w", err)
	}
	for _, resource := range planned.Resources {
		if resource.Address == render.ProbeAddress {
			return decode(plan.Value{Known: resource.Change.After, Unknown: resource.Change.Unknown}, resource.Change.Sensitive, probes)
		}
	}
	return nil, errors.New("the probe's plan has no " + render.ProbeAddress)
}

func decode(after plan.Value, sensitive json.RawMessage, probes []render.Probe) (map[string]cty.Value, error) {
	value, err := after.Decode()
	secrets, maskErr := plan.Value{Known: sensitive}.Decode()
	if err != nil || maskErr != nil {
		return nil, errors.New("the probe's planned value is damaged") // the cause may quote a secret
	}
	input := attribute(markSecrets(value, secrets), "input")
	answers := make(map[string]cty.Value, len(probes))
	for _, probe := range probes {
		answers[probe.Key] = attribute(input, probe.Key)
	}
	return answers, nil
}

// attribute is unknown where the object is. The engine may leave out an attribute that is null.
func attribute(object cty.Value, name string) cty.Value {
	switch {
	case !object.IsKnown():
		return object
	case !object.Type().IsObjectType() || !object.Type().HasAttribute(name):
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return object.GetAttr(name)
}

// markSecrets marks the parts of a value at which a mask of the same shape is true.
func markSecrets(val, mask cty.Value) cty.Value {
	marked, _ := cty.Transform(val, func(path cty.Path, part cty.Value) (cty.Value, error) {
		if flag, err := path.Apply(mask); err == nil && flag.RawEquals(cty.True) {
			return part.Mark(value.Sensitive), nil
		}
		return part, nil
	})
	return marked
}
