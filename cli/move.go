package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/stack/move"
)

func moveCommand(inv *invocation) *command {
	var resources []string
	var dryRun bool
	return &command{
		name: "move", args: "FROM TO", usage: "Rename a unit with its state, or move resources between two units",
		details: `  furrow move live/db live/data/orders
  furrow move live/app live/network --resource aws_vpc.main --resource module.subnets=module.private`,
		options: []option{
			{name: "resource", env: noEnv, value: list(&resources, "ADDRESS[=NEW]"),
				usage: "Move this resource, module or group, and leave the units where they are"},
			{name: "dry-run", value: boolean(&dryRun), usage: "Prove by plans that the move is safe, and change nothing"},
		},
		shared: func() []option {
			return slices.Concat(only(inv.unitOptions(), "config", "feature", "download-dir", "source-map", "tf-path", "version-manager-file-name"),
				inv.backend.options(), inv.credentials.options(), inv.providers.options())
		},
		action: func(ctx context.Context, paths []string) error {
			if len(paths) != 2 {
				return fmt.Errorf("name two folders, as in %s move old-unit new-unit", programName)
			}
			m := move.Move{Settings: inv.settings(), Console: inv.console, From: inv.path(paths[0]), To: inv.path(paths[1]), DryRun: dryRun}
			m.Settings.Unit.ConfigFile = ""
			words := []string{programName, "move", m.From, m.To}
			for _, text := range resources {
				resource, err := move.ParseResource(text)
				if err != nil {
					return fmt.Errorf("--resource: %w", err)
				}
				m.Resources = append(m.Resources, resource)
			}
			words = append(words, retype(inv.line.flags, "working-dir")...)
			for i, word := range words {
				words[i] = shellWord(word)
			}
			if workspace := inv.env["TF_WORKSPACE"]; workspace != "" {
				words = slices.Insert(words, 0, "TF_WORKSPACE="+shellWord(workspace))
			}
			m.Command = strings.Join(words, " ")
			return m.Run(ctx)
		},
	}
}
