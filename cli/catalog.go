package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"furrow/config"
	"furrow/internal/catalog"
	"furrow/internal/console"
	"furrow/internal/source"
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
			s := inv.servicesFor("catalog")
			settings, err := inv.catalogBlock(ctx, s, flags.rootFileName)
			if err != nil {
				return err
			}
			if len(repositories) == 0 {
				repositories = settings.URLs
			}
			chosen, err := inv.chooseModule(ctx, s, repositories, inv.path(ignoreFile))
			if chosen == nil {
				return err
			}
			return inv.scaffold(ctx, s, flags, settings, chosen.Source, "")
		},
	}
}

// chooseModule lists the modules, and returns the one that the user picks, if any.
func (inv *invocation) chooseModule(ctx context.Context, s *services, repositories []string, ignoreFile string) (*catalog.Module, error) {
	if len(repositories) == 0 {
		repositories = []string{"."}
	}
	var modules []catalog.Module
	for _, repository := range repositories {
		dir, err := s.fetcher.Fetch(ctx, repository, inv.dir, inv.env)
		if err != nil {
			return nil, err
		}
		found, err := catalog.Find(dir, repository, ignoreFile)
		if err != nil {
			return nil, err
		}
		modules = append(modules, found...)
	}
	if len(modules) == 0 {
		return nil, errors.New("found no module at the top of a repository or in its folder \"modules\"; " +
			"name a repository, or list some in the urls of a catalog block")
	}
	if err := catalog.List(inv.console.Stdout, modules, ""); err != nil {
		return nil, err
	}
	chosen, err := catalog.Choose(ctx, inv.console.Stdout, inv.console.Ask, modules)
	if errors.Is(err, console.ErrNoAnswer) {
		return nil, nil
	}
	return chosen, err
}

var catalogHeader = regexp.MustCompile(`(?m)^\W*catalog\s*\{`)

// catalogBlock returns the nearest catalog block in or above the start directory, with sources that start there.
func (inv *invocation) catalogBlock(ctx context.Context, s *services, rootFileName string) (config.Catalog, error) {
	for dir := inv.dir; ; dir = filepath.Dir(dir) {
		for _, name := range []string{cmp.Or(rootFileName, "root.hcl"), "terragrunt.hcl"} {
			// Other files are left unevaluated: a root file may make sense only when a unit includes it.
			if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil && catalogHeader.Match(text) {
				if block, err := inv.readCatalog(ctx, s, filepath.Join(dir, name)); block != nil || err != nil {
					return *cmp.Or(block, &config.Catalog{}), err
				}
			}
		}
		if dir == filepath.Dir(dir) {
			return config.Catalog{}, nil
		}
	}
}

func (inv *invocation) readCatalog(ctx context.Context, s *services, file string) (*config.Catalog, error) {
	unit, err := s.loader.Unit(file)
	if err != nil {
		return nil, err
	}
	shared, err := unit.Catalog(ctx)
	if shared == nil {
		return nil, err
	}
	block := *shared
	block.URLs = slices.Clone(block.URLs)
	for i, url := range block.URLs {
		block.URLs[i] = source.Rebase(url, unit.Dir, inv.dir)
	}
	if block.DefaultTemplate != "" {
		block.DefaultTemplate = source.Rebase(block.DefaultTemplate, unit.Dir, inv.dir)
	}
	return &block, err
}
