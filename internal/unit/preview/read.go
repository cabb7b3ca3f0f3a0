package preview

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"furrow/internal/tf/plan"
)

// read learns from the finished plan what the task wants.
func (t *try) read(ctx context.Context) (err error) {
	var shown plan.Plan
	if t.heard != nil {
		if shown, err = t.readChanges(ctx); err != nil {
			return err
		}
	}
	if t.heard != nil && t.isAppliable() {
		t.plan.File = t.file
	} else {
		t.plan.Close()
	}
	if t.task.Wants.Saved {
		if err := t.readModule(); err != nil {
			return err
		}
	}
	if !t.task.Wants.Outputs || t.given.Destroys() { // extra_arguments or the environment may say so
		return nil
	}
	t.plan.Outputs, t.plan.Reach, err = t.outputs(shown)
	return err
}

func (t *try) isIncomplete() bool { return len(t.plan.Deferred) > 0 }

// isAppliable reports whether the plan may be kept in a form that the engine can apply.
func (t *try) isAppliable() bool { return !t.tentative && (!t.isIncomplete() || t.task.KeepStage) }

// readChanges sums the plan up. It calls "show" only where the printed text cannot tell, and else returns an empty plan.
func (t *try) readChanges(ctx context.Context) (shown plan.Plan, err error) {
	if outline, sure := t.heard.Outline(); sure {
		t.plan.Outline = &outline
	}
	saved, err := t.inspectFile()
	if err == nil && saved && t.needsJSON() {
		shown, err = t.show(ctx)
	}
	if err == nil && t.mayCollide {
		err = t.session.Collisions().In(t.plan.JSON)
	}
	return shown, err
}

// needsJSON reports whether the task wants more than the printed text has told.
func (t *try) needsJSON() bool {
	wants, printed := t.task.Wants, t.plan.Outline
	return wants.JSON || t.mayCollide ||
		wants.Saved && (!t.isAppliable() || t.given.Has("-refresh-only")) ||
		wants.Outputs && (printed == nil || printed.ChangesOutputs || t.isIncomplete())
}

// inspectFile reports whether the engine saved a plan, and notes whether that is encrypted.
func (t *try) inspectFile() (saved bool, err error) {
	if t.file == "" {
		return false, nil
	}
	start, err := fileStart(t.file)
	if errors.Is(err, fs.ErrNotExist) && !t.task.Wants.JSON && !t.task.Wants.Saved {
		t.session.Out.Log.Warn("The engine saved no plan, so this unit's dependents see its applied outputs.")
		return false, nil
	}
	t.plan.Encrypted = !bytes.HasPrefix(start, []byte("PK")) // a plain one is a zip file
	return err == nil, err
}

// show reads the saved plan's JSON, which overrules the printed text.
func (t *try) show(ctx context.Context) (plan.Plan, error) {
	document, err := Show(ctx, t.session, t.file)
	if err != nil {
		return plan.Plan{}, err
	}
	shown, err := plan.Parse(document)
	if err != nil {
		return plan.Plan{}, err
	}
	outline := shown.Outline()
	outline.Changes = outline.Changes || shown.Drifted && t.given.Has("-refresh-only")
	t.plan.JSON, t.plan.Outline = document, &outline
	for _, change := range shown.Changes {
		t.plan.Resources = append(t.plan.Resources, Resource{change.Address, change.Action})
	}
	return *shown, nil
}

// readModule notes what an approval has to know of the module.
func (t *try) readModule() error {
	module, err := load(t.session)
	if err != nil {
		return err
	}
	t.plan.Storable = storable(module, t.plan.Encrypted || module.EncryptsState())
	t.plan.Module, err = takeSurvey(t.session, module).declared()
	return err
}

func fileStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 2))
}
