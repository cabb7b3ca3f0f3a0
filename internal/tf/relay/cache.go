package relay

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// A cache is a folder of schemas and of verified checksums. Any file in it may be missing or damaged, and a failure to
// write one costs only time.
type cache struct{ dir string }

// keepFor is how long a file stays after it was written. Making it again costs a second or two.
const keepFor = 30 * 24 * time.Hour

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// verifiedPath names an empty file. All that it says is in its name, so damage cannot make it say anything else.
func (c cache) verifiedPath(stamp, checksum string) string {
	return filepath.Join(c.dir, digest(stamp, checksum)+".verified")
}

func (c cache) hasVerified(stamp, checksum string) bool {
	return files.Exists(c.verifiedPath(stamp, checksum))
}

func (c cache) noteVerified(stamp, checksum string) {
	if c.prepare() == nil {
		_ = os.WriteFile(c.verifiedPath(stamp, checksum), nil, 0o600)
	}
}

// prepare makes the folder, and removes its old files.
func (c cache) prepare() error {
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepFor {
			_ = os.Remove(filepath.Join(c.dir, entry.Name()))
		}
	}
	return os.MkdirAll(c.dir, 0o700)
}

// schemaKey identifies a provider's schemas. They depend on its environment as well as on its package: a variable can
// make a required argument optional, or turn on the next major version. So every variable counts, except those that are
// meant for the engine or for furrow. Of credentials, and of what differs for each shell or CI job, only the presence
// counts.
func schemaKey(checksum string, env proc.Env) string {
	ignored := regexp.MustCompile(`^(TF_(VAR_|CLI_ARGS|TOKEN_)|TG_|TERRAGRUNT_|FURROW_)|` +
		`^(TF_(IN_AUTOMATION|INPUT|WORKSPACE|DATA_DIR|PLUGIN_CACHE_DIR)|PWD|OLDPWD|SHLVL|_|TRACEPARENT|TRACESTATE)$`)
	volatile := regexp.MustCompile(`(TOKEN|SECRET|PASSWORD|_KEY|_KEY_ID|_EXPIRATION)$|^(HOSTNAME|WINDOWID|INVOCATION_ID|JOURNAL_STREAM)$|` +
		`^(GITHUB|ACTIONS|RUNNER|CI|BUILD|BUILDKITE|CIRCLE|CODEBUILD|SSH|TMUX|TERM|ITERM|VSCODE|XDG_SESSION)(_|$)`)
	parts := []string{checksum}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch {
		case ignored.MatchString(name):
		case volatile.MatchString(name) && env[name] != "":
			parts = append(parts, name)
		default:
			parts = append(parts, name+"="+env[name])
		}
	}
	return digest(parts...)
}

// schemaRecord leads from a key to the file with the schemas, which many keys share.
type schemaRecord struct {
	File          string
	Protocol      int
	ProviderSize  int // the file holds that many bytes of one answer, and then the other
	HasIdentities bool
	Check         uint32 // covers the key, the other fields and the file
}

func recordFormat() files.Format[schemaRecord] {
	return files.Format[schemaRecord]{Version: 1, Mode: 0o600, Unsynced: true}
}

func (r schemaRecord) check(key string, content []byte) uint32 {
	head := crc32.ChecksumIEEE(fmt.Appendln(nil, key, r.File, r.Protocol, r.ProviderSize, r.HasIdentities))
	return crc32.Update(head, crc32.IEEETable, content)
}

func (c cache) recordPath(key string) string { return filepath.Join(c.dir, key+".json") }

func (c cache) load(key string) (schemas, error) {
	record, err := recordFormat().Read(c.recordPath(key))
	if err != nil {
		return schemas{}, err
	}
	content, err := os.ReadFile(filepath.Join(c.dir, filepath.Base(record.File)))
	if err != nil || record.check(key, content) != record.Check || uint(record.ProviderSize) > uint(len(content)) {
		return schemas{}, errors.Join(err, errors.New("the cached schemas are damaged"))
	}
	return schemas{
		Protocol: record.Protocol, HasIdentities: record.HasIdentities,
		Provider: content[:record.ProviderSize], Identities: content[record.ProviderSize:],
	}, nil
}

func (c cache) store(key string, s schemas) {
	content := sortFields(sortFields(nil, s.Provider), s.Identities)
	record := schemaRecord{
		File: fmt.Sprintf("%x.schemas", sha256.Sum256(content)), Protocol: s.Protocol, ProviderSize: len(s.Provider), HasIdentities: s.HasIdentities,
	}
	record.Check = record.check(key, content)
	if c.prepare() == nil && files.UpdateUnsynced(filepath.Join(c.dir, record.File), content, 0o600) == nil {
		_ = recordFormat().Write(c.recordPath(key), record)
	}
}

// sortFields appends a message's fields in a fixed order. A provider writes its maps in a new order each time, and equal
// schemas are to share a file. The answers that are cached have no other repeated field.
func sortFields(to, message []byte) []byte {
	to = slices.Grow(to, len(message))
	for _, f := range slices.SortedFunc(fields(message), func(a, b field) int { return bytes.Compare(a.whole, b.whole) }) {
		to = append(to, f.whole...)
	}
	return to
}
