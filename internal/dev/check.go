package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/sys/proc"
)

func (c checkout) test(ctx context.Context, args []string) error {
	if err := c.tools.provide(ctx, testKits()...); err != nil {
		return err
	}
	c.env = withoutSettings(c.env).With(c.tools.variables())
	// lint runs go vet. Leaving out debug information halves the time to link each test.
	return c.run(ctx, "go", slices.Concat([]string{"test", "-vet=off", "-ldflags=-w", "-timeout=25m"}, withPackages(args))...)
}

// race has to compile every library once more. Leaving out optimization and debug information saves much of that time.
func (c checkout) race(ctx context.Context) error {
	c.env = c.env.With(map[string]string{"CGO_ENABLED": "1"})
	return c.test(ctx, []string{"-race", "-gcflags=all=-N -l -dwarf=false", "-run=^TestManyUnits$", "./internal/e2e"})
}

// withPackages makes "go test" cover everything unless the arguments name packages.
func withPackages(args []string) []string {
	if slices.ContainsFunc(args, func(arg string) bool {
		return arg == "." || strings.HasPrefix(arg, "./") || strings.HasPrefix(arg, "furrow/")
	}) {
		return args
	}
	return append([]string{"./..."}, args...)
}

func (c checkout) lint(ctx context.Context) error {
	if err := c.tools.provide(ctx, lintKit()); err != nil {
		return err
	}
	// The linter's cache holds absolute paths, under keys that are equal in all checkouts. With a shared one, it looks for
	// nolint comments in the files of another checkout, which may be gone.
	c.env = c.env.With(proc.Env{"GOLANGCI_LINT_CACHE": filepath.Join(c.dir, ".lint-cache")})
	return errors.Join(
		c.run(ctx, "go", "vet", "./..."),
		c.run(ctx, c.tools.path("bin", "golangci-lint"), "run", "./..."),
	)
}

func (c checkout) printEnv(ctx context.Context) error {
	if err := c.tools.provide(ctx, append(testKits(), lintKit())...); err != nil {
		return err
	}
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.env)) {
		if isSetting(name) {
			fmt.Fprintf(&script, "unset %s\n", name)
		}
	}
	vars := c.tools.variables().With(map[string]string{"CGO_ENABLED": c.env["CGO_ENABLED"], "GOFLAGS": c.env["GOFLAGS"]})
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		fmt.Fprintf(&script, "export %s=%s\n", name, shellQuote(vars[name]))
	}
	_, err := fmt.Fprint(c.stdout, script.String())
	return err
}

func shellQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
