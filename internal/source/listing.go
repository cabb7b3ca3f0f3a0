package source

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// headSize is enough of a file to recognise state, or a file that furrow rendered.
const headSize = 512

// A File is a file, folder or symbolic link in a source.
type File struct {
	Name string // slash-separated, from the root
	Path string // where it is on this machine
	Mode fs.FileMode
	Link string // the target of a symbolic link
	Content
}

// Content describes the bytes of a regular file.
type Content struct {
	Sum  [sha256.Size]byte
	Head []byte // the first bytes
}

// ReadContent describes the file at path.
func ReadContent(path string) (Content, error) {
	file, err := os.Open(path)
	if err != nil {
		return Content{}, err
	}
	defer func() { _ = file.Close() }()
	return Describe(file)
}

// Describe reads r to its end.
func Describe(r io.Reader) (Content, error) {
	var c Content
	hash, buffer := sha256.New(), make([]byte, 4096)
	for {
		n, err := r.Read(buffer)
		c.Head = append(c.Head, buffer[:min(n, headSize-len(c.Head))]...)
		hash.Write(buffer[:n])
		if err == io.EOF {
			hash.Sum(c.Sum[:0])
			return c, nil
		} else if err != nil {
			return Content{}, err
		}
	}
}

// Digest returns a hash that changes with any name, content or executable bit.
func Digest(listed []File) string {
	hash := sha256.New()
	for _, f := range listed {
		_, _ = fmt.Fprintf(hash, "%q %d %q %x\n", f.Name, f.Mode&(fs.ModeType|0o100), f.Link, f.Sum)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// scanDownload lists a download, without .git. Symbolic links stay links, so it cannot reach files outside itself.
func scanDownload(dir string) ([]File, error) {
	var found []File
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case d.Name() == ".git" && d.IsDir():
			return fs.SkipDir
		case d.Name() == ".git":
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		f := File{Name: name, Path: filepath.Join(dir, name), Mode: info.Mode()}
		if f.Mode&fs.ModeSymlink != 0 {
			f.Link, err = os.Readlink(f.Path)
		} else if !f.Mode.IsDir() {
			f.Content, err = ReadContent(f.Path)
		}
		found = append(found, f)
		return err
	})
	return found, err
}
