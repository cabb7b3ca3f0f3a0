package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// demo applies a copy of fixtures/queues with the given furrow, or with one that it builds.
func (c checkout) demo(ctx context.Context, binary string) error {
	engine, err := c.tools.engine(ctx, openTofuReleases)
	if err != nil {
		return err
	}
	if binary == "" {
		binary = filepath.Join(c.dir, executable("furrow", runtime.GOOS))
		_, _ = fmt.Fprintf(c.stderr, "Building %s (the first build takes several minutes)\n", binary)
		err = c.run(ctx, "go", "build", "-ldflags=-w", "-o", binary, ".")
	} else {
		binary, err = filepath.Abs(binary)
	}
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "furrow-demo-")
	if err != nil {
		return err
	}
	if err := copyExample(filepath.Join(c.dir, "fixtures", "queues"), scratch); err != nil {
		return err
	}

	c.dir = scratch
	c.env = withoutSettings(c.env).With(proc.Env{"TG_TF_PATH": engine, "CHECKPOINT_DISABLE": "1"})
	_, _ = fmt.Fprintf(c.stderr, "\n$ cd %s\n$ furrow run --all --non-interactive apply\n", scratch)
	if err := c.run(ctx, binary, "run", "--all", "--non-interactive", "apply"); err != nil {
		return err
	}
	if err := c.showRendered(); err != nil {
		return err
	}
	_, err = fmt.Fprintf(c.stdout, "\nThe stack exists only in %s. Edit it there, and see what changes:\n  %s run --all --tf-path %s --working-dir %s plan\n",
		scratch, shellQuote(binary), shellQuote(engine), shellQuote(scratch))
	return err
}

// copyExample leaves out what a run inside the checkout left behind.
func copyExample(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case d.IsDir() && strings.HasPrefix(d.Name(), "."):
			return fs.SkipDir
		case d.IsDir():
			return os.Mkdir(filepath.Join(to, name), 0o777)
		}
		data, err := os.ReadFile(filepath.Join(from, name))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(to, name), data, 0o666)
	})
}

// showRendered prints each file that was rendered from a template.
func (c checkout) showRendered() error {
	shown := 0
	err := filepath.WalkDir(c.dir, func(file string, _ fs.DirEntry, err error) error {
		stem, rendered := strings.CutSuffix(file, ".furrow.tf")
		if err != nil || !rendered || !files.Exists(stem+".furrow.hcl") {
			return err
		}
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		shown++
		_, err = fmt.Fprintf(c.stdout, "\n==> %s <==\n%s", filepath.Base(file), text)
		return err
	})
	if err == nil && shown == 0 {
		return errors.New("the run rendered no template")
	}
	return err
}
