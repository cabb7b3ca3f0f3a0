package unit

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
	"furrow/render"
)

// Only the state tells which items have left their lists, so a render for a command that uses the state is given it.
// Where furrow can read it directly, that happens before the first render. Otherwise the engine prints it after init,
// and the templates are rendered again.

// renderState is the state for which the directory is rendered.
type renderState struct {
	need stateNeed
	// hadTemplates says that a module without templates may have furrow's records in its state.
	hadTemplates bool

	peeked  bool
	file    *state.File // nil while it is not known
	address string      // of the place that file comes from
}

// stateNeed says when a state that cannot be read is an error.
type stateNeed int

const (
	neededAlways    stateNeed = iota // the engine is about to run
	neededForSafety                  // the files are for later, and most renders are safe without the state
	neededForProbes                  // the files are only shown
)

// forget has the state read again, after something that may have changed it.
func (s *renderState) forget() { s.peeked, s.file = false, nil }

// usesState reports whether the call may evaluate the module against its state, or installs what such a call needs.
func (p *Prepared) usesState() bool {
	args := p.call.Args
	return !args.Is(engine.NoBackend|engine.IgnoresCode) && !args.TurnsOff("-backend") && args.SavedPlan() == ""
}

// requiresState reports whether the latest render must not stand without the state.
func (p *Prepared) requiresState() bool {
	last := p.lastRender()
	return p.usesState() && (p.stored.need == neededAlways || len(last.Probes) > 0 ||
		p.stored.need == neededForSafety && last.NeedsState && !last.LacksDownloads)
}

// stateForRender returns the state as far as it is known, without starting the engine.
func (p *Prepared) stateForRender(ctx context.Context) *state.File {
	switch {
	case p.call.Args.Command() == "test": // each test begins with an empty state
		return state.None()
	case !p.usesState():
		return nil
	case !p.stored.peeked:
		p.peekState(ctx)
	}
	return p.stored.file
}

// peekState tries to read the state directly, also before init. A unit without templates is spared the request.
// If it once had some, the engine refuses to run, and retireRecords tries again. A hook gets no second try, so it always reads.
func (p *Prepared) peekState(ctx context.Context) {
	p.stored.peeked = true
	written, diags := p.root().Load(".")
	if diags.HasErrors() {
		return // the render or the engine says why
	}
	if len(written.Templates) == 0 && (p.stored.need == neededForSafety || files.Exists(filepath.Join(p.call.Dir, render.ItemsFileName))) {
		p.stored.hadTemplates = true
	}
	l := p.locateBeforeInit(written)
	if len(written.Templates) == 0 && !p.stored.hadTemplates && p.bare == nil && l.Kind() != state.Local {
		return
	}
	reader := stateReader{runner: p.runner, engine: p.call.Engine}
	if file, done, err := reader.readDirectly(ctx, l); done && err == nil && !file.Opaque() {
		p.stored.file, p.stored.address = file, l.Address()
	}
}

// locateBeforeInit says where the call will find its state, in a directory that may not be initialized for it yet.
func (p *Prepared) locateBeforeInit(written *module.Module) state.Location {
	evidence := state.Evidence{Call: p.call, Initialized: p.bare != nil}
	init, err := p.initCall()
	switch {
	case err != nil || p.bare != nil && p.lacksBackend(written):
		return state.Location{Why: "the directory is not initialized"}
	case p.call.Args.Command() == "init":
		init.Args = initArgs(p.call.Args, p.config.RemoteState)
	}
	evidence.Init = init.Args
	evidence.Declare(written.Backend())
	return state.Locate(evidence)
}

// lacksBackend reports whether a module declares a backend that no init has configured.
func (p *Prepared) lacksBackend(m *module.Module) bool {
	record, _ := state.ReadRecord(p.root().DataPath(".")) // the engine reports a damaged one
	return m.Backend() != nil && record.Type == ""
}

// readRenderState reads the state of the initialized directory, and reports whether the latest render had another or none.
func (p *Prepared) readRenderState(ctx context.Context) (differs bool, _ error) {
	if !p.usesState() || p.awaitsRender() || p.rendered == nil && !p.stored.hadTemplates || p.rendered != nil && p.rendered.Kept {
		return false, nil
	}
	if tree, err := p.module(); err != nil || p.lacksBackend(tree.Rendered) {
		differs, p.stored.file = p.stored.file != nil, nil
		return differs, nil
	}
	address := p.locate(p.call).Address()
	if p.stored.file != nil && p.stored.address == address {
		return false, nil
	}
	file, err := p.readPlainState(ctx)
	switch {
	case err == nil:
		p.stored.file, p.stored.address = file, address
		return true, nil
	case p.requiresState():
		return false, fmt.Errorf("reading the state, which tells the items that have left their lists: %w", err)
	case p.rendered != nil:
		p.log().Warn("Rendered without the state, which could not be read: " + err.Error())
	}
	return false, context.Cause(ctx)
}

// readPlainState is readState for a caller that needs the resources. The engine decrypts them if it has to.
func (p *Prepared) readPlainState(ctx context.Context) (*state.File, error) {
	reader := stateReader{runner: p.runner, engine: p.call.Engine}
	if file, done, err := reader.readDirectly(ctx, p.locate(p.call)); done && err == nil && !file.Opaque() {
		return file, nil
	}
	return reader.decode(p.output(ctx, p.stateCall("pull")))
}

// retireRecords calls work, and repeats it if the engine met furrow's records in the state of a module that no longer
// has templates. The engine finds that before it changes anything.
func (p *Prepared) retireRecords(ctx context.Context, work func() error) error {
	failure := work()
	if p.rendered != nil || !slices.ContainsFunc(engine.Diagnostics(failure), func(d engine.Diagnostic) bool { return render.NeedsRender(d.Detail) }) {
		return failure
	}
	p.log().Info("This unit had templates. Rendering what the engine needs to remove furrow's records, and trying again.")
	p.stored.hadTemplates = true
	if err := p.renderReady(ctx, nil); err != nil {
		return err
	}
	if p.rendered == nil {
		return failure
	}
	return work()
}

// anchorImport follows an import that may have been the first thing to write the state. Without the anchor, an engine that
// ran without a render would destroy the imported object.
func (p *Prepared) anchorImport(ctx context.Context, args engine.Args) error {
	if args.Has("-help") || len(p.lastRender().Addresses.Records()) == 0 || render.HasObject(p.stored.file, render.AnchorAddress) {
		return nil
	}
	if _, err := p.output(ctx, p.call.With(args.With("-input=false").WithPositional(render.AnchorAddress, "anchor"))); err != nil {
		p.log().Warn("Until the next apply, the engine can run here without a render: " + err.Error())
	}
	return context.Cause(ctx)
}
