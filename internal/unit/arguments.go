package unit

import (
	"maps"
	"path/filepath"
	"slices"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
)

func extraFor(tf config.Terraform, command string) []config.ExtraArguments {
	return slices.DeleteFunc(slices.Clone(tf.ExtraArguments), func(extra config.ExtraArguments) bool {
		return !slices.Contains(extra.Commands, command)
	})
}

func extraEnv(tf config.Terraform, command string) map[string]string {
	env := map[string]string{}
	for _, extra := range extraFor(tf, command) {
		maps.Copy(env, extra.EnvVars)
	}
	return env
}

// As returns the session as it would be for another command: with that command's extra_arguments, env_vars included.
func (s *Prepared) As(args engine.Args) *Prepared {
	other := *s
	other.Args, other.Env = s.withExtraArguments(args), s.Env.With(extraEnv(s.Config.Terraform, args.Command()))
	return &other
}

// withExtraArguments puts the unit's extra_arguments before the user's flags. A saved plan has its variables in it.
func (s *Prepared) withExtraArguments(args engine.Args) engine.Args {
	var items []string
	for _, extra := range extraFor(s.Config.Terraform, args.Command()) {
		items = append(items, extra.Arguments...)
		for _, file := range lastOfEach(extra.RequiredVarFiles) {
			items = append(items, "-var-file="+file)
		}
		for _, file := range lastOfEach(extra.OptionalVarFiles) {
			if path, ok := s.findFile(file); ok && file != "" {
				items = append(items, "-var-file="+path)
			}
		}
	}
	items = slices.DeleteFunc(items, func(item string) bool { return item == "" }) // as a condition gives for no flag
	if args.SavedPlan() != "" {
		items = engine.ParseArgs([]string{"apply"}).With(items...).Without("-var", "-var-file").List()[1:]
	}
	return args.WithFirst(items...)
}

// findFile looks for an optional var file where Terragrunt does, from the process's directory. The engine reads a
// relative path from the working directory, so one that it would miss there is made absolute.
func (s *Prepared) findFile(path string) (string, bool) {
	if filepath.IsAbs(path) {
		return path, files.Exists(path)
	}
	fromProcess := filepath.Join(s.runner.settings.ProcessDir, path)
	if files.Exists(filepath.Join(s.Dir, path)) {
		return path, files.Exists(fromProcess)
	}
	return fromProcess, files.Exists(fromProcess)
}

func lastOfEach(items []string) []string {
	var kept []string
	for i, item := range items {
		if !slices.Contains(items[i+1:], item) {
			kept = append(kept, item)
		}
	}
	return kept
}
