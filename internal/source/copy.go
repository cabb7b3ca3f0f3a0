package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// copyFolder copies the folder dir of a download. A symbolic link that leaves the folder is replaced by what it leads to,
// which must lie in the download.
func copyFolder(download, dir, to string) error {
	root, err := os.OpenRoot(download)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return copyEntry(root, dir, to, ".", 0)
}

// maxLinkDepth ends a chain of links that lead to a folder above themselves.
const maxLinkDepth = 8

// copyEntry copies the entry name of root to the place within, which starts at the folder to.
func copyEntry(root *os.Root, name, to, within string, links int) error {
	target := filepath.Join(to, within)
	if link, err := root.Readlink(name); err == nil && within != "." {
		if links == 0 && !path.IsAbs(link) && filepath.IsLocal(path.Join(path.Dir(within), link)) {
			return os.Symlink(link, target)
		}
		if links++; links > maxLinkDepth {
			return fmt.Errorf("the symbolic link %s leads in a circle", name)
		}
	}
	info, err := root.Stat(name)
	if err != nil {
		return fmt.Errorf("%s is missing, or leads out of the download: %w", name, err)
	}
	if !info.IsDir() {
		content, err := root.ReadFile(name)
		if err != nil {
			return err
		}
		return os.WriteFile(target, content, info.Mode().Perm())
	}
	entries, err := fs.ReadDir(root.FS(), name)
	err = errors.Join(err, os.MkdirAll(target, 0o777))
	for _, entry := range entries {
		if err == nil && entry.Name() != ".git" {
			err = copyEntry(root, path.Join(name, entry.Name()), to, path.Join(within, entry.Name()), links)
		}
	}
	return err
}
