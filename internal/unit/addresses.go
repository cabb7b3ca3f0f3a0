package unit

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/render"
)

// Users name groups and their items as they would under for_each, and the engine knows only rendered blocks. Arguments
// are translated just before each engine call, so that an approval holds the addresses that the user gave.

// withItemFlags translates the addresses in the flags that limit a plan or force a replacement.
func (p *Prepared) withItemFlags(args engine.Args) engine.Args {
	addresses := p.lastRender().Addresses
	args = p.withItemReplacements(args)
	if given := p.flagAddresses(args, "-target"); len(given) > 0 {
		writes := args.Is(engine.Plans) && !args.Destroys() && !args.Has("-refresh-only")
		args = withAddresses(args, "-target", given, addresses.Targets(given, writes))
	}
	if given := p.flagAddresses(args, "-exclude"); len(given) > 0 {
		args = withAddresses(args, "-exclude", given, addresses.Exclusions(given, args.Destroys()))
	}
	return args
}

func (p *Prepared) withItemReplacements(args engine.Args) engine.Args {
	var rendered []string
	for _, address := range args.Values("-replace") {
		rendered = append(rendered, p.lastRender().Addresses.Rendered(address)...)
	}
	return withAddresses(args, "-replace", args.Values("-replace"), rendered)
}

// flagAddresses lists the values of -target or -exclude, and the lines of the files that OpenTofu reads for that flag. It
// lists none if a file cannot be read, which the engine reports.
func (p *Prepared) flagAddresses(args engine.Args, flag string) []string {
	addresses := args.Values(flag)
	for _, name := range args.Values(flag + "-file") {
		text, err := os.ReadFile(p.argumentPath(name))
		if err != nil || !p.call.Engine.OpenTofu {
			return nil
		}
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				addresses = append(addresses, line)
			}
		}
	}
	return addresses
}

// withAddresses gives a flag other values than were given.
func withAddresses(args engine.Args, flag string, given, wanted []string) engine.Args {
	if slices.Equal(given, wanted) {
		return args
	}
	items := make([]string, len(wanted))
	for i, address := range wanted {
		items[i] = flag + "=" + address
	}
	return args.Without(flag, flag+"-file").With(items...)
}

// refuseGroupFlags is for a hook, which cannot change the engine's arguments. The engine would match nothing, and succeed.
func (p *Prepared) refuseGroupFlags() error {
	for _, flag := range []string{"-target", "-exclude", "-replace"} {
		for _, address := range p.flagAddresses(p.call.Args, flag) {
			if items := p.lastRender().Addresses.Rendered(address); items[0] != address {
				return fmt.Errorf("%s=%s names a group, which the engine does not know: run the command with furrow, "+
					"or give rendered addresses such as %s", flag, address, items[0])
			}
		}
	}
	return nil
}

// withItemOperands translates the addresses that a command takes as its operands. Moving a group takes several calls.
func (p *Prepared) withItemOperands(ctx context.Context, args engine.Args) (calls []engine.Args, _ error) {
	operands, command := args.Positional(), strings.TrimSpace(args.Command()+" "+args.Subcommand())
	takesOne := slices.Contains([]string{"import", "taint", "untaint", "state show"}, command)
	takesMany := slices.Contains([]string{"state list", "state ls", "state rm", "state remove"}, command)
	moves := (command == "state mv" || command == "state move") && len(operands) == 2
	if len(operands) == 0 || !takesOne && !takesMany && !moves || p.rendered == nil && (command == "import" || !p.hadGroups(ctx)) {
		return []engine.Args{args}, nil
	}
	addresses, translate := p.lastRender().Addresses, render.Addresses.Rendered
	if command != "import" { // an import has just rendered, and the other commands have not
		var err error
		if addresses, err = p.storedAddresses(ctx, operands); err != nil {
			return nil, err
		}
		translate = render.Addresses.Stored
	}
	switch {
	case moves:
		for _, move := range addresses.Moves(operands[0], operands[1], args.Has("-state-out")) {
			calls = append(calls, args.WithPositional(move.From, move.To))
		}
		return calls, nil
	case takesMany:
		var items []string
		for _, operand := range operands {
			items = append(items, translate(addresses, operand)...)
		}
		return []engine.Args{args.WithPositional(items...)}, nil
	}
	items := translate(addresses, operands[0])
	if len(items) > 1 {
		return nil, fmt.Errorf("%s has %d items, and %s takes one: add its key", operands[0], len(items), command)
	}
	if others := addresses.Namesakes(items[0]); command == "import" && len(others) > 0 {
		return nil, fmt.Errorf("nothing was imported, because the next apply would take the object for that of %s, whose name is spelled like %s: "+
			"use an import block", others[0], operands[0])
	}
	return []engine.Args{args.WithPositional(append(items, operands[1:]...)...)}, nil
}

// hadGroups reports whether the state of a module without templates still has items. The engine reports a state that
// cannot be read.
func (p *Prepared) hadGroups(ctx context.Context) bool {
	file, err := p.readPlainState(ctx)
	return err == nil && render.HasRoster(file)
}

// storedAddresses serves the commands that work on the state alone, for which nothing is rendered. The state knows the
// groups as they were last applied. If an operand names a block of a template, a draft adds the items since then.
func (p *Prepared) storedAddresses(ctx context.Context, operands []string) (render.Addresses, error) {
	file, err := p.readPlainState(ctx)
	if err != nil {
		return render.Addresses{}, fmt.Errorf("reading the state, to find the items of groups: %w", err)
	}
	isNamed := func(block *hcl.Block) bool {
		return slices.ContainsFunc(operands, func(operand string) bool { return plan.Covers(module.BlockAddress(block), operand) })
	}
	if tree, err := p.module(); err == nil && slices.ContainsFunc(tree.Written.TemplateBlocks(), isNamed) {
		hook := p.preRender()
		hook.State, hook.Provisional, hook.Log = file, true, nil
		if draft, err := hook.Draft(ctx); err == nil && draft != nil && !draft.Kept { // the templates may be broken
			return draft.Addresses, nil
		}
	}
	return render.StoredAddresses(file), context.Cause(ctx)
}
