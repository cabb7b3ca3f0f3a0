package source

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"furrow/internal/sys/files"
)

// An Address is a source string after go-getter's detection, split at its first "//".
type Address struct {
	forced string  // "git::", or empty
	root   url.URL // what is fetched; keeps the query
	subdir string  // slash-separated and clean; "." for the root itself

	relativeTo string // the folder that a relative path started at; otherwise empty
}

// ParseAddress reads a source string. Relative paths start at baseDir. It uses no network.
func ParseAddress(source, baseDir string) (Address, error) {
	addr, err := detect(source, baseDir)
	if login := looseUserInfo.FindStringIndex(source); err != nil && login != nil {
		// Nothing tells where such a password ends, and the cause may quote any part of it.
		return Address{}, fmt.Errorf("cannot read the source %q: invalid source address; "+
			"in a user name or password, write / # ? %% and space as %%2F %%23 %%3F %%25 %%20",
			Redact(source[:login[0]]+"://redacted@"+source[login[1]:]))
	}
	if err != nil {
		return Address{}, redactedError{fmt.Errorf("cannot read the source %q: %w", source, err)}
	}
	addr.subdir = path.Clean(strings.TrimLeft(addr.subdir, "/"))
	if !filepath.IsLocal(addr.subdir) {
		return Address{}, fmt.Errorf("the part after // in the source %q leaves the part before it; move the // further left", Redact(source))
	}
	return addr, nil
}

// getter returns the name of the protocol that fetches the address.
func (a Address) getter() string {
	if a.forced == "" {
		return a.root.Scheme
	}
	name, _, _ := strings.Cut(a.forced, "::")
	return name
}

// Subdir returns the part after the "//", slash-separated and clean. It is "." for the root itself.
func (a Address) Subdir() string { return a.subdir }

// LocalRoot returns the folder that a local address names. A local archive counts as a download.
func (a Address) LocalRoot() (dir string, ok bool) {
	if a.getter() != "file" {
		return "", false
	}
	dir = filepath.FromSlash(a.root.Path)
	info, err := os.Stat(dir)
	return dir, err != nil || info.IsDir()
}

// isImmutable reports whether the address names content that cannot change: by its checksum, or as a version of an
// S3 object. A checksum that is kept in a file can change with it.
func (a Address) isImmutable() bool {
	query := a.root.Query()
	sum := query.Get("checksum")
	return sum != "" && !strings.HasPrefix(sum, "file:") || a.getter() == "s3" && query.Get("version") != ""
}

// url returns the root as go-getter takes it. It may hold credentials.
func (a Address) url() string { return a.forced + a.root.String() }

// String returns the root without credentials.
func (a Address) String() string {
	if dir, ok := a.LocalRoot(); ok {
		return dir
	}
	return Redact(a.url())
}

// FolderName returns the name that Terragrunt gives the download. Local state is found by it.
func (a Address) FolderName() string {
	a.root.RawQuery = ""
	return HashName(a.url())
}

// VersionName returns the text by which Terragrunt tells one version of a download from another.
func (a Address) VersionName() string { return HashName(a.root.Query().Encode()) }

// HashName is the hash by which Terragrunt names folders and versions.
func HashName(text string) string {
	sum := sha1.Sum([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// checkSubdir fails if dir, which holds the address's root, lacks the module. An empty working directory would
// plan to destroy everything.
func (a Address) checkSubdir(dir string) error {
	switch {
	case !files.Exists(dir) && a.relativeTo != "":
		return fmt.Errorf("the source %s does not exist; a relative source starts at %s", a, a.relativeTo)
	case !files.Exists(dir):
		return fmt.Errorf("the source %s does not exist", a)
	case !files.Exists(filepath.Join(dir, a.subdir)):
		return fmt.Errorf("the source %s has no folder %q; check the part after //", a, a.subdir)
	}
	return nil
}

// LocalDir returns the module's own folder for a local source, and "" for any other.
func LocalDir(source, baseDir string) string {
	addr, err := ParseAddress(source, baseDir)
	if err != nil {
		return ""
	}
	if dir, local := addr.LocalRoot(); local {
		return filepath.Join(dir, addr.subdir)
	}
	return ""
}
