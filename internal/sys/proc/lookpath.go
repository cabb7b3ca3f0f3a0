package proc

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// LookPath finds a program as a shell in dir would, but by the PATH of env instead of the process's own.
func LookPath(name, dir string, env Env) (string, error) {
	if filepath.Base(name) != name {
		return exec.LookPath(absolute(name, dir))
	}
	for _, entry := range filepath.SplitList(searchPath(env)) {
		if path, err := exec.LookPath(absolute(filepath.Join(entry, name), dir)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q: %w", name, exec.ErrNotFound)
}

func absolute(path, dir string) string {
	if filepath.IsAbs(path) {
		return path
	}
	path = filepath.Join(dir, path)
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

func searchPath(env Env) string {
	if runtime.GOOS == "windows" {
		for name, value := range env {
			if strings.EqualFold(name, "PATH") {
				return value
			}
		}
	}
	return env["PATH"]
}
