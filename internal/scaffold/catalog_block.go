package scaffold

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"furrow/config"
	"furrow/internal/source"
)

var blockHeader = regexp.MustCompile(`(?m)^\W*catalog\s*\{`)

// NearestCatalog returns the nearest catalog block in or above dir, with sources that start at dir, or else an empty one.
// It looks in rootFileName, which defaults to root.hcl, and in terragrunt.hcl.
func NearestCatalog(ctx context.Context, loader *config.Loader, dir, rootFileName string) (config.Catalog, error) {
	for above := dir; ; above = filepath.Dir(above) {
		for _, name := range []string{cmp.Or(rootFileName, "root.hcl"), config.UnitFile} {
			block, err := readBlock(ctx, loader, filepath.Join(above, name))
			if err != nil {
				return config.Catalog{}, err
			}
			if block != nil {
				return rebase(*block, filepath.Dir(filepath.Join(above, name)), dir), nil
			}
		}
		if above == filepath.Dir(above) {
			return config.Catalog{}, nil
		}
	}
}

// readBlock leaves a file without the block unevaluated: a root file may make sense only when a unit includes it.
func readBlock(ctx context.Context, loader *config.Loader, file string) (*config.Catalog, error) {
	if text, err := os.ReadFile(file); err != nil || !blockHeader.Match(text) {
		return nil, nil
	}
	u, err := loader.Unit(file)
	if err != nil {
		return nil, err
	}
	return u.Catalog(ctx)
}

func rebase(block config.Catalog, from, to string) config.Catalog {
	block.URLs = slices.Clone(block.URLs)
	for i, url := range block.URLs {
		block.URLs[i] = source.Rebase(url, from, to)
	}
	if block.DefaultTemplate != "" {
		block.DefaultTemplate = source.Rebase(block.DefaultTemplate, from, to)
	}
	return block
}
