package unit

import (
	"context"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tfmodule"
)

// renderingAgain repeats an init that downloaded a module and then refused the guard in its call, after a render that
// can see the download.
func (s *Session) renderingAgain(ctx context.Context, probed map[string]cty.Value, init func(context.Context) error) error {
	err := init(ctx)
	if s.Rendered == nil || !tfmodule.RefusedDependsOn(err) {
		return err
	}
	if s.render(ctx, probed) != nil || s.Rendered == nil || !s.Rendered.Changed {
		return err
	}
	s.Out.Log.Info("That module configures providers itself. Running init again, without the guard in its depends_on.")
	return init(ctx)
}
