package workdir

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/tf/state"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
)

const (
	initStampName    = ".furrow-init.json"
	initStampVersion = 2
)

// initStamp is the record of an init. It lives in the engine's data directory, and so disappears with it.
type initStamp struct {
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

func (i Init) stampPath() string { return i.root().DataPath(initStampName) }

// Done reports whether this init was recorded, and nothing that it depends on has changed.
func (i Init) Done() bool {
	last, found := i.last()
	if !found || last.Code != i.code() {
		return false
	}
	return (i.NoBackend || last.Backend == i.backend()) && last.Engine.serves(i.program())
}

func (i Init) last() (stamp initStamp, found bool) {
	data, err := os.ReadFile(i.stampPath())
	found = err == nil && json.Unmarshal(data, &stamp) == nil && stamp.Version == initStampVersion
	return stamp, found
}

// LeftBackendOut reports whether the last init had -backend=false.
func (i Init) LeftBackendOut() bool {
	last, found := i.last()
	return found && last.Backend == ""
}

// Outdate makes Done false, and keeps what the record says about the backend.
func (i Init) Outdate() error {
	last, _ := i.last()
	last.Code = ""
	return i.write(last)
}

// record notes that this init has succeeded.
func (i Init) record() error {
	done := initStamp{Version: initStampVersion, Code: i.code(), Engine: i.program()}
	if !i.NoBackend {
		done.Backend = i.backend()
	}
	return i.write(done)
}

func (i Init) write(stamp initStamp) error {
	data, err := json.Marshal(stamp)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(i.stampPath()), 0o755); err != nil {
		return err
	}
	return files.UpdateUnsynced(i.stampPath(), data, 0o600)
}

// Forget removes the record. It comes before every init, since one that fails may leave the directory half changed.
func (i Init) Forget() error {
	return files.Remove(i.stampPath())
}

// code digests what decides the providers and modules to install, and which providers are there. One is often a
// link into a cache, which may have been emptied.
func (i Init) code() string {
	locked, _ := os.ReadFile(filepath.Join(i.Call.Dir, module.LockFile))
	providers, _ := fs.Glob(os.DirFS(i.root().DataPath(".")), "providers/*/*/*/*/*/terraform-provider-*") // host, namespace, name, version, platform
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", i.Call.Dir, i.Needs.rest+i.Needs.downloads, locked, providers)))
}

// backend digests init's arguments, and the settings that the engine has saved. Another tool's init may have changed
// those, and the engine would then use its state without a word.
func (i Init) backend() string {
	saved, err := state.ReadRecord(i.root().DataPath("."))
	settings, _ := ctyjson.SimpleJSONValue{Value: cty.ObjectVal(saved.Config)}.MarshalJSON() // they were read from JSON
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %t\n", i.Call.Args.Without("-no-color", "-input", "-var", "-var-file").List(), saved.Type, settings, err == nil)
	for _, name := range i.Call.Args.Values("-backend-config") {
		content, _ := os.ReadFile(i.root().Path(name)) // most values are not files
		fmt.Fprintf(sum, "%q\n", content)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// sampleSize covers the headers of an executable, which hold its build id.
const sampleSize = 64 << 10

func (i Init) program() program {
	path, err := proc.LookPath(i.Call.Engine.Path, i.Call.Dir, i.Call.Env)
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
