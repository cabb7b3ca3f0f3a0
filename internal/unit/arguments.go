package unit

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit/workdir"
)

// invoke builds the engine call for a command line in a unit's working directory. It is the one place where the command
// line, extra_arguments and TF_CLI_ARGS come together.
func (r *Runner) invoke(e engine.Engine, dir string, env proc.Env, tf config.Terraform, commandLine engine.Args) (engine.Invocation, error) {
	extra := r.extraArgs(dir, tf, commandLine.Command())
	if commandLine.SavedPlan() != "" { // it has its variables in it
		extra = extra.Without(engine.VariableFlags()...)
	}
	return e.Invoke(dir, env.With(extraEnv(tf, commandLine.Command())), commandLine.WithFirst(extra.List()[1:]...))
}

// invokeFor is invoke for a job. A plan in a review also gets the variables that only the reviewed command would have,
// from extra_arguments or from the environment.
func (r *Runner) invokeFor(job Job, e engine.Engine, dir string, env proc.Env, tf config.Terraform, commandLine engine.Args) (engine.Invocation, error) {
	call, err := r.invoke(e, dir, env, tf, commandLine)
	if err != nil || job.Shows == "" || commandLine.Command() != "plan" {
		return call.With(job.confine(call.Args)), err
	}
	shown, err := r.invoke(e, dir, call.Env, tf, engine.ParseArgs([]string{job.Shows}))
	if err != nil {
		return call, err
	}
	lacking := shown.Args.Only(engine.VariableFlags()...)
	for _, name := range engine.VariableFlags() {
		lacking = lacking.WithoutValues(name, func(value string) bool { return slices.Contains(call.Args.Values(name), value) })
	}
	call, err = r.invoke(e, dir, env, tf, commandLine.WithFirst(lacking.CommandLine().FlagList()...))
	call.Env, call.Args = shown.Env, call.Args.WithFromEnv(lacking.FromEnv().FlagList()...)
	return call, err
}

// confine drops the flags with which a job that observes would write, or would plan something else than its code. A job
// in a Scratch also loses those that reach the unit's own state, or leave a part of its code out.
func (j Job) confine(args engine.Args) engine.Args {
	if j.observes {
		args = args.Without("-migrate-state", "-force-copy", "-out", "-json-into", "-generate-config-out", "-destroy", "-refresh-only", "-replace", "-invoke")
	}
	if j.scratch != nil {
		args = args.Without("-backend-config", "-state", "-state-out", "-backup").Without(engine.TargetingFlags()...)
	}
	return args
}

// extraArgs returns a command with the arguments that a unit's extra_arguments give it.
func (r *Runner) extraArgs(dir string, tf config.Terraform, command string) engine.Args {
	extra := engine.ParseArgs([]string{command})
	for _, block := range extraFor(tf, command) {
		// A condition gives an empty item for no flag.
		extra = extra.With(slices.DeleteFunc(slices.Clone(block.Arguments), func(item string) bool { return item == "" })...)
		for _, file := range lastOfEach(block.RequiredVarFiles) {
			extra = extra.With("-var-file=" + file)
		}
		for _, file := range lastOfEach(block.OptionalVarFiles) {
			if path, ok := r.findVarFile(dir, file); ok && file != "" {
				extra = extra.With("-var-file=" + path)
			}
		}
	}
	return extra
}

// Args returns the arguments that the engine will act on in a unit, without preparing it. It leaves out what cannot be
// told yet, which the unit's run then reports.
func (r *Runner) Args(ctx context.Context, job Job) engine.Args {
	extra, _ := job.Unit.ExtraArguments(ctx, job.Args.Command())
	call, _ := r.invoke(engine.Engine{}, job.Unit.Dir, r.services.Env, config.Terraform{ExtraArguments: extra}, job.Args)
	return call.Args
}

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

// findVarFile looks for an optional var file where Terragrunt does, from the process's directory. The engine reads a
// relative path from its working directory, so one that it would miss there is made absolute.
func (r *Runner) findVarFile(dir, path string) (string, bool) {
	fromProcess := files.From(r.settings.ProcessDir, path)
	if filepath.IsAbs(path) || files.Exists(filepath.Join(dir, path)) {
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

// initArgs adds to the arguments of an init the settings of a remote_state that generates no file.
func initArgs(args engine.Args, remote *config.RemoteState) engine.Args {
	if remote == nil || remote.Generate != nil {
		return args
	}
	return args.WithFirst(backend.InitArgs(remote.Backend, remote.Config)...)
}

// home is the directory of the unit's configuration file, unless --config named a file outside the start directory.
func (r *Runner) home(unit *config.Unit) string {
	if unit.Path == r.settings.ConfigFile {
		return r.settings.StartDir
	}
	return unit.Dir
}

// sourceSpec says where the job's unit gets its module from, and where that goes.
func (r *Runner) sourceSpec(job Job, cfg *config.Config, env proc.Env) (workdir.Spec, error) {
	tf := cfg.Terraform
	address, err := r.settings.Source.Overrides.Apply(tf.Source, job.Many)
	return workdir.Spec{
		UnitDir: r.home(job.Unit), ConfigFile: job.Unit.Path, Source: address, Replaced: address != tf.Source,
		DownloadDir: cmp.Or(r.settings.Source.DownloadDir, cfg.DownloadDir),
		Include:     tf.IncludeInCopy, Exclude: tf.ExcludeFromCopy,
		Update: r.settings.Source.Update, Legacy: r.settings.Legacy, Hooked: len(tf.BeforeHooks)+len(tf.AfterHooks) > 0, Env: env,
	}, err
}
