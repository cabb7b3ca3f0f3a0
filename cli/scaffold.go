package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/scaffold"
	"furrow/internal/scaffold/boilerplate"
	"furrow/internal/stack"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
)

// scaffoldFlags are those of scaffold, of which catalog takes some.
type scaffoldFlags struct {
	vars                                                map[string]string
	varFiles                                            []string
	outputFolder, rootFileName                          string
	noIncludeRoot, noShell, noHooks, noDependencyPrompt bool
}

func (f *scaffoldFlags) options() []option {
	return []option{
		{name: "var", value: pairs(&f.vars, "NAME=VALUE", strings.Cut), usage: "Set a variable of the template"},
		{name: "var-file", value: list(&f.varFiles, "FILE"), usage: "Read variables of the template from a YAML file"},
		{name: "output-folder", env: noEnv, value: text(&f.outputFolder, "DIR"), usage: "Write the unit there instead of in the working directory"},
		{name: "root-file-name", value: text(&f.rootFileName, "NAME"), usage: "The file that the unit includes, and that holds the catalog block"},
		{name: "no-include-root", value: boolean(&f.noIncludeRoot), usage: "Write no include block"},
		{name: "no-shell", value: boolean(&f.noShell), usage: "Run no program for a template's shell function"},
		{name: "no-hooks", value: boolean(&f.noHooks), usage: "Run none of a template's hooks"},
		{name: "no-dependency-prompt", value: boolean(&f.noDependencyPrompt), usage: "Render the templates that a template depends on without asking"},
	}
}

func scaffoldCommand(inv *invocation) *command {
	var flags scaffoldFlags
	return &command{
		name: "scaffold", args: "MODULE [TEMPLATE]", usage: "Write a new unit for a module",
		details: "MODULE and TEMPLATE are sources. A git repository or registry module without a version gets its newest release. " +
			"TEMPLATE is a folder in the format of Boilerplate.",
		options: slices.Concat(flags.options(), only(inv.config.options(), "feature"), ignored("scaffold touches no backend", inv.backend.options()...)),
		action: func(ctx context.Context, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return errors.New("scaffold takes the source of a module, and optionally that of a template; see scaffold --help")
			}
			r := inv.open("scaffold")
			settings, err := scaffold.NearestCatalog(ctx, r.Loader, inv.dir, flags.rootFileName)
			if err != nil {
				return err
			}
			return inv.scaffold(ctx, r, flags, settings, args[0], strings.Join(args[1:], ""))
		},
	}
}

func (inv *invocation) scaffold(ctx context.Context, r *stack.Repository, flags scaffoldFlags, settings config.Catalog, module, template string) error {
	request := scaffold.Request{
		Dir: inv.dir, OutputDir: files.From(inv.dir, flags.outputFolder), Log: inv.log,
		Module: module, Template: template, DefaultTemplate: settings.DefaultTemplate,
		RootFileName: flags.rootFileName, NoIncludeRoot: flags.noIncludeRoot, VarFiles: flags.varFiles, Vars: flags.vars,
	}
	written, err := scaffold.Run(ctx, r.Fetcher, boilerplate.Renderer{
		Person: inv.console, Env: inv.env, Output: inv.console.Stderr, NoDependencyPrompt: flags.noDependencyPrompt,
		NoShell: flags.noShell || settings.NoShell, NoHooks: flags.noHooks || settings.NoHooks,
	}, request)
	for _, file := range written {
		inv.log.Info("Wrote " + file)
	}
	return err
}

func catalogCommand(inv *invocation) *command {
	var flags scaffoldFlags
	var ignoreFile, format string
	return &command{
		name: "catalog", args: "[REPOSITORY...]", usage: "List the modules of repositories, and scaffold one",
		details: "Without a repository it reads those of the nearest catalog block, or else the working directory. " +
			"With --non-interactive it only lists.",
		options: append(flags.options(), option{
			name: "ignore-file", value: text(&ignoreFile, "FILE"), usage: "More rules to follow a repository's .terragrunt-catalog-ignore",
		}, option{
			name: "format", value: choice(&format, "tui", "jsonl", "md"), usage: "With jsonl or md, print the modules and ask nothing. The default is tui on a terminal, and else jsonl",
		}),
		action: func(ctx context.Context, repositories []string) error {
			r := inv.open("catalog")
			settings, err := scaffold.NearestCatalog(ctx, r.Loader, inv.dir, flags.rootFileName)
			if err != nil {
				return err
			}
			if len(repositories) == 0 {
				repositories = settings.URLs
			}
			if format == "" && !inv.console.OnTerminal() {
				format = "jsonl"
			}
			everywhere := format == "jsonl" || format == "md" || inv.compat().Preferred().AtLeast("1.1")
			modules, err := inv.findModules(ctx, r, repositories, inv.path(ignoreFile), everywhere)
			switch {
			case err != nil:
				return err
			case format == "jsonl":
				return scaffold.WriteJSONLines(inv.console.Stdout, modules)
			case format == "md":
				return scaffold.WriteMarkdown(inv.console.Stdout, modules)
			}
			chosen, err := inv.chooseModule(ctx, modules)
			if chosen == nil {
				return err
			}
			return inv.scaffold(ctx, r, flags, settings, chosen.Source, "")
		},
	}
}

func (inv *invocation) findModules(ctx context.Context, r *stack.Repository, repositories []string, ignoreFile string, everywhere bool) ([]scaffold.Module, error) {
	if len(repositories) == 0 {
		repositories = []string{"."}
	}
	var modules []scaffold.Module
	for _, repository := range repositories {
		dir, err := r.Fetcher.Fetch(ctx, repository, inv.dir, inv.env)
		if err != nil {
			return nil, err
		}
		found, err := scaffold.FindModules(dir, repository, ignoreFile, everywhere)
		if err != nil {
			return nil, err
		}
		modules = append(modules, found...)
	}
	return modules, nil
}

// chooseModule lists the modules, and returns the one that the user picks, if any.
func (inv *invocation) chooseModule(ctx context.Context, modules []scaffold.Module) (*scaffold.Module, error) {
	if len(modules) == 0 {
		return nil, errors.New("found no module at the top of a repository or in its folder \"modules\"; " +
			"name a repository, or list some in the urls of a catalog block")
	}
	if err := scaffold.ListModules(inv.console.Stdout, modules, ""); err != nil {
		return nil, err
	}
	chosen, err := scaffold.ChooseModule(ctx, inv.console.Stdout, inv.console.Ask, modules)
	if errors.Is(err, console.ErrNoAnswer) {
		return nil, nil
	}
	return chosen, err
}
