package relay

import (
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// A program is what the engine's path leads to.
type program int

const (
	otherProgram program = iota
	openTofuProgram
	terraformProgram
)

// identify refuses anything but an engine's own executable. A script or a shim, whatever its name, may give the engine
// other credentials or another directory, and the providers would then act on the wrong account.
func (r *Relay) identify(call engine.Invocation) (openTofu bool, _ error) {
	path, err := proc.LookPath(call.Engine.Path, call.Dir, call.Env)
	if err != nil {
		return false, err
	}
	stamp, _, err := stampFile(path)
	if err != nil {
		return false, err
	}
	found, err := r.engines.Try(stamp, func() (program, error) { return readProgram(path) })
	if err == nil && found == otherProgram {
		err = errors.New(path + " is a wrapper, or an engine that is too old")
	}
	return found == openTofuProgram, err
}

// readProgram looks for the main package in the record that Go, since 1.18, leaves near the end of an executable. It
// searches the bytes because debug/buildinfo cannot read the executables that conda has relocated.
func readProgram(path string) (program, error) {
	const chunkSize, recordSize, magic = 1 << 20, 256, "\xff Go buildinf:"
	mainPackage := regexp.MustCompile(`path\tgithub\.com/(opentofu/opentofu/cmd/tofu|hashicorp/terraform)\n`)
	file, err := os.Open(path)
	if err != nil {
		return otherProgram, err
	}
	defer func() { _ = file.Close() }()
	end, err := file.Seek(0, io.SeekEnd)
	buffer := make([]byte, chunkSize+recordSize)
	for ; end > 0 && err == nil; end -= chunkSize {
		n, err := file.ReadAt(buffer, max(end-chunkSize, 0))
		if err != nil && !errors.Is(err, io.EOF) {
			return otherProgram, err
		}
		for _, record := range bytes.Split(buffer[:n], []byte(magic))[1:] {
			switch match := mainPackage.FindSubmatch(record[:min(len(record), recordSize)]); {
			case match == nil:
			case bytes.HasPrefix(match[1], []byte("opentofu")):
				return openTofuProgram, nil
			default:
				return terraformProgram, nil
			}
		}
	}
	return otherProgram, err
}
