package cli

import (
	"context"
	"errors"

	"furrow/internal/scaffold"
	"furrow/internal/sys/console"

	"furrow/internal/stack"
)

func catalogCommand(inv *invocation) *command {
	var flags scaffoldFlags
	var ignoreFile string
	return &command{
		name: "catalog", args: "[REPOSITORY...]", usage: "List the modules of repositories, and scaffold one",
		details: "Without a repository it reads those of the nearest catalog block, or else the working directory. " +
			"With --non-interactive it only lists.",
		options: append(flags.options(), option{
			name: "ignore-file", value: text(&ignoreFile, "FILE"), usage: "More rules to follow a repository's .terragrunt-catalog-ignore",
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
			chosen, err := inv.chooseModule(ctx, r, repositories, inv.path(ignoreFile))
			if chosen == nil {
				return err
			}
			return inv.scaffold(ctx, r, flags, settings, chosen.Source, "")
		},
	}
}

// chooseModule lists the modules, and returns the one that the user picks, if any.
func (inv *invocation) chooseModule(ctx context.Context, r *stack.Repository, repositories []string, ignoreFile string) (*scaffold.Module, error) {
	if len(repositories) == 0 {
		repositories = []string{"."}
	}
	var modules []scaffold.Module
	for _, repository := range repositories {
		dir, err := r.Fetcher.Fetch(ctx, repository, inv.dir, inv.env)
		if err != nil {
			return nil, err
		}
		found, err := scaffold.FindModules(dir, repository, ignoreFile)
		if err != nil {
			return nil, err
		}
		modules = append(modules, found...)
	}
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
