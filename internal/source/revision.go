package source

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
)

var (
	fullCommit  = regexp.MustCompile(`^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$`)
	shortCommit = regexp.MustCompile(`^[0-9a-fA-F]{7,}$`)
)

// A revision is what to check out.
type revision struct {
	name   string // a full ref name or commit hash that the server can send by itself; otherwise empty
	commit string // a hash, or an expression that needs the whole history
}

// gitRefs maps full ref names to commits, and defaultBranch to the full name of that branch.
type gitRefs map[string]string

const defaultBranch = "default branch" // no ref's name has a space

func (f *Fetcher) fromGit(ctx context.Context, r Request) (Snapshot, error) {
	repo := f.newRemote(r.Address.root, r.Env)
	rev, err := f.resolve(ctx, repo)
	if err != nil {
		return Snapshot{}, err
	}
	key := ""
	if shortCommit.MatchString(rev.commit) {
		key = repo.key(rev.commit)
	}
	commit := rev.commit
	got, err := f.obtain(ctx, r, key, func(dir string) error {
		found, err := repo.checkout(ctx, rev, dir)
		if key == "" { // The ref is an expression such as main~1. A hash stays as it is written, cached or not.
			commit = found
		}
		return err
	})
	got.Revision = commit
	return got, err
}

// key names a commit or tag of the repository in the machine's store.
func (r remote) key(rev string) string { return "git " + r.url + " " + rev }

// resolve asks the repository what a branch or tag means today. A commit needs no asking.
func (f *Fetcher) resolve(ctx context.Context, repo remote) (revision, error) {
	switch {
	case fullCommit.MatchString(repo.ref):
		return revision{name: repo.ref, commit: strings.ToLower(repo.ref)}, nil
	case shortCommit.MatchString(repo.ref) && f.store.has(repo.key(repo.ref)):
		return revision{commit: repo.ref}, nil
	}
	refs, err := f.listRefs(ctx, repo)
	if err != nil {
		// Tags are meant not to move, so a machine that is offline may go on with one. A branch has no such claim.
		if commit := f.store.recall(repo.key(repo.ref)); ctx.Err() == nil && fullCommit.MatchString(commit) && f.store.has(repo.key(commit)) {
			f.log.Warn(Redact(fmt.Sprintf("Cannot reach %s; taking the tag %s for commit %.12s, as in the last run: %v", repo.url, repo.ref, commit, err)))
			return revision{name: commit, commit: commit}, nil
		}
		return revision{}, err
	}
	ref := cmp.Or(repo.ref, "HEAD")
	names := []string{ref, "refs/" + ref, "refs/tags/" + ref, "refs/heads/" + ref, "refs/heads/" + strings.TrimPrefix(ref, "origin/")}
	if refs[defaultBranch] == "refs/heads/"+ref {
		names = names[3:] // a clone has this one branch as its own, so git checkout prefers it to a tag
	}
	for _, name := range names {
		if commit, ok := refs[name]; ok {
			if strings.HasPrefix(name, "refs/tags/") {
				f.store.remember(repo.key(repo.ref), commit)
			}
			return revision{name: name, commit: commit}, nil
		}
	}
	return revision{commit: ref}, nil
}

const listedRemote = "furrow-source"

func (f *Fetcher) listRefs(ctx context.Context, repo remote) (gitRefs, error) {
	return f.refs.do(repo.url+" "+repo.sshKey, repo.env, func() (gitRefs, error) {
		// Outside any repository, so that the settings of the user's checkout do not apply.
		// As a named remote, so that includeIf "hasconfig:remote.*.url:…" applies as it does to a clone.
		listing, err := repo.transfer(ctx, os.TempDir(), "-c", "remote."+listedRemote+".url="+repo.url, "ls-remote", "--symref", listedRemote)
		refs := gitRefs{}
		for line := range strings.Lines(listing) {
			commit, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
			if branch, symbolic := strings.CutPrefix(commit, "ref: "); !symbolic {
				refs[strings.TrimSuffix(name, "^{}")] = commit // an annotated tag's commit follows the tag
			} else if name == "HEAD" {
				refs[defaultBranch] = branch
			}
		}
		return refs, err
	})
}
