package preview

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"furrow/internal/tfplan"
	"furrow/internal/unit"
)

// read learns from the finished plan what the task wants, with "show" only where the printed text cannot tell.
func (a *attempt) read(ctx context.Context, s *unit.Session) error {
	plan, wants := a.plan, a.task.Wants
	incomplete := len(plan.Deferred) > 0
	appliable := !a.tentative && (!incomplete || a.task.KeepStage)
	var parsed tfplan.Plan
	if a.heard != nil {
		outline, sure := a.heard.Outline()
		if sure {
			plan.Outline = &outline
		}
		show := wants.JSON || wants.Saved && !appliable || wants.Outputs && (!sure || outline.ChangesOutputs || incomplete)
		if err := a.readFile(ctx, s, show, &parsed); err != nil {
			return err
		}
	}
	if appliable && a.heard != nil {
		plan.File = a.file
	} else {
		plan.Close()
	}
	if wants.Saved || wants.Outputs && incomplete {
		declared, module, err := Declared(s)
		if err != nil {
			return err
		}
		plan.Module, plan.Storable = declared, storable(module, plan.Encrypted || module.EncryptsState())
	}
	switch {
	case !wants.Outputs:
	case incomplete:
		plan.Outputs, plan.Reach = plan.Module.incompleteOutputs(parsed.Outputs, plan.Deferred)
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
	stdout, err := s.Capture(ctx, s.Args.Only().WithCommand("show").With("-json", file))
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

// hideSecretKeys keeps secrets out of addresses: a module may make a key of an input that it does not know to be one.
func hideSecretKeys(resources []Resource, secrets []string) {
	for i, resource := range resources {
		if block, keys, ok := strings.Cut(resource.Address, `["`); ok {
			if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(keys, secret) }) {
				resources[i].Address = block + "[(sensitive)]"
			}
		}
	}
}
