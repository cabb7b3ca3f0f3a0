package temporal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
)

const workspaceVariable = "TF_WORKSPACE"

// Workspaces finds selections that only this machine's working directories hold.
type Workspaces struct {
	Env         proc.Env
	DownloadDir string                                                    // --download-dir
	WorkDir     func(unitDir, source, downloadDir string) (string, error) // as in config.Services
}

// Selected returns the workspace that `workspace select` left in the unit. It is "" for the default one, and where a
// variable or a hook decides.
func (w Workspaces) Selected(ctx context.Context, u *config.Unit) string {
	if w.Env[workspaceVariable] != "" {
		return ""
	}
	address, sourceErr := u.Source(ctx)
	settings, settingsErr := u.Settings(ctx)
	dir, err := w.WorkDir(u.Dir, address, cmp.Or(w.DownloadDir, settings.DownloadDir))
	if errors.Join(sourceErr, settingsErr, err) != nil {
		return ""
	}
	selected := module.Root{Dir: dir, Env: w.Env}.Workspace()
	if selected == "default" {
		return ""
	}
	tf, _ := u.Terraform(ctx) // if that needs outputs, the selection is reported
	setsVariable := func(extra config.ExtraArguments) bool { return extra.EnvVars[workspaceVariable] != "" }
	if slices.ContainsFunc(slices.Concat(tf.BeforeHooks, tf.AfterHooks), maySelect) || slices.ContainsFunc(tf.ExtraArguments, setsVariable) {
		return ""
	}
	return selected
}

func maySelect(hook config.Hook) bool {
	return slices.ContainsFunc(hook.Execute, func(word string) bool { return strings.Contains(word, "workspace") })
}
