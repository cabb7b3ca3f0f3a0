package cli

import (
	"bytes"
	"cmp"
	"context"

	"furrow/config"
	"furrow/internal/sys/files"

	"furrow/internal/stack"
)

// renderFlags are those of render, and of 0.67's render-json.
type renderFlags struct {
	format, out            string
	write                  bool
	metadata, noDependents bool
}

func (f *renderFlags) options() []option {
	return withEnvPrefix("TG_RENDER_", []option{
		{name: "format", value: choice(&f.format, "hcl", "json"), usage: "The output's format. The default is hcl"},
		{name: "json", value: shorthand(&f.format, "json"), usage: "The same as --format json"},
		{name: "write", aliases: []string{"w"}, value: boolean(&f.write),
			usage: "Write terragrunt.rendered.hcl or .json beside the configuration, instead of printing"},
		{name: "out", old: "json-out", value: text(&f.out, "FILE"),
			usage: "With --write, the file to write, from the unit's directory"},
		{name: "with-metadata", oldEnv: []string{"TERRAGRUNT_WITH_METADATA"}, value: boolean(&f.metadata),
			usage: "In JSON, say in which file each value was found"},
		{name: "disable-dependent-modules", old: "json-disable-dependent-modules", value: boolean(&f.noDependents),
			hidden: true, controls: []string{"disable-dependent-modules", "deprecated-flags"},
			usage: "Leave dependent_modules out of what render-json writes"},
	}...)
}

func renderCommand(inv *invocation) *command {
	var f renderFlags
	return &command{
		name: "render", usage: "Print a unit's configuration, with includes merged and expressions evaluated",
		options: f.options(), shared: inv.inspectOptions, ignoresArgs: true,
		action: func(ctx context.Context, _ []string) error { return inv.render(ctx, "render", f) },
	}
}

func renderJSONCommand(inv *invocation) *command {
	var f renderFlags
	return &command{
		name: "render-json", usage: "Use render --json --write",
		options: only(f.options(), "out", "with-metadata", "disable-dependent-modules"), shared: inv.inspectOptions,
		action: func(ctx context.Context, _ []string) error {
			f.format, f.write, f.out = "json", true, cmp.Or(f.out, "terragrunt_rendered.json")
			return inv.render(ctx, "render-json", f)
		},
	}
}

func (inv *invocation) render(ctx context.Context, command string, f renderFlags) error {
	f.format = cmp.Or(f.format, "hcl")
	inv.needs(f.write, "without --write", "out")
	inv.needs(f.format == "json", "without --json", "with-metadata")
	inv.needs(command == "render-json", "here: only render-json lists dependents", "disable-dependent-modules")
	r := inv.open(command)
	return inv.eachUnit(ctx, r, func(u *config.Unit) error {
		document, err := inv.document(ctx, r, u, f, command == "render-json")
		if err != nil {
			return err
		}
		if !f.write {
			return inv.print(document)
		}
		return files.Deliver(resolve(u.Dir, cmp.Or(f.out, "terragrunt.rendered."+f.format)), document, 0o600)
	})
}

func (inv *invocation) document(ctx context.Context, r *stack.Repository, u *config.Unit, f renderFlags, legacy bool) ([]byte, error) {
	resolved, err := u.Resolve(ctx, r.Runner, config.MocksWhenEmpty)
	if err != nil {
		return nil, err
	}
	if f.format == "hcl" {
		return resolved.HCL()
	}
	options := config.JSONOptions{Metadata: f.metadata, Legacy: legacy}
	if legacy && !f.noDependents {
		if options.Dependents, err = r.Dependents(ctx, u); err != nil {
			return nil, err
		}
	}
	document, err := resolved.JSON(options)
	return append(bytes.TrimSuffix(document, []byte("\n")), '\n'), err
}
