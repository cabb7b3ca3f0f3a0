package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/git"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
)

// Origin is a commit, and where to fetch it.
type Origin struct {
	Remote string `json:"remote"` // without credentials
	Commit string `json:"commit"`
	Folder string `json:"folder"` // the name of the client's checkout, which get_repo_root() shows
}

// clientCheckout is a client's checkout, all of which workers can fetch.
type clientCheckout struct {
	Origin
	Root string // spelled as the directory that describeCheckout was given
	// Ignored are the files, from Root, that look like settings and that workers lack because git ignores them.
	Ignored []string
}

// describeCheckout finds the checkout that holds dir. It fails if a worker's would differ, other than in the files and folders
// that outputs names by absolute paths.
func describeCheckout(ctx context.Context, dir string, env proc.Env, outputs []string) (clientCheckout, error) {
	found, err := repository{dir, env}.git(ctx, "rev-parse", "--show-toplevel", "--show-cdup", "HEAD")
	lines := strings.Split(found, "\n")
	if err != nil || len(lines) != 3 {
		return clientCheckout{}, fmt.Errorf("workers check out a commit, so %s must be in a git repository that has one: %w", dir, cmp.Or(err, errors.New(found)))
	}
	local := clientCheckout{Root: filepath.Join(dir, lines[1]), Origin: Origin{Commit: lines[2]}}
	if top := filepath.FromSlash(lines[0]); !sameFile(top, local.Root) { // dir leads through a symbolic link
		local.Root = top
	}
	local.Folder = filepath.Base(local.Root)
	r := repository{local.Root, env}
	if local.Ignored, err = r.checkClean(ctx, outputs); err != nil {
		return clientCheckout{}, err
	}
	name, address, err := r.remote(ctx)
	if err != nil {
		return clientCheckout{}, err
	}
	local.Remote = r.portable(address)
	return local, r.checkPushed(ctx, name, local.Commit)
}

// Relative spells an absolute path from the root, with slashes. It returns false for one outside the checkout.
func (l clientCheckout) Relative(path string) (string, bool) {
	relative, inside := files.Below(l.Root, path)
	return filepath.ToSlash(relative), inside
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// mostListed is how many changed files a message names.
const mostListed = 10

var settingsFile = regexp.MustCompile(`(\.tfvars(\.json)?|override\.tf(\.json)?|\.hcl|\.ya?ml)"?$`)

func (r repository) checkClean(ctx context.Context, outputs []string) (ignored []string, _ error) {
	args := []string{
		"--no-optional-locks", "status", "--porcelain", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=untracked", "--", ".",
	}
	for _, made := range []string{".terragrunt-cache", ".terragrunt-stack", ".terraform"} {
		args = append(args, ":(exclude,glob)**/"+made+"/**")
	}
	for _, path := range outputs {
		if relative, inside := (clientCheckout{Root: r.dir}).Relative(path); inside && relative != "." {
			args = append(args, ":(exclude,literal)"+relative)
		}
	}
	status, err := r.git(ctx, args...)
	var changes []string
	for line := range strings.Lines(status) {
		path, isIgnored := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "!! ")
		if !isIgnored {
			changes = append(changes, path)
		} else if settingsFile.MatchString(path) && !strings.Contains(path, module.LockFile) {
			ignored = append(ignored, path)
		}
	}
	if err != nil || len(changes) == 0 {
		return ignored, err
	}
	if more := len(changes) - mostListed; more > 0 {
		changes = append(changes[:mostListed], fmt.Sprintf("and %d more", more))
	}
	return nil, fmt.Errorf("workers would not see these uncommitted changes:\n  %s\nCommit and push them, or stash or ignore them",
		strings.Join(changes, "\n  "))
}

// remote chooses that of the branch, or else origin, or else the only one.
func (r repository) remote(ctx context.Context) (name, address string, err error) {
	listed, err := r.git(ctx, "remote")
	if err != nil {
		return "", "", err
	}
	names := strings.Fields(listed)
	branch, _ := r.git(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	name, _ = r.git(ctx, "config", "--get", "branch."+branch+".remote")
	switch {
	case slices.Contains(names, name):
	case slices.Contains(names, "origin"):
		name = "origin"
	case len(names) == 1:
		name = names[0]
	default:
		return "", "", errors.New("workers fetch the commit from a git remote, and the repository has none called origin: add it, and push")
	}
	// Not "remote get-url", which applies this machine's insteadOf rules.
	address, err = r.git(ctx, "config", "--get", "remote."+name+".url")
	return name, address, err
}

// portable drops the client's credentials from an address, and makes a path absolute.
func (r repository) portable(address string) string {
	if u, err := url.Parse(address); err == nil && u.User != nil {
		if u.User = url.User(u.User.Username()); strings.HasPrefix(u.Scheme, "http") { // there a name alone may be a token
			u.User = nil
		}
		return u.String()
	}
	if !strings.Contains(address, ":") && !filepath.IsAbs(address) {
		return filepath.Join(r.dir, address)
	}
	return address
}

// checkPushed asks the remote itself only where the tracking branches do not have the commit, as in many CI checkouts.
func (r repository) checkPushed(ctx context.Context, remote, commit string) error {
	if ahead, err := r.git(ctx, "rev-list", "--max-count=1", commit, "--not", "--remotes="+remote); err != nil || ahead == "" {
		return err
	}
	refs, err := r.git(ctx, "ls-remote", "--", remote)
	if err != nil {
		return fmt.Errorf("cannot tell whether commit %.12s has been pushed to %s: %w", commit, remote, err)
	}
	var tips strings.Builder
	for line := range strings.Lines(refs) {
		tip, _, _ := strings.Cut(line, "\t")
		tips.WriteString("^" + tip + "\n")
	}
	ahead, err := r.gitReading(ctx, tips.String(), "rev-list", "--max-count=1", "--ignore-missing", commit, "--stdin")
	if err != nil || ahead == "" {
		return err
	}
	return fmt.Errorf("workers cannot fetch commit %.12s, because it has not been pushed to %s: push it", commit, remote)
}

// repository runs git in a directory.
type repository struct {
	dir string
	env proc.Env
}

func (r repository) git(ctx context.Context, args ...string) (string, error) {
	return r.gitReading(ctx, "", args...)
}

func (r repository) gitReading(ctx context.Context, input string, args ...string) (string, error) {
	out, err := git.New(r.env).Feed(ctx, r.dir, input, args...)
	if err != nil && ctx.Err() == nil {
		err = errors.New(source.Redact(err.Error()))
	}
	return out, err
}
