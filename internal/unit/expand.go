package unit

import (
	"context"
	"errors"
	"fmt"
	"io"

	"furrow/hooks"
	"furrow/internal/sys/files"
	"furrow/internal/unit/workdir"
)

// ExpandMode says what the expand command does with a render.
type ExpandMode int

// The modes.
const (
	ExpandWrite ExpandMode = iota // bring the folder up to date, or fail and leave its files as they were
	ExpandPrint                   // print the files, and each patch as a diff
	ExpandCheck                   // print how the folder differs from the render
)

// ErrOutdated is the result of an ExpandCheck that found a difference.
var ErrOutdated = errors.New("the rendered files are out of date: run furrow expand")

// Expand renders the templates of a unit in its working directory. What it prints goes to w.
func (r *Runner) Expand(ctx context.Context, job Job, mode ExpandMode, w io.Writer) error {
	return r.inspect(ctx, job, func(p *Prepared) error { return p.expand(ctx, mode, w) })
}

func (p *Prepared) expand(ctx context.Context, mode ExpandMode, w io.Writer) error {
	if p.stored.need = neededForProbes; mode == ExpandWrite {
		p.stored.need = neededForSafety
		rendered, err := p.renderWhole(ctx, false)
		if err == nil {
			p.log().Info(p.summary(rendered))
			if p.stored.file == nil && p.lastRender().NeedsState {
				p.log().Warn("The engine will not plan with this render, which needs the state. Run init, and then run furrow expand again.")
			}
		}
		return err
	}
	if err := p.checkPlainFiles(); err != nil {
		return err
	}
	// A draft writes nothing. The files go to disk for a while only if a probe or a download needs init.
	rendered, err := p.preRender().Draft(ctx)
	if err == nil && p.hidesTemplates() || err == nil && rendered != nil && (len(rendered.Probes)+len(rendered.Deferred) > 0 || mode == ExpandCheck && rendered.LacksDownloads) {
		rendered, err = p.renderWhole(ctx, true)
	}
	switch {
	case err != nil:
		return err
	case mode == ExpandPrint:
		return p.printRender(ctx, rendered, w)
	}
	return p.checkRender(rendered, w)
}

// renderWhole renders, and probes for as long as that tells more. It never applies. After an error, or with undo, it puts
// furrow's files back as they were. It returns nil if there are no templates.
func (p *Prepared) renderWhole(ctx context.Context, undo bool) (_ *hooks.Rendered, err error) {
	before, err := workdir.OpenLedger(p.call.Dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil || undo {
			err = errors.Join(err, before.Restore())
		}
	}()
	if err := p.render(ctx, nil); err != nil {
		return nil, err
	}
	// A module that was never initialized stays so if it can.
	eager := p.bare != nil && (p.bare.Hooked || files.Exists(p.root().DataPath(".")))
	if first := p.rendered; p.hidesTemplates() || first != nil && (eager || len(first.Children) > 0 || len(first.Patches)+len(first.Probes) > 0 || first.LacksDownloads || p.stored.file == nil && p.requiresState()) {
		err = p.withSecondRender(ctx, nil, p.ready)
	} else {
		err = p.patch()
	}
	if err == nil {
		err = p.finishRender(ctx, nil, p.ready)
	}
	if err != nil || p.call.Args.Command() == "validate" { // that needs no state and no credentials, and a probe would
		return p.rendered, err
	}
	s, err := planner{Prepared: p}.probe(ctx)
	if err == nil && len(s.Deferred) > 0 && !p.call.Args.Destroys() { // a destroy finds the instances of a deferred block in the state
		err = fmt.Errorf("%s cannot be rendered yet: %s. Run `furrow apply`, which applies the unit in stages", s.Deferred[0].Address, s.Deferred[0].Reason)
	}
	return p.rendered, err
}
