package cli

import "context"

func dagCommand(inv *invocation) *command {
	return &command{
		name: "dag", usage: "Show the dependency graph",
		subcommands: []*command{{
			name: "graph", usage: "Print the dependency graph in Graphviz's DOT language",
			options: inv.readOnlyOptions(),
			action:  func(ctx context.Context, _ []string) error { return inv.printGraph(ctx) },
		}},
	}
}

// printGraph serves dag graph, and 0.67's graph-dependencies.
func (inv *invocation) printGraph(ctx context.Context) error { return errNotWired }

// printGroups serves 0.67's output-module-groups.
func (inv *invocation) printGroups(ctx context.Context, destroy bool) error { return errNotWired }
