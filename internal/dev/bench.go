package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"furrow/internal/dev/bench"
)

func (c checkout) bench(ctx context.Context, args []string) error {
	options, err := bench.ParseOptions(args, c.stderr)
	if err != nil {
		return err
	}
	kits := slices.DeleteFunc(testKits(), func(k kit) bool { return !slices.Contains([]string{"main", "aws", "moto"}, k.name) })
	if slices.Contains(options.Providers, "google") {
		kits = append(kits, googleKit())
	}
	if err := c.tools.provide(ctx, kits...); err != nil {
		return err
	}
	if options.Furrow == "" {
		dir, err := os.MkdirTemp("", "furrow-build-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		options.Furrow = filepath.Join(dir, executable("furrow", runtime.GOOS))
		if err := c.run(ctx, "go", "build", "-ldflags=-s -w", "-o", options.Furrow, "."); err != nil {
			return err
		}
	}
	if options.Furrow, err = filepath.Abs(options.Furrow); err != nil {
		return err
	}
	return bench.Run(ctx, options, withoutSettings(c.env).With(c.tools.variables()), c.stdout)
}
