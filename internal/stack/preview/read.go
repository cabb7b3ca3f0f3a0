package preview

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tfmodule"
	"furrow/internal/tfplan"
	"furrow/internal/unit"
)

// read learns from the finished plan what the task wants, with "show" only where the printed text cannot tell.
func (a *attempt) read(ctx context.Context, s *unit.Session) (err error) {
	plan, wants := a.plan, a.task.Wants
	incomplete := len(plan.Deferred) > 0
	appliable := !a.tentative && (!incomplete || a.task.KeepStage)
	var parsed tfplan.Plan
	if a.heard != nil {
		outline, sure := a.heard.Outline()
		refreshes := a.given.Has("-refresh-only")
		if sure {
			plan.Outline = &outline
		}
		show := wants.JSON || a.mayCollide || wants.Saved && (!appliable || refreshes) || wants.Outputs && (!sure || outline.ChangesOutputs || incomplete)
		if err := a.readFile(ctx, s, show, &parsed); err != nil {
			return err
		}
		if refreshes && parsed.Drifted {
			plan.Outline.Changes = true
		}
		if a.mayCollide {
			if err := s.Collisions().In(plan.JSON); err != nil {
				return err
			}
		}
	}
	if appliable && a.heard != nil {
		plan.File = a.file
	} else {
		plan.Close()
	}
	wants.Outputs = wants.Outputs && !a.given.Destroys() // extra_arguments or the environment may say so
	var module *tfmodule.Module
	if wants.Saved || wants.Outputs && incomplete {
		if module, err = load(s); err != nil {
			return err
		}
	}
	if wants.Saved {
		if plan.Module, err = Declared(s); err != nil {
			return err
		}
		plan.Storable = storable(module, plan.Encrypted || module.EncryptsState())
	}
	switch {
	case !wants.Outputs:
	case incomplete:
		plan.Outputs, plan.Reach = a.incompleteOutputs(s, module, parsed.Outputs)
	case !parsed.ChangesOutputs:
	case a.isTargeted():
		plan.Outputs, plan.Reach = parsed.Outputs, Targeted
	default:
		plan.Outputs, plan.Reach = parsed.Outputs, Whole
	}
	return nil
}

func (a *attempt) readFile(ctx context.Context, s *unit.Session, show bool, into *tfplan.Plan) error {
	if a.file == "" {
		return nil
	}
	start, err := fileStart(a.file)
	if errors.Is(err, fs.ErrNotExist) && !a.task.Wants.JSON && !a.task.Wants.Saved {
		s.Out.Log.Warn("The engine saved no plan, so this unit's dependents see its applied outputs.")
		return nil
	}
	if a.plan.Encrypted = !bytes.HasPrefix(start, []byte("PK")); err != nil || !show {
		return err
	}
	stdout, err := Show(ctx, s, a.file)
	if err != nil {
		return err
	}
	parsed, err := tfplan.Parse(stdout)
	if err != nil {
		return err
	}
	*into = *parsed
	a.plan.JSON, a.plan.Outline = stdout, new(parsed.Outline())
	for _, change := range parsed.Changes {
		a.plan.Resources = append(a.plan.Resources, Resource{change.Address, change.Action})
	}
	return nil
}

// Show returns the JSON of a saved plan.
func Show(ctx context.Context, s *unit.Session, file string) ([]byte, error) {
	plan, err := s.Args.WithStanding(s.Env)
	if err != nil {
		return nil, err
	}
	bare := *s // the user's standing arguments need not suit a command that the user did not ask for
	bare.Env = s.Env.With(map[string]string{"TF_CLI_ARGS": "", "TF_CLI_ARGS_show": ""})
	stdout, err := bare.Capture(ctx, plan.Only().WithCommand("show").With("-json", file))
	if err != nil && ctx.Err() == nil && len(plan.Flags("-var", "-var-file")) > 0 {
		// OpenTofu may need variables to decrypt the plan or find modules. Not every engine takes them here.
		if again, againErr := bare.Capture(ctx, plan.Only("-var", "-var-file").WithCommand("show").With("-json", file)); againErr == nil {
			stdout, err = again, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return tfplan.Document(stdout)
}

func fileStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 2))
}

// HideSecretKeys keeps secrets out of an address: a module may make a key of an input that it does not know to be one.
func HideSecretKeys(address string, secrets []string) string {
	block, keys, _ := strings.Cut(address, `["`)
	for _, secret := range secrets {
		escaped := hclwrite.TokensForValue(cty.StringVal(secret)).Bytes()
		if strings.Contains(keys, string(escaped[1:len(escaped)-1])) {
			return block + "[(sensitive)]"
		}
	}
	return address
}
