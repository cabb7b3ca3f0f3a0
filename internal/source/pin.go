package source

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/hashicorp/go-version"

	"furrow/internal/sys/proc"
)

// A Pin says how a source is to be written into a new unit.
type Pin struct {
	Ref     string // a git ref or a registry version, in place of the source's own
	SSHUser string // if set, a git repository on the web is reached by SSH, as this user
}

// Pin returns a git or registry source with a version: the one asked for, its own, or else the newest stable
// release if there is one. Other sources stay as they are.
func (f *Fetcher) Pin(ctx context.Context, source, baseDir string, env proc.Env, pin Pin) (string, error) {
	addr, err := ParseAddress(source, baseDir)
	if err != nil {
		return "", err
	}
	param, versioned := map[string]string{"git": "ref", registryScheme: "version"}[addr.getter()]
	if !versioned {
		return source, nil
	}
	if pin.SSHUser != "" && addr.getter() == "git" && strings.HasPrefix(addr.root.Scheme, "http") {
		addr.root.Scheme, addr.root.User, addr.root.Host = "ssh", url.User(pin.SSHUser), addr.root.Hostname()
	}
	query := addr.root.Query()
	if pin.Ref == "" && !query.Has(param) {
		if pin.Ref, err = f.newestRelease(ctx, newRequest(addr, baseDir, env)); err != nil {
			return "", redactedError{fmt.Errorf("cannot list the releases of %s: %w", addr, err)}
		}
	}
	if pin.Ref != "" {
		query.Set(param, pin.Ref)
		addr.root.RawQuery = query.Encode()
	}
	if addr.subdir == "." {
		return addr.url(), nil
	}
	return JoinSubdir(addr.url(), addr.subdir), nil
}

func (f *Fetcher) newestRelease(ctx context.Context, r Request) (string, error) {
	if r.Address.getter() == registryScheme {
		module, err := f.registryModule(r)
		if err != nil {
			return "", err
		}
		return module.choose(ctx, "")
	}
	refs, err := f.listRefs(ctx, f.newRemote(r.Address.root, withFolderSettings(ctx, r.Dir, r.Env)))
	var tags []string
	for name := range refs {
		if tag, ok := strings.CutPrefix(name, "refs/tags/"); ok && strings.Contains(tag, ".") {
			tags = append(tags, tag)
		}
	}
	return newest(tags, version.MustConstraints(version.NewConstraint(anyStable))), err
}
