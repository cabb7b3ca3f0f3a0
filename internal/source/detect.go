package source

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/go-getter"
	urlhelper "github.com/hashicorp/go-getter/helper/url"

	"furrow/internal/sys/files"
)

var (
	forcedGetter = regexp.MustCompile(`^((?:[A-Za-z0-9]+::)+)(.+)$`)
	hasScheme    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)
	webScheme    = regexp.MustCompile(`(?i)^https?://`)
)

// detect expands the shorthands of known hosts, and takes what has neither a host nor a scheme for a path.
func detect(source, baseDir string) (Address, error) {
	if strings.HasPrefix(source, casGetter+"::") {
		return parseCAS(source)
	}
	hosts := hostDetectors()
	// The web address of a known host stands for its shorthand. That of an S3 object stays a public link.
	if bare := webScheme.ReplaceAllString(source, ""); detects(hosts, bare) {
		source = bare
	}
	if host, _, _ := strings.Cut(source, "/"); strings.HasPrefix(host, "s3.") && s3Host.MatchString(host) {
		source = "s3::https://" + source // go-getter would take "s3" for the bucket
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
		return Address{}, err
	}
	var addr Address
	if parts := forcedGetter.FindStringSubmatch(detected); parts != nil {
		addr.forced, detected = parts[1], parts[2]
	}
	parsed, err := urlhelper.Parse(detected)
	if err != nil {
		return Address{}, err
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
func localAddress(source, baseDir string) Address {
	source, _, _ = strings.Cut(source, "?")
	dir, subdir, _ := strings.Cut(source, "//")
	if info, err := os.Lstat(baseDir); err == nil && info.Mode()&os.ModeSymlink != 0 {
		baseDir = files.Resolve(baseDir)
	}
	if decoded, err := url.PathUnescape(dir); err == nil && decoded != dir && !files.Exists(files.From(baseDir, dir)) {
		dir = decoded
	}
	addr := Address{root: url.URL{Scheme: "file", Path: filepath.ToSlash(follow(baseDir, dir))}, subdir: subdir}
	if !filepath.IsAbs(dir) {
		addr.relativeTo = baseDir
	}
	return addr
}

// follow makes dir absolute. Terragrunt reads ".." as text. Where that leads nowhere, as it does above a folder that
// was reached through a symbolic link, it is read as the system does.
func follow(baseDir, dir string) string {
	spelled := files.From(baseDir, dir)
	if files.Exists(spelled) {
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
