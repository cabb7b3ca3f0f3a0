package temporal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/sys/files"
)

// update makes the checkout that of the commit. The stamp is absent for as long as it is neither that nor the last one.
func (r repository) update(ctx context.Context, origin Origin, stampPath, stamp string) error {
	if err := r.checkNoState(ctx); err != nil {
		return err
	}
	last, _ := os.ReadFile(stampPath)
	if err := os.RemoveAll(stampPath); err != nil {
		return err
	}
	// Without a .git of its own, git would work on a repository further up.
	anew := len(last) == 0 || !files.IsDir(filepath.Join(r.dir, ".git"))
	changed := anew || string(last) != stamp
	if anew {
		if err := r.create(ctx, origin); err != nil {
			return err
		}
	}
	steps := [][]string{{"checkout", "--quiet", "--force", "--detach", origin.Commit}}
	if changed {
		if err := r.fetch(ctx, origin); err != nil {
			return err
		}
		steps = append(steps, []string{"clean", "-ffdxq"})
	}
	for _, step := range steps {
		if _, err := r.git(ctx, step...); err != nil {
			return err
		}
	}
	if err := r.updateSubmodules(ctx, changed); err != nil {
		return err
	}
	return os.WriteFile(stampPath, []byte(stamp), 0o600)
}

// create starts from nothing, since an update that was cut short may have left git's own locks behind.
func (r repository) create(ctx context.Context, origin Origin) error {
	if err := errors.Join(os.RemoveAll(r.dir), os.Mkdir(r.dir, 0o700)); err != nil {
		return err
	}
	args := []string{"init", "--quiet", "--template="}
	if len(origin.Commit) == 64 {
		args = append(args, "--object-format=sha256")
	}
	_, err := r.git(ctx, args...)
	return err
}

func (r repository) updateSubmodules(ctx context.Context, clean bool) error {
	if !files.Exists(filepath.Join(r.dir, ".gitmodules")) {
		return nil
	}
	_, err := r.git(ctx, "submodule", "--quiet", "sync", "--recursive")
	if err == nil {
		_, err = r.git(ctx, "submodule", "--quiet", "update", "--init", "--recursive", "--force")
	}
	if err == nil && clean {
		_, err = r.git(ctx, "submodule", "--quiet", "foreach", "--recursive", "git clean -ffdxq")
	}
	return err
}

// checkNoState looks for the file that an engine leaves when it cannot reach its backend at the end of an apply.
func (r repository) checkNoState(ctx context.Context) error {
	return filepath.WalkDir(r.dir, func(path string, entry os.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".terraform"):
			return filepath.SkipDir
		case entry.Name() != "errored.tfstate" && entry.Name() != "terraform.tfstate":
			return nil
		}
		if tracked, _ := r.git(ctx, "--literal-pathspecs", "ls-files", "--", path); strings.TrimSpace(tracked) != "" {
			return nil
		}
		return setAside("it holds a state that its backend may lack. Push or remove " + path)
	})
}

// fetch gets the one commit if the server allows that, and otherwise all branches and tags.
func (r repository) fetch(ctx context.Context, origin Origin) error {
	if _, err := r.git(ctx, "config", "remote.origin.url", origin.Remote); err != nil {
		return err
	}
	if _, err := r.git(ctx, "fetch", "--quiet", "--no-tags", "--depth=1", "origin", origin.Commit); err == nil {
		return nil
	}
	const wholeHistory = "--depth=2147483647" // --unshallow, which git refuses for a repository that is not shallow
	if _, err := r.git(ctx, "fetch", "--quiet", "--tags", "--force", wholeHistory, "origin", "+refs/heads/*:refs/remotes/origin/*"); err != nil {
		return err
	}
	if _, err := r.git(ctx, "cat-file", "-e", origin.Commit); err != nil {
		return errors.New("the remote no longer has it: push it again")
	}
	return nil
}
