package temporal

import (
	"fmt"

	"furrow/internal/tf/engine"
)

// kindOf is the word for a command that may show in Temporal.
func kindOf(args engine.Args) string {
	if args.Is(engine.ReadOnly | engine.Applies) {
		return args.Command()
	}
	return "run"
}

// isRepeatable reports whether a command may be started again when nobody knows how far it came.
func isRepeatable(args engine.Args) bool {
	return args.Is(engine.ReadOnly)
}

// printsDocuments reports whether a unit's output must not be mixed with another's.
func printsDocuments(args engine.Args) bool {
	return args.Is(engine.Document | engine.Pipes)
}

// interrupted tells the user what to do about a command that may have changed something and did not end.
func interrupted(args engine.Args, why string) string {
	return fmt.Sprintf("interrupted: %s during %s, which is not started again by itself.\n"+
		"Make sure that the engine has stopped on that machine. If the state is still locked, release it with `furrow force-unlock`.\n"+
		"If the worker's checkout has an errored.tfstate, save it with `furrow state push`.\n"+
		"Then plan the unit, import what was created but not recorded, and run it again", why, args.Command())
}
