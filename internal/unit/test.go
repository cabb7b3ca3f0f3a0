package unit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/hooks"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
	"furrow/render"
	"furrow/render/patch"
)

// Each run block of a test has variables of its own, and so needs a render of its own, while the engine reads the root
// module once. So the engine gets copies of the test files in which each run calls a module, and its record of that
// call is pointed at the run's render.

// testCopies is the folder of those copies. The engine takes no test directory outside the root module.
const testCopies = ".furrow-tests"

// testSuite is the test files that one command runs.
type testSuite struct {
	*Prepared
	dir   string   // the user's test directory
	names []string // as in module.Root.TestNames
}

// test runs the engine's test command in a directory that is rendered and initialized.
func (p *Prepared) test(ctx context.Context, args engine.Args) error {
	s := testSuite{Prepared: p, dir: "tests"}
	if dirs := args.Values("-test-directory"); len(dirs) > 0 {
		s.dir = dirs[len(dirs)-1]
	}
	s.names = p.root().TestNames(s.dir)
	if filters := args.Values("-filter"); len(filters) > 0 {
		s.names = slices.DeleteFunc(s.names, func(name string) bool {
			return !slices.ContainsFunc(filters, func(filter string) bool { return path.Clean(filepath.ToSlash(filter)) == name })
		})
	}
	if args.Has("-chdir") || !s.needsRenders() {
		return p.runShown(ctx, p.call.With(args), nil)
	}
	defer func() { _ = os.RemoveAll(p.root().Path(testCopies)) }()
	if err := s.install(ctx); err != nil {
		return err
	}
	return s.run(ctx, args)
}

// needsRenders reports whether the module of some run may have templates.
func (s testSuite) needsRenders() bool {
	return slices.ContainsFunc(s.names, func(name string) bool {
		test, _ := s.root().ReadTest(name) // the engine reports what is wrong with it
		return s.rendered != nil || slices.ContainsFunc(test.Runs, func(run module.Run) bool {
			run.Call.Name = run.Key(name)
			return run.Call.Block != nil && slices.ContainsFunc(s.root().Below(run.Call), (*module.Child).HasTemplates)
		})
	})
}

// copyName gives the path of a test file's copy. Files of two folders meet there.
func copyName(name string) string {
	if path.Dir(name) == "." {
		return path.Join(testCopies, "root-"+name)
	}
	return path.Join(testCopies, "dir-"+path.Base(name))
}

// install renders the runs and has init install what they call, until that brings no more templates to light.
func (s testSuite) install(ctx context.Context) error {
	for first := true; ; first = false {
		all, err := s.render(ctx, first)
		if err != nil {
			return err
		}
		changed, err := patch.Install(s.root(), all.Renders(), nil)
		if err != nil {
			return err
		}
		if !first && !changed {
			s.rendered, s.tree = &hooks.Rendered{Result: all}, nil
			_, err = patch.Install(s.root(), all.Renders(), all.Patches)
			return err
		}
		if err := s.init(ctx); err != nil {
			return err
		}
	}
}

// render writes the copies of the test files, and returns the renders and patches of the root module and of all runs.
func (s testSuite) render(ctx context.Context, beforeInit bool) (all render.Result, _ error) {
	last, root, hook := s.lastRender(), s.root(), s.preRender()
	all.Files, all.Children, all.Patches = last.Files, slices.Clip(last.Children), slices.Clip(last.Patches)
	if hook.BeforeInit = beforeInit; !beforeInit {
		hook.Log = nil // it has given its warnings
	}
	if err := errors.Join(os.RemoveAll(root.Path(testCopies)), os.Mkdir(root.Path(testCopies), 0o700)); err != nil {
		return all, err
	}
	modules, varFiles := root.Walker(), root.TestVarFiles(s.dir)
	for name, content := range varFiles {
		if err := os.WriteFile(filepath.Join(root.Path(testCopies), name), content, 0o600); err != nil {
			return all, err
		}
	}
	for _, name := range s.names {
		test, err := root.ReadTest(name)
		if err != nil {
			return all, err
		}
		source, addresses := "", make([]render.Addresses, len(test.Runs))
		for i, run := range test.Runs {
			call := run.Call
			call.Name, call.Source = run.Key(copyName(name)), cmp.Or(call.Source, "./"+testCopies)
			result, err := hook.DraftRun(ctx, modules, hooks.TestRun{Test: test, Run: run, Call: call, VarFiles: varFiles})
			if err != nil {
				return all, err
			}
			if addresses[i] = result.Addresses; run.Call.Block == nil && len(result.Children) > 0 {
				source = call.Source
			}
			all.Children, all.Patches = append(all.Children, result.Children...), append(all.Patches, result.Patches...)
		}
		if err := os.WriteFile(root.Path(copyName(name)), render.RewriteTest(test, addresses, source), 0o600); err != nil {
			return all, err
		}
	}
	return all, nil
}

// init installs what the runs need. It is no init of the unit: that has run, with its hooks.
func (s testSuite) init(ctx context.Context) error {
	if s.runner.settings.Init.Disable {
		return nil
	}
	env, err := s.withProviderCache(ctx, s.call.Env)
	if err != nil {
		return err
	}
	init := workdir.Init{NoBackend: true}
	args := engine.ParseArgs([]string{"init", "-input=false", "-no-color", "-backend=false", "-test-directory=" + testCopies})
	if init.Call, err = s.runner.invoke(s.call.Engine, s.call.Dir, env, s.config.Terraform, args); err != nil {
		return err
	}
	if tree, err := s.root().Tree(); err == nil {
		init.Needs = workdir.ReadNeeds(tree.Rendered, tree.Children)
	}
	init.HoldPins(args)
	return init.Run(ctx, s.runner.plugins, init.Call, func() error {
		_, err := init.Call.Output(ctx)
		return err
	})
}

// run has the engine run the copies, and gives them the names of their originals in what it prints.
func (s testSuite) run(ctx context.Context, args engine.Args) error {
	args = args.Without("-filter", "-test-directory").With("-test-directory=" + testCopies)
	var pairs []string
	for _, name := range s.names {
		args, pairs = args.With("-filter="+filepath.FromSlash(copyName(name))), append(pairs, filepath.FromSlash(copyName(name)), filepath.FromSlash(name))
	}
	names, call := strings.NewReplacer(pairs...), s.call.With(args)
	streams, flush := s.streams(call)
	defer flush()
	stdout, stderr := &renamer{out: streams.Stdout, names: names}, &renamer{out: streams.Stderr, names: names}
	streams.Stdout, streams.Stderr = stdout, stderr
	err := errors.Join(call.Run(ctx, streams), stdout.flush(len(stdout.pending)), stderr.flush(len(stderr.pending)))
	for _, report := range args.Values("-junit-xml") {
		if text, readErr := os.ReadFile(s.root().Path(report)); readErr == nil {
			err = errors.Join(err, files.Deliver(s.root().Path(report), []byte(names.Replace(string(text))), 0o644))
		}
	}
	return err
}

// renamer replaces names in whole lines.
type renamer struct {
	out     io.Writer
	names   *strings.Replacer
	pending []byte
}

func (r *renamer) Write(p []byte) (int, error) {
	r.pending = append(r.pending, p...)
	return len(p), r.flush(bytes.LastIndexByte(r.pending, '\n') + 1)
}

// flush writes the first n pending bytes.
func (r *renamer) flush(n int) error {
	text := r.names.Replace(string(r.pending[:n]))
	r.pending = r.pending[n:]
	_, err := io.WriteString(r.out, text)
	return err
}
