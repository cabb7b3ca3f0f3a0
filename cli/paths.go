package cli

import (
	"cmp"
	"path/filepath"
	"runtime"

	"furrow/internal/sys/files"
)

// path makes a flag's path absolute, from the start directory. An empty one stays empty.
func (inv *invocation) path(path string) string { return resolve(inv.dir, path) }

// resolve is files.From, except that an empty path stays empty.
func resolve(base, path string) string {
	if path == "" {
		return ""
	}
	return files.From(base, path)
}

// downloadDir is --download-dir, absolute, or "". Local state lives in there, so each interface keeps its own base.
func (inv *invocation) downloadDir() string {
	if inv.legacy {
		return resolve(inv.processDir, inv.source.downloadDir)
	}
	return inv.path(inv.source.downloadDir)
}

// configName is the file name that --config gives to units, or "" for the usual ones.
func (inv *invocation) configName() string {
	if path := inv.configPath(); !files.IsDir(path) {
		return filepath.Base(path)
	}
	return ""
}

// configPath is the configuration file of a single run, or the directory that holds it.
func (inv *invocation) configPath() string {
	if inv.config.file == "" {
		return inv.dir
	}
	if path := resolve(inv.processDir, inv.config.file); inv.legacy && files.Exists(path) {
		return path
	}
	return inv.path(inv.config.file)
}

// singleConfigFile is the file that --config names for a single run, or "".
func (inv *invocation) singleConfigFile() string {
	if path := inv.configPath(); !inv.many() && !files.IsDir(path) {
		return path
	}
	return ""
}

// unitDir is the directory of the unit of a single run.
func (inv *invocation) unitDir() string {
	if path := inv.configPath(); !files.IsDir(path) {
		return filepath.Dir(path)
	}
	return inv.configPath()
}

// enginePath is --tf-path: a name to look up on PATH, an absolute path, or "".
func (inv *invocation) enginePath() string {
	if name := inv.run.tfPath; filepath.Base(name) == name {
		return name
	}
	return inv.path(inv.run.tfPath)
}

// cacheDir is where furrow keeps what all repositories on the machine share.
func (inv *invocation) cacheDir() string {
	return cmp.Or(resolve(inv.processDir, inv.env["FURROW_CACHE_DIR"]), filepath.Join(inv.userCacheDir(), programName))
}

// userCacheDir is os.UserCacheDir for the invocation's environment. A user without a home still gets one.
func (inv *invocation) userCacheDir() string {
	home := inv.env["HOME"]
	switch {
	case runtime.GOOS == "windows" && inv.env["LOCALAPPDATA"] != "":
		return inv.env["LOCALAPPDATA"]
	case runtime.GOOS == "darwin" && files.IsDir(home):
		return filepath.Join(home, "Library", "Caches")
	case filepath.IsAbs(inv.env["XDG_CACHE_HOME"]):
		return inv.env["XDG_CACHE_HOME"]
	case files.IsDir(home):
		return filepath.Join(home, ".cache")
	}
	return filepath.Join(inv.dir, ".terragrunt-cache", ".furrow-cache")
}

// shortPath is an absolute path as seen from the start directory, with forward slashes.
func (inv *invocation) shortPath(path string) string { return files.Relative(inv.dir, path) }
