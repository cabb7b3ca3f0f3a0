package relay

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/sys/cliconfig"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
)

// This file decides whether a call may go through the relay. Each error completes "The relay is left out, because".

// usesProviders reports whether the call is one that the relay knows, in a directory that has providers.
func usesProviders(call engine.Invocation) bool {
	return slices.Contains([]string{"plan", "apply", "destroy", "refresh", "import", "validate", "show"}, call.Args.Command()) &&
		files.Exists(module.Root{Dir: call.Dir}.Path(module.LockFile))
}

// Serves reports whether a call's engine and environment allow the relay. A unit's code may still rule it out.
func (r *Relay) Serves(call engine.Invocation) bool {
	_, err := r.identify(call)
	return err == nil && checkCall(call) == nil
}

// admit makes the checks that the engine skips for reattached providers, and describes the server's job.
func (r Route) admit(call engine.Invocation) (job, *code, error) {
	pins := module.ReadPins(call.Dir)
	if len(pins) == 0 {
		return job{}, nil, errors.New("the lock file names no provider")
	}
	if err := checkCall(call); err != nil {
		return job{}, nil, err
	}
	openTofu, err := r.Relay.identify(call)
	if err != nil {
		return job{}, nil, err
	}
	root := module.Root{Dir: call.Dir, Env: call.Env, OpenTofu: openTofu, Cache: r.Files}
	if err := checkOverrides(root); err != nil {
		return job{}, nil, err
	}
	code, err := readCode(root, call.Args)
	if err == nil {
		err = code.check(call.Args, pins)
	}
	if err != nil {
		return job{}, nil, err
	}
	// A provider that the engine started itself would inherit the variable, so the relay serves all or none.
	j := job{CacheDir: r.Relay.cache.dir, LargeSchema: r.Relay.largeSchema}
	for _, pin := range pins {
		program, checksum, err := r.Relay.verify(root, pin)
		if err != nil {
			return job{}, nil, fmt.Errorf("%s cannot be verified: %w", pin.Source, err)
		}
		j.Providers = append(j.Providers, providerJob{
			Source: pin.Source, Program: program, SchemaKey: schemaKey(checksum, call.Env), Instances: code.instances(pin),
		})
	}
	return j, code, nil
}

func checkCall(call engine.Invocation) error {
	if call.Env[variable] != "" {
		return errors.New(variable + " is set")
	}
	for _, name := range []string{"TF_LOG", "TF_LOG_CORE", "TF_LOG_PROVIDER"} {
		if level := call.Env[name]; level != "" && !strings.EqualFold(level, "off") {
			return errors.New(name + " is set, and the engine logs only the providers that it starts")
		}
	}
	// Each of these makes the engine read other code than the root module's, or none.
	if flags := call.Args.Only("-chdir", "-config", "-module", "-plan", "-query", "-help", "-h", "-version").FlagList(); len(flags) > 0 {
		return errors.New("a flag changes which code the engine reads")
	}
	return nil
}

func checkOverrides(root module.Root) error {
	env := proc.Env{}
	for _, name := range []string{"TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"} {
		if path := root.Env[name]; path != "" {
			env[name] = root.Path(path)
		}
	}
	config, err := cliconfig.Load(root.Env.With(env), root.OpenTofu)
	if err == nil && config.DevOverrides {
		return errors.New("the CLI configuration has dev_overrides")
	}
	return err
}
