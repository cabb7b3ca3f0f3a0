package patch

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

var originFormat = files.Format[origin]{Version: 1, Mode: 0o644}

// origin says what a copy was made from.
type origin struct {
	Dir     string `json:"dir"`     // the record's Dir before
	Files   string `json:"files"`   // a digest of the original
	Patches string `json:"patches"` // a digest
	// Sums has the SHA-256 of each file of the copy, so that furrow and the guard notice one that is damaged.
	Sums map[string]string `json:"sums"`
}

func isCopy(record module.Installed) bool {
	return path.Base(path.Dir(record.Dir)) == copiesDir
}

func readOrigin(root module.Root, record module.Installed) (from origin, ok bool) {
	from, err := originFormat.Read(filepath.Join(root.Path(record.Dir), originName))
	return from, err == nil
}

// OriginalDir returns the directory of an installed module's unpatched files, for root.Path.
func OriginalDir(root module.Root, record module.Installed) string {
	if isCopy(record) {
		if from, ok := readOrigin(root, record); ok {
			return from.Dir
		}
	}
	return record.Dir
}

func filesDigest(sources Sources) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		_, _ = fmt.Fprintf(hash, "%q %d %s", name, len(sources[name]), sources[name])
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func patchesDigest(patches []Patch) string {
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
