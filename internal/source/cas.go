package source

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// casGetter is the protocol of addresses such as cas::sha1:HASH, which name a folder of a download by its revision.
// A stack writes them in place of the relative sources that have update_source_with_cas.
const casGetter = "cas"

var casAddress = regexp.MustCompile(`^cas::(sha1:[0-9a-f]{40}|sha256:[0-9a-f]{64})(?://([^?]*))?$`)

func parseCAS(source string) (Address, error) {
	parts := casAddress.FindStringSubmatch(source)
	if parts == nil {
		return Address{}, errors.New("write cas::sha1: and 40 hex digits, or cas::sha256: and 64")
	}
	addr := Address{forced: casGetter + "::", subdir: parts[2]}
	addr.root.Scheme, addr.root.Opaque, _ = strings.Cut(parts[1], ":")
	return addr, nil
}

// Keep stores a folder of a download, and returns the cas:: address that names it from now on. dir is slash-separated,
// from the download's root. The files in replaced take the place of those at the folder's top level.
//
// The hash is that of the revision and the path, as in Terragrunt, so both programs generate the same files.
func (f *Fetcher) Keep(ctx context.Context, download Snapshot, dir string, replaced map[string][]byte) (string, error) {
	named := []byte(download.Revision + dir)
	sum := sha1.Sum(named)
	address := casGetter + "::sha1:" + hex.EncodeToString(sum[:])
	if len(download.Revision) == 64 {
		address = casGetter + "::sha256:" + checksum(named)
	}
	// A folder of plain files and one with a rewritten stack file have one hash, so a rewritten one is always stored anew.
	_, err := f.downloads.do(fmt.Sprint("keep ", address, len(replaced)), nil, func() (Snapshot, error) {
		return f.store.permanent(ctx, address, len(replaced) > 0, func(to string) error {
			if err := copyFolder(download.Dir, dir, to); err != nil {
				return err
			}
			for name, content := range replaced {
				file := filepath.Join(to, name)
				if err := errors.Join(os.Remove(file), os.WriteFile(file, content, 0o644)); err != nil {
					return err
				}
			}
			return nil
		})
	})
	return address, err
}

func (f *Fetcher) fromCAS(ctx context.Context, r Request) (Snapshot, error) {
	return f.store.permanent(ctx, r.Address.url(), false, func(string) error {
		return errors.New("this machine does not have it; such a source is written by a stack, so run stack generate again")
	})
}
