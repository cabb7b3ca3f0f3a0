package source

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/go-getter"
	urlhelper "github.com/hashicorp/go-getter/helper/url"
)

var (
	forcedGetter = regexp.MustCompile(`^((?:[A-Za-z0-9]+::)+)(.+)$`)
	hasScheme    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)
	webScheme    = regexp.MustCompile(`(?i)^https?://`)
)

// An address is a source string after go-getter's detection, split at its first "//".
type address struct {
	forced string  // "git::", or empty
	root   url.URL // what is fetched; keeps the query
	subdir string  // slash-separated and clean; "." for the root itself
}

// parseAddress reads a source string. Relative paths start at baseDir. It uses no network.
func parseAddress(source, baseDir string) (address, error) {
	addr, err := detect(source, baseDir)
	if err != nil {
		return address{}, redactedError{fmt.Errorf("cannot read the source %q: %w", source, err)}
	}
	addr.subdir = path.Clean(strings.TrimLeft(addr.subdir, "/"))
	if !filepath.IsLocal(addr.subdir) {
		return address{}, fmt.Errorf("the part after // in the source %q leaves the part before it; move the // further left", Redact(source))
	}
	return addr, nil
}

func detect(source, baseDir string) (address, error) {
	hosts := hostDetectors()
	// The web address of a known host stands for its shorthand. That of an S3 object stays a public link.
	if bare := webScheme.ReplaceAllString(source, ""); detects(hosts, bare) {
		source = bare
	}
	hosts = append(hosts, new(getter.S3Detector))
	if !forcedGetter.MatchString(source) && !hasScheme.MatchString(source) && (isPath(source) || !detects(hosts, source)) {
		return localAddress(source, baseDir), nil
	}
	if !strings.Contains(source, "://") { // git::../modules is a path, but a malformed URL is not
		hosts = append(hosts, new(getter.FileDetector))
	}
	detected, err := getter.Detect(source, baseDir, hosts)
	if err != nil {
		return address{}, err
	}
	var addr address
	if parts := forcedGetter.FindStringSubmatch(detected); parts != nil {
		addr.forced, detected = parts[1], parts[2]
	}
	parsed, err := urlhelper.Parse(detected)
	if err != nil {
		return address{}, err
	}
	addr.root = *parsed
	addr.root.Path, addr.subdir, _ = strings.Cut(parsed.Path, "//")
	if addr.getter() == "file" {
		addr.root.Path = path.Clean(addr.root.Path)
	}
	return addr, nil
}

func hostDetectors() []getter.Detector {
	return []getter.Detector{
		new(getter.GitHubDetector), new(getter.GitLabDetector), new(getter.GitDetector),
		bitbucketDetector{}, new(getter.GCSDetector),
	}
}

// detects reports whether one of the detectors takes the source for its own, well-formed or not.
func detects(detectors []getter.Detector, source string) bool {
	for _, detector := range detectors {
		if _, ok, err := detector.Detect(source, ""); ok || err != nil {
			return true
		}
	}
	return false
}

func isPath(source string) bool {
	return strings.HasPrefix(source, ".") || filepath.IsAbs(source)
}

// localAddress names a folder as go-getter does, but never takes a "%" or "#" in baseDir for URL syntax.
func localAddress(source, baseDir string) address {
	source, _, _ = strings.Cut(source, "?")
	dir, subdir, _ := strings.Cut(source, "//")
	if info, err := os.Lstat(baseDir); err == nil && info.Mode()&os.ModeSymlink != 0 {
		if target, err := filepath.EvalSymlinks(baseDir); err == nil {
			baseDir = target
		}
	}
	if decoded, err := url.PathUnescape(dir); err == nil && decoded != dir && !exists(absolute(baseDir, dir)) {
		dir = decoded
	}
	return address{root: url.URL{Scheme: "file", Path: filepath.ToSlash(follow(baseDir, dir))}, subdir: subdir}
}

// follow makes dir absolute. Terragrunt reads ".." as text. Where that leads nowhere, as it does above a folder that
// was reached through a symbolic link, it is read as the system does.
func follow(baseDir, dir string) string {
	spelled := absolute(baseDir, dir)
	if exists(spelled) {
		return spelled
	}
	if !filepath.IsAbs(dir) {
		dir = baseDir + string(filepath.Separator) + dir
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return spelled
}

// bitbucketDetector replaces go-getter's, which asks Bitbucket's API whether a repository uses Git. All do.
type bitbucketDetector struct{}

func (bitbucketDetector) Detect(source, _ string) (string, bool, error) {
	if !strings.HasPrefix(source, "bitbucket.org/") {
		return "", false, nil
	}
	u, err := url.Parse("https://" + source)
	if err != nil {
		return "", true, err
	}
	u.Path = strings.TrimSuffix(u.Path, ".git") + ".git"
	return "git::" + u.String(), true, nil
}

// getter returns the name of the protocol that fetches the address.
func (a address) getter() string {
	if a.forced == "" {
		return a.root.Scheme
	}
	name, _, _ := strings.Cut(a.forced, "::")
	return name
}

// localDir returns the folder that a local address names. A local archive counts as a download.
func (a address) localDir() (dir string, ok bool) {
	if a.getter() != "file" {
		return "", false
	}
	dir = filepath.FromSlash(a.root.Path)
	info, err := os.Stat(dir)
	return dir, err != nil || info.IsDir()
}

// url returns the root as go-getter takes it. It may hold credentials.
func (a address) url() string { return a.forced + a.root.String() }

// String returns the root without credentials.
func (a address) String() string {
	if dir, ok := a.localDir(); ok {
		return dir
	}
	return Redact(a.url())
}

// folderName returns the name that Terragrunt gives the download. Local state is found by it.
func (a address) folderName() string {
	a.root.RawQuery = ""
	return hashName(a.url())
}

func hashName(text string) string {
	sum := sha1.Sum([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func absolute(baseDir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(baseDir, name)
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
