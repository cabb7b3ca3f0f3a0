package patch

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

var originFormat = files.Format[origin]{Version: 1, Mode: 0o644, Unsynced: true}

// origin says what a copy was made from.
type origin struct {
	Dir     string `json:"dir"`              // the record's Dir before
	Files   string `json:"files"`            // a digest of the original
	Patches string `json:"patches"`          // a digest; empty without any
	Render  string `json:"render,omitempty"` // a digest; empty for a module that is only patched
	// Sums has the SHA-256 of each file of the copy, so that furrow and the guard notice one that is damaged.
	Sums map[string]string `json:"sums"`
}

func readOrigin(root module.Root, record module.Installed) (from origin, ok bool) {
	from, err := originFormat.Read(filepath.Join(root.Path(record.Dir), module.OriginFile))
	return from, err == nil
}

func filesDigest(sources Sources) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		_, _ = fmt.Fprintf(hash, "%q %d %s", name, len(sources[name]), sources[name])
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (r Render) digest() string {
	if r.Files == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %s %q", filepath.ToSlash(r.Dir), filesDigest(r.Files), r.Records)))
}

func patchesDigest(patches []Patch) string {
	if len(patches) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, p := range patches {
		_, _ = fmt.Fprintf(hash, "%q %q %q", p.Type, p.Name, p.Body)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func sums(sources Sources) map[string]string {
	byName := make(map[string]string, len(sources))
	for name, content := range sources {
		byName[name] = fmt.Sprintf("%x", sha256.Sum256(content))
	}
	return byName
}
