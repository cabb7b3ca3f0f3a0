package approval

import (
	"os"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/value"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
)

// SavePlan writes only the engine's plan, as Terragrunt does. Applying it checks nothing.
func (s Set) SavePlan(plan *preview.Plan) error {
	if plan.File == "" {
		return nil
	}
	data, err := os.ReadFile(plan.File)
	if err != nil {
		return err
	}
	return s.write(plan.Name, planFile, data)
}

// Save adds a unit's plan, which was made with args, to the set.
func (s Set) Save(planned *preview.Plan, args engine.Args) (err error) {
	r := &record{
		Version: formatVersion, Destroy: args.Destroys(), Module: planned.Module, Assumed: map[string]string{},
		Deferred: len(planned.Deferred) > 0, Targets: planned.Targets,
	}
	r.Flags, r.Withheld = storableFlags(args, planned.Storable)
	for _, deferred := range planned.Deferred {
		r.Waiting = append(r.Waiting, deferred.Address)
	}
	for key, outputs := range planned.Assumed {
		r.Assumed[key] = outputsDigest(outputs)
	}
	var file string
	var data []byte
	switch {
	case planned.File != "":
		file = planFile
		data, err = os.ReadFile(planned.File)
		r.Plan = digest(data)
	case planned.JSON != nil && !planned.MockPreview:
		file, data = jsonFile, planned.JSON
		if planned.Encrypted {
			data, err = plan.Conceal(data, planned.Secrets())
		}
		r.Preview = digest(data)
	}
	if err != nil {
		return err
	}
	// The record comes first: a plan without one would be applied unchecked.
	if err := s.writeRecord(planned.Name, r); err != nil || file == "" {
		return err
	}
	return s.write(planned.Name, file, data)
}

// outputsDigest is empty where outputs cannot be compared: the digest of a secret would let anybody test guesses.
func outputsDigest(outputs cty.Value) string {
	plain := value.Plain(outputs)
	if value.IsSecret(outputs) || !plain.IsWhollyKnown() {
		return ""
	}
	data, err := ctyjson.Marshal(plain, cty.DynamicPseudoType)
	if err != nil {
		return ""
	}
	return digest(data)
}
