package approval

import (
	"os"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/engine"
	"furrow/internal/marks"
	"furrow/internal/stack/preview"
	"furrow/internal/tfplan"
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
func (s Set) Save(plan *preview.Plan, args engine.Args) (err error) {
	r := &record{
		Version: formatVersion, Destroy: args.Destroys(), Module: plan.Module, Assumed: map[string]string{},
		Deferred: len(plan.Deferred) > 0, Targets: plan.Targets,
	}
	r.Flags, r.Withheld = storableFlags(args, plan.Storable)
	for _, deferred := range plan.Deferred {
		r.Waiting = append(r.Waiting, deferred.Address)
	}
	for key, outputs := range plan.Assumed {
		r.Assumed[key] = outputsDigest(outputs)
	}
	var file string
	var data []byte
	switch {
	case plan.File != "":
		file = planFile
		data, err = os.ReadFile(plan.File)
		r.Plan = digest(data)
	case plan.JSON != nil && !plan.MockPreview:
		file, data = jsonFile, plan.JSON
		if plan.Encrypted {
			data, err = tfplan.Conceal(data, plan.Secrets())
		}
		r.Preview = digest(data)
	}
	if err != nil {
		return err
	}
	// The record comes first: a plan without one would be applied unchecked.
	if err := s.writeRecord(plan.Name, r); err != nil || file == "" {
		return err
	}
	return s.write(plan.Name, file, data)
}

// outputsDigest is empty where outputs cannot be compared: the digest of a secret would let anybody test guesses.
func outputsDigest(outputs cty.Value) string {
	plain := marks.Plain(outputs)
	if marks.IsSecret(outputs) || !plain.IsWhollyKnown() {
		return ""
	}
	data, err := ctyjson.Marshal(plain, cty.DynamicPseudoType)
	if err != nil {
		return ""
	}
	return digest(data)
}
