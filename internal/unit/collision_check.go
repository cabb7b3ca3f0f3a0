package unit

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
)

// CollisionCheck looks for collisions before an engine call in an initialized root module.
type CollisionCheck struct {
	Root   module.Root
	Engine string
	// Expanded holds the addresses of the blocks that expand made.
	Expanded []string
	Log      *slog.Logger
}

// Before fails if the call would apply or plan a collision among expanded blocks, and warns if it would apply any other.
// That costs a plan without refresh and a show, or only the show for a saved plan, where a collision is possible at all.
func (c CollisionCheck) Before(ctx context.Context, args engine.Args) error {
	concerned := args.Command() == "apply" || args.Command() == "plan" && len(c.Expanded) > 0
	if !concerned || args.Destroys() || args.Has("-refresh-only") || !mayCollide(c.Root) {
		return nil
	}
	collisions, err := c.planAndFind(ctx, args)
	if err != nil { // the call itself will say what is wrong, and better
		c.Log.Debug("Not checked for files with several writers: " + err.Error())
		return context.Cause(ctx)
	}
	return c.report(collisions)
}

// Possible reports whether the module's source allows two writers of one path at all.
func (c CollisionCheck) Possible() bool { return mayCollide(c.Root) }

// In is Before for a plan that has been made, of which it takes the JSON.
func (c CollisionCheck) In(planJSON []byte) error {
	collisions, err := findCollisions(planJSON, c.Root.Dir)
	if err != nil {
		return err
	}
	return c.report(collisions)
}

func (c CollisionCheck) report(collisions []collision) error {
	var errs []error
	for _, found := range collisions {
		if found.involves(c.Expanded) {
			errs = append(errs, errors.New(found.String()))
		} else {
			c.Log.Warn(found.String())
		}
	}
	return errors.Join(errs...)
}

// planAndFind reads the saved plan that args name, or else one that it makes.
func (c CollisionCheck) planAndFind(ctx context.Context, args engine.Args) ([]collision, error) {
	plan := args.SavedPlan()
	if plan == "" {
		private, err := os.MkdirTemp("", "furrow-plan-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(private) }()
		plan = filepath.Join(private, "plan")
		if args, err = args.WithStanding(c.Root.Env); err != nil {
			return nil, err
		}
		planning := args.Only(append(engine.TargetingFlags(), "-var", "-var-file", "-state")...).WithCommand("plan")
		if _, err := c.run(ctx, planning.With("-refresh=false", "-lock=false", "-input=false", "-out="+plan)); err != nil {
			return nil, err
		}
	}
	text, err := c.run(ctx, engine.ParseArgs([]string{"show", "-json", plan}))
	if err != nil {
		return nil, err
	}
	return findCollisions(text, c.Root.Dir)
}

func (c CollisionCheck) run(ctx context.Context, args engine.Args) ([]byte, error) {
	env := engine.WithoutStanding(c.Root.Env, "plan", "show")
	return proc.Output(ctx, proc.Command{Path: c.Engine, Args: args.List(), Dir: c.Root.Dir, Env: env})
}
