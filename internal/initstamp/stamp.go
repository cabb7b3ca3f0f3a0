// Package initstamp decides whether a directory needs init, by comparing what init depends on with a record of the
// last one. The record lives in the engine's data directory, and so disappears with it.
package initstamp

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"furrow/internal/atomicfile"
	"furrow/internal/engine"
	"furrow/internal/proc"
	"furrow/internal/tfmodule"
)

const (
	// LockFile is the engine's record of provider versions.
	LockFile = ".terraform.lock.hcl"

	fileName = ".furrow-init.json"
	version  = 2
)

// KeepLockFile puts a lock file into a unit's directory, where it can be committed.
func KeepLockFile(unitDir string, content []byte) error {
	target := filepath.Join(unitDir, LockFile)
	if shared, err := filepath.EvalSymlinks(target); err == nil { // units often link to one lock file
		target = shared
	}
	_, err := atomicfile.Update(target, content, 0o644)
	return err
}

// Init is one way of initializing a directory.
type Init struct {
	Dir    string
	Engine string
	Args   engine.Args
	Env    proc.Env
	Needs  Needs
	// NoBackend is for an init that leaves the backend out, and for a command that does not open it.
	NoBackend bool
}

type stamp struct {
	Version int     `json:"version"`
	Code    string  `json:"code"`
	Backend string  `json:"backend"` // empty if init left it out
	Engine  program `json:"engine"`
}

// program identifies an engine without running it.
type program struct {
	Path   string `json:"path"`
	Script bool   `json:"script"`
	Digest string `json:"digest"`
}

func (i Init) path() string { return i.inDataDir(fileName) }

func (i Init) inDataDir(name string) string {
	root := tfmodule.Root{Dir: i.Dir, Env: i.Env}
	return root.Path(filepath.Join(root.DataDir(), name))
}

// Done reports whether this init was recorded, and nothing that it depends on has changed.
func (i Init) Done() bool {
	var last stamp
	data, err := os.ReadFile(i.path())
	if err != nil || json.Unmarshal(data, &last) != nil || last.Version != version || last.Code != i.code() {
		return false
	}
	return (i.NoBackend || last.Backend == i.backend()) && last.Engine.serves(i.program())
}

// Record notes that this init has succeeded.
func (i Init) Record() error {
	record := stamp{Version: version, Code: i.code(), Engine: i.program()}
	if !i.NoBackend {
		record.Backend = i.backend()
	}
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(i.path()), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(i.path(), data, 0o600)
}

// Forget removes the record. It comes before every init, since one that fails may leave the directory half changed.
func (i Init) Forget() error {
	return atomicfile.Remove(i.path())
}

// code digests what decides the providers and modules to install, and which providers are there. One is often a
// link into a cache, which may have been emptied.
func (i Init) code() string {
	locked, _ := os.ReadFile(filepath.Join(i.Dir, LockFile))
	providers, _ := fs.Glob(os.DirFS(i.inDataDir(".")), "providers/*/*/*/*/*/terraform-provider-*") // host, namespace, name, version, platform
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", i.Dir, i.Needs.text, locked, providers)))
}

// backend digests init's arguments, and the settings that the engine has saved. Another tool's init may have changed
// those, and the engine would then use its state without a word.
func (i Init) backend() string {
	var saved struct {
		Backend struct {
			Type   string
			Config json.RawMessage
		}
	}
	data, _ := os.ReadFile(i.inDataDir("terraform.tfstate"))
	_ = json.Unmarshal(data, &saved) // a directory without a backend has none
	sum := sha256.New()
	args := i.Args.Without("-no-color", "-input", "-var", "-var-file").List()
	fmt.Fprintf(sum, "%q %q %q %q\n", args, i.Env["TF_CLI_ARGS_init"], saved.Backend.Type, saved.Backend.Config)
	all, _ := i.Args.WithStanding(i.Env)
	for _, name := range all.Values("-backend-config") {
		content, _ := os.ReadFile(tfmodule.Root{Dir: i.Dir}.Path(name)) // most values are not files
		fmt.Fprintf(sum, "%q\n", content)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// sampleSize covers the headers of an executable, which hold its build id.
const sampleSize = 64 << 10

func (i Init) program() program {
	path, err := proc.LookPath(i.Engine, i.Dir, i.Env)
	if err != nil {
		return program{}
	}
	file, err := os.Open(path)
	if err != nil {
		return program{Path: path}
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, sampleSize))
	size, _ := file.Seek(0, io.SeekEnd)
	return program{Path: path, Script: bytes.HasPrefix(head, []byte("#!")), Digest: fmt.Sprintf("%d-%x", size, sha256.Sum256(head))}
}

// serves reports whether an init by p holds for next. A wrapper script does not tell which engine it starts, so adding
// or removing one of the same name changes nothing; if the engine then asks for init, it gets one.
func (p program) serves(next program) bool {
	if p.Path != next.Path && p.Script != next.Script {
		return filepath.Base(p.Path) == filepath.Base(next.Path)
	}
	return p.Digest == next.Digest
}
