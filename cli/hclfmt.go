package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/sync/errgroup"

	"furrow/internal/lang/syntax"
	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
)

func hclCommand(inv *invocation) *command {
	return &command{
		name: "hcl", usage: "Format and check configurations",
		subcommands: []*command{formatCommand(inv), validateCommand(inv)},
	}
}

// formatFlags are those of hcl format.
type formatFlags struct {
	check, diff, stdin bool
	file               string
	excluded           []string
}

func formatCommand(inv *invocation) *command {
	var f formatFlags
	return &command{
		name: "format", aliases: []string{"fmt"}, ignoresArgs: true,
		usage: "Rewrite the *.hcl files under the start directory, templates included, in the canonical layout",
		options: []option{
			{name: "check", old: "check", oldEnv: []string{"TG_HCLFMT_CHECK"}, value: boolean(&f.check),
				usage: "Write nothing, and exit 1 if a file would change"},
			{name: "diff", old: "diff", oldEnv: []string{"TG_HCLFMT_DIFF"}, value: boolean(&f.diff),
				usage: "Print the changes"},
			{name: "file", old: "hclfmt-file", oldEnv: []string{"TG_HCLFMT_FILE"}, value: text(&f.file, "FILE"),
				usage: "Format only this file"},
			{name: "exclude-dir", old: "hclfmt-exclude-dir", oldEnv: []string{"TG_HCLFMT_EXCLUDE_DIR"}, value: list(&f.excluded, "DIR"),
				usage: "Leave out directories with this name or path"},
			{name: "stdin", old: "hclfmt-stdin", oldEnv: []string{"TG_HCLFMT_STDIN"}, value: boolean(&f.stdin),
				usage: "Format standard input to standard output"},
		},
		shared: func() []option {
			return slices.Concat(
				only(inv.filters.options(), "filter", "filters-file", "no-filters-file", "queue-include-dir", "queue-exclude-dir", "queue-excludes-file"),
				only(inv.queue.options(), "parallelism"),
				ignored("this command goes by the paths of files alone", slices.Concat(
					inv.filters.options(),
					only(inv.queue.options(), "all", "queue-ignore-errors", "queue-ignore-dag-order"))...),
			)
		},
		action: func(ctx context.Context, _ []string) error {
			inv.needs(!f.stdin && f.file == "", "with --stdin or --file", "exclude-dir", "filter", "filters-file")
			inv.needs(!f.stdin && f.file == "" && !inv.legacy, "with --stdin or --file, or in the 0.67 interface",
				"queue-include-dir", "queue-exclude-dir", "queue-excludes-file")
			switch run := (formatter{f, inv.dir, inv.settings(), inv.console}); {
			case f.stdin && f.file != "":
				return errors.New("--stdin and --file name different input: give one of them")
			case f.stdin:
				return run.formatStdin()
			default:
				return run.formatFiles(ctx)
			}
		},
	}
}

// formatter is one run of hcl format.
type formatter struct {
	formatFlags
	dir      string
	settings stack.Settings
	console  *console.Console
}

func (f formatter) formatStdin() error {
	var before bytes.Buffer
	if f.console.Stdin != nil {
		if _, err := before.ReadFrom(io.LimitReader(f.console.Stdin, syntax.MaxSize+1)); err != nil {
			return err
		}
	}
	if before.Len() > syntax.MaxSize {
		return fmt.Errorf("the input is larger than the limit of %d MB", syntax.MaxSize>>20)
	}
	after, err := syntax.Format("stdin", before.Bytes())
	if err != nil {
		return err
	}
	if f.diff {
		_, err = f.console.Stdout.Write(unified("stdin", before.Bytes(), after))
	} else if !f.check {
		_, err = f.console.Stdout.Write(after)
	}
	if f.check && !bytes.Equal(before.Bytes(), after) {
		return errors.New("the input needs formatting")
	}
	return err
}

func unified(name string, before, after []byte) []byte {
	return diff.Diff("old/"+name, before, "new/"+name, after)
}

func (f formatter) formatFiles(ctx context.Context) error {
	paths, err := f.filesToFormat()
	if err != nil {
		return err
	}
	changes, errs := make([]*syntax.Formatted, len(paths)), make([]error, len(paths))
	inParallel(ctx, f.settings.Run.Parallelism, len(paths), func(i int) { changes[i], errs[i] = syntax.FormatFile(paths[i]) })
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for i, change := range changes {
		if change == nil {
			continue
		}
		if f.diff {
			_, _ = f.console.Stdout.Write(unified(files.Relative(f.dir, change.Path), change.Before, change.After)) // Main reports lost output
		}
		if f.check {
			errs[i] = fmt.Errorf("%s needs formatting", change.Path)
		} else if errs[i] = change.Save(); errs[i] == nil {
			f.console.Log.Info("Formatted " + change.Path)
		}
	}
	return errors.Join(errs...)
}

func (f formatter) filesToFormat() ([]string, error) {
	if f.file != "" {
		return []string{files.From(f.dir, f.file)}, nil
	}
	for _, text := range f.settings.Select.Filters {
		if query, err := discover.ParseFilter(text); err == nil && needsUnits(query) {
			return nil, fmt.Errorf("hcl format can filter files by path only, as in ./prod/**, and not by %q", text)
		}
	}
	filters, err := f.settings.Filters()
	if err != nil {
		return nil, err
	}
	paths, err := syntax.FindHCLFiles(f.dir, f.excluded)
	found := len(paths)
	paths = slices.DeleteFunc(paths, func(path string) bool { return !filters.Admits(f.dir, discover.Place{Path: path}) })
	if found > 0 && len(paths) == 0 {
		f.console.Log.Warn("The filters leave no file. Here they match the paths of files, as ./app/** does.")
	}
	return paths, err
}

// needsUnits reports whether a query is about units, and so means nothing for a file.
func needsUnits(query discover.Filter) bool {
	return slices.ContainsFunc(query, func(term discover.Term) bool {
		return term.Kind != discover.ByPath || term.Dependents.On || term.Dependencies.On
	})
}

// inParallel calls work for each index below n, at most limit at once (0: one for each CPU), until ctx ends.
func inParallel(ctx context.Context, limit, n int, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(cmp.Or(limit, runtime.GOMAXPROCS(0)))
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { work(i); return nil })
	}
	_ = group.Wait() // work has no errors
}
