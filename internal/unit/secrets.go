package unit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/preview"
	"furrow/render"
)

// hider returns a function that keeps secrets out of an address. A module may make a key of a value that it does not know
// to be secret, whether that comes from the inputs, from extra_arguments or from a generate block.
// shown may be nil, and is otherwise the plan that the addresses come from.
func (p *Prepared) hider(shown *plan.Plan) func(address string) string {
	var spellings []string
	for _, secret := range preview.Secrets(p.config.Inputs) {
		quoted := hclwrite.TokensForValue(cty.StringVal(secret)).Bytes()
		spellings = append(spellings, string(quoted[1:len(quoted)-1]))
	}
	isSecret := func(key plan.Key) bool {
		return p.runner.services.Console.Mask(key.Text) != key.Text ||
			slices.ContainsFunc(spellings, func(secret string) bool { return strings.Contains(key.Text, secret) })
	}
	wasSecret := func(plan.Key) bool { return false }
	if shown != nil {
		wasSecret = p.formerSecrets(shown, isSecret)
	}
	return func(address string) string {
		return plan.HideKeys(address, func(key plan.Key) bool { return isSecret(key) || wasSecret(key) })
	}
}

// formerSecrets returns a test for the keys that a block no longer has, and that may be secrets since rotated or removed.
// It goes by the keys that the block keeps, and if there are none, by what its for_each reads.
func (p *Prepared) formerSecrets(shown *plan.Plan, isSecret func(plan.Key) bool) func(plan.Key) bool {
	kept, secretBlocks := map[plan.Key]bool{}, map[string]bool{}
	for _, change := range slices.Concat(shown.Changes, shown.Unchanged) {
		for _, key := range plan.Keys(change.Address) {
			if !change.After.IsNull() && !kept[key] {
				kept[key], secretBlocks[key.Block] = true, secretBlocks[key.Block] || isSecret(key)
			}
		}
	}
	tracer, others := sync.OnceValue(func() *preview.Tracer { return p.tracer(shown) }), secretVariables(p.config)
	return func(key plan.Key) bool {
		if _, judged := secretBlocks[key.Block]; !judged && p.call.Dir != "" && tracer() != nil {
			secretBlocks[key.Block] = tracer().TraceKeys(key.Block).HaveSecrets(p.config.Inputs, others)
		}
		return secretBlocks[key.Block] && !kept[key]
	}
}

// secretVariables names the variables that a unit sets to a secret other than by its inputs, where no mark can follow.
func secretVariables(cfg *config.Config) []string {
	var names []string
	for _, extra := range cfg.Terraform.ExtraArguments {
		for i, argument := range extra.Arguments {
			if extra.SecretArguments[i] {
				names = append(names, assignedIn(argument)...)
			}
		}
		for key, text := range extra.EnvVars {
			if name, isVariable := strings.CutPrefix(key, "TF_VAR_"); isVariable && extra.SecretEnvVars[key] {
				names = append(names, name)
			} else if strings.HasPrefix(key, "TF_CLI_ARGS") && extra.SecretEnvVars[key] {
				names = append(names, assignedIn(text)...)
			}
		}
	}
	for _, file := range cfg.Generate {
		if !file.Disable && file.Secret {
			assigned, _ := module.ParseVarFile(filepath.Base(file.Path), []byte(file.Contents)) // most are no variable files
			for name := range assigned {
				names = append(names, strings.TrimPrefix(name, module.HolePrefix))
			}
			if code, diags := module.Parse(filepath.Base(file.Path), []byte(file.Contents)); !diags.HasErrors() {
				names = append(names, module.Defaulted(code.Body)...)
			}
		}
	}
	return names
}

// secretFiles lists the files that a unit generates from a secret, in or from its working directory.
func secretFiles(cfg *config.Config, dir string) (paths []string) {
	for _, file := range cfg.Generate {
		if !file.Disable && file.Secret {
			paths = append(paths, files.From(dir, file.Path))
		}
	}
	return paths
}

// assignedIn returns each word before an equals sign, which covers every way to write -var.
func assignedIn(arguments string) []string {
	var names []string
	parts := strings.Split(arguments, "=")
	for _, part := range parts[:len(parts)-1] {
		names = append(names, part[strings.LastIndexAny(part, " '\"")+1:])
	}
	return names
}

// markHookedSecrets finds out which inputs of the unit are secret, where a hook would otherwise give them away. The hook
// has its values from the environment, without marks, and keeps them all out of the rendered files. A patch of a called
// module and a program cannot do without them, so for those the unit is evaluated once more.
func (p *Prepared) markHookedSecrets(ctx context.Context) error {
	if p.bare == nil || !p.bare.Hooked || p.inputs.Effective != nil {
		return nil
	}
	if tree, err := p.module(); err != nil || !render.HandsOutValues(tree) {
		return nil // the render reports a module that does not parse
	}
	p.inputs.Effective = map[string]cty.Value{}
	unitDir := p.hookedUnit()
	u, err := p.bare.unitIn(unitDir)
	if unitDir == "" || errors.Is(err, fs.ErrNotExist) {
		err = errors.New("the hook cannot find its unit's " + config.UnitFile + ", so run the unit with furrow in place of terragrunt")
	}
	var cfg *config.Config
	if err == nil {
		cfg, err = p.runner.resolve(ctx, Job{Unit: u, Args: p.job.Args, Out: p.job.Out, Mocks: config.UnknownWhenEmpty})
	}
	if err != nil {
		return fmt.Errorf("a patch or a program gets the values of variables, and only the unit tells which are secret: %w", err)
	}
	p.bare.unit = cfg
	for name, input := range cfg.Inputs {
		if value.IsSecret(input) {
			p.inputs.Effective[name] = input
		}
	}
	return nil
}
