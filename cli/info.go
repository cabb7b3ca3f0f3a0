package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"furrow/config"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
)

func infoCommand(inv *invocation) *command {
	var completed bool
	return &command{
		name: "info", usage: "Show where a unit runs, and which strict controls there are",
		subcommands: []*command{{
			name: "print", usage: "Prepare a unit's working copy, and print its paths and engine as JSON",
			shared: inv.inspectOptions, ignoresArgs: true,
			action: func(ctx context.Context, _ []string) error { return inv.printInfo(ctx, "print") },
		}, {
			name: "strict", usage: "Show the strict controls",
			subcommands: []*command{{
				name: "list", args: "[NAME]", usage: "List the strict controls, or show one",
				options: []option{{name: "all", value: boolean(&completed),
					usage: "Also list those that refuse what Terragrunt 1.0 has dropped"}},
				action: func(_ context.Context, names []string) error { return inv.listControls(names, completed) },
			}},
		}},
	}
}

// unitInfo is the document of info print. Without its tags it is that of 0.67's terragrunt-info.
type unitInfo struct {
	ConfigPath       string `json:"config_path"`
	DownloadDir      string `json:"download_dir"`
	IamRole          string `json:"iam_role"`
	TerraformBinary  string `json:"terraform_binary"`
	TerraformCommand string `json:"terraform_command"`
	WorkingDir       string `json:"working_dir"`
}

type legacyUnitInfo struct {
	ConfigPath, DownloadDir, IamRole, TerraformBinary, TerraformCommand, WorkingDir string
}

func (inv *invocation) printInfo(ctx context.Context, command string) error {
	r := inv.open(command)
	return inv.eachUnit(ctx, r, func(u *config.Unit) error {
		out := inv.console.Unit(u.Dir)
		defer out.Close()
		out.Stdout = out.Stderr // what hooks print is no part of the document
		job := unit.Job{Unit: u, Args: engine.ParseArgs([]string{command}), Out: out, Many: inv.many(), Mocks: config.UnknownWhenEmpty}
		found, err := r.Runner.Info(ctx, job)
		if err != nil {
			return err
		}
		info := unitInfo{
			ConfigPath:       u.Path,
			DownloadDir:      cmp.Or(r.Settings.Unit.Source.DownloadDir, resolve(u.Dir, found.Config.DownloadDir), filepath.Join(u.Dir, ".terragrunt-cache")),
			IamRole:          found.Config.Role.ARN,
			TerraformBinary:  found.Engine,
			TerraformCommand: command,
			WorkingDir:       found.WorkDir,
		}
		encoder := json.NewEncoder(inv.console.Stdout)
		if command != "print" || !inv.many() || !u.Release(ctx).AtLeast("1.2") { // Terragrunt 1.2 prints one line for each unit
			encoder.SetIndent("", "  ")
		}
		if command == "print" {
			return encoder.Encode(info)
		}
		return encoder.Encode(legacyUnitInfo(info))
	})
}

func (inv *invocation) listControls(names []string, completed bool) error {
	for _, name := range names {
		if !slices.Contains(controlNames(), name) {
			return fmt.Errorf("there is no strict control %q.%s", name, didYouMean("", name, controlNames()))
		}
	}
	table := tabwriter.NewWriter(inv.console.Stdout, 0, 0, 2, ' ', 0)
	for _, c := range controls {
		if slices.Contains(names, c.name) || len(names) == 0 && (completed || !c.completed) {
			status := "Active"
			if c.completed {
				status = "Completed"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", c.name, status, c.explanation())
		}
	}
	return table.Flush()
}
