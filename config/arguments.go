package config

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// ExtraArguments returns the extra_arguments blocks for some commands, as far as they decide where the engine works and
// what it sets out to do. It evaluates no hook and no other block, and leaves out the variables that wait for outputs.
func (u *Unit) ExtraArguments(ctx context.Context, commands ...string) ([]ExtraArguments, error) {
	want := selection{names: []string{"terraform"}, attrs: []string{}, extraFor: commands}
	return askPart(ctx, u, question{}, want, func(d *decoder, document *block) []ExtraArguments {
		for _, extra := range document.one("terraform").all("extra_arguments") {
			extra.dropUnknownVariables()
		}
		return d.terraform(document).ExtraArguments
	})
}

// addExtraArguments adds to a terraform block its extra_arguments. Of one for other commands it evaluates only that list.
func (p *pass) addExtraArguments(s *scope, terraform *declaration, into *block, commands []string) error {
	for _, declared := range terraform.all("extra_arguments") {
		extra, err := p.block(s, declared, []string{"commands"})
		if err == nil && slices.ContainsFunc(extra.textsIfKnown("commands"), func(command string) bool { return slices.Contains(commands, command) }) {
			extra, err = p.block(s, declared, []string{"commands", "arguments", "env_vars"})
		}
		if err != nil {
			return err
		}
		into.blocks = append(into.blocks, extra)
	}
	return nil
}

// dropUnknownVariables removes from an extra_arguments block each -var, -var-file and TF_VAR_ that is not known.
func (b *block) dropUnknownVariables() {
	if env := b.fields["env_vars"]; !b.get("env_vars").IsWhollyKnown() && value.Plain(env.value).IsKnown() {
		entries := value.Plain(env.value).AsValueMap()
		maps.DeleteFunc(entries, func(name string, v cty.Value) bool { return !v.IsKnown() && strings.HasPrefix(name, "TF_VAR_") })
		b.set("env_vars", field{value: cty.ObjectVal(entries), at: env.at})
	}
	if list := b.fields["arguments"]; !b.get("arguments").IsWhollyKnown() && value.Plain(list.value).IsKnown() {
		var kept []cty.Value
		for _, item := range value.Plain(list.value).AsValueSlice() {
			last := len(kept) - 1
			switch {
			case item.IsKnown():
				kept = append(kept, item)
			case last >= 0 && (kept[last].RawEquals(cty.StringVal("-var")) || kept[last].RawEquals(cty.StringVal("-var-file"))):
				kept = kept[:last]
			case item.Type() != cty.String || !strings.HasPrefix(item.Range().StringPrefix(), "-var"):
				return
			}
		}
		b.set("arguments", field{value: cty.TupleVal(kept), at: list.at})
	}
}
