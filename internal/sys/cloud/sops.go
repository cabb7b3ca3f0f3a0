package cloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/cmd/sops/formats"
	"github.com/getsops/sops/v3/decrypt"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// sops looks for keys in the environment of its process, so decryptFile runs in a child that has the unit's.
const decryptTask proc.Isolated[string, []byte] = "sops"

func init() { decryptTask.Serve(decryptFile) }

// DecryptSOPS returns the plain text of a file, with the keys that env gives access to.
// The extension decides the format: yaml, yml, json, env, ini, or else binary.
func DecryptSOPS(ctx context.Context, path string, env map[string]string) ([]byte, error) {
	plain, err := decryptTask.Call(ctx, env, path)
	if err != nil {
		return nil, fmt.Errorf("decrypting %s: %w", path, err)
	}
	return plain, nil
}

func decryptFile(_ context.Context, path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// The encrypted file is text in every format, and a checkout on Windows changes its line ends.
	content = bytes.ReplaceAll(files.Decode(content), []byte("\r\n"), []byte("\n"))
	if !bytes.Contains(content, []byte("ENC[")) { // The parsers' errors quote the text, which here is a plain secret.
		return nil, errors.New("the file is not encrypted with sops, or is not UTF-8")
	}
	plain, err := decrypt.DataWithFormat(content, formats.FormatForPath(path))
	if detailed, ok := err.(sops.UserError); ok { //nolint:errorlint // UserError is not an error type.
		return nil, errors.New(detailed.UserError()) // Says why each key failed.
	}
	if err != nil && strings.Contains(err.Error(), "expected mac") { // Quotes a hash of the plain text.
		return nil, errors.New("the file was changed after it was encrypted; edit it with sops")
	}
	return plain, err
}
