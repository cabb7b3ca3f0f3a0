package workdir

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// This file finds the working directories that a unit has had before. Each source address, each path to the unit and
// each download directory gives it another:
//
//	<download directory>/<hash of the unit's path>/<hash of the source>/<subfolder>

// unitRecordFile lies in the unit's .terragrunt-cache/<hash of the unit's path>, whatever the download directory is,
// so it moves with the unit.
const unitRecordFile = ".furrow-unit.json"

var unitRecordFormat = files.Format[unitRecord]{Version: 1, Mode: 0o644}

// A unitRecord says where a unit was when it last ran.
type unitRecord struct {
	UnitDir string `json:"unit_dir"`
	// Inode is that of the folder that holds the record. It tells a folder that was moved from a copy.
	Inode        uint64   `json:"inode"`
	DownloadDirs []string `json:"download_dirs,omitempty"` // other than .terragrunt-cache
	// Configs names the configuration file that last used each working directory, by that directory's path in its copySet.
	Configs map[string]string `json:"configs,omitempty"`
}

func unitHash(unitDir string) string {
	return source.HashName(filepath.ToSlash(filepath.Clean(unitDir)))
}

// cacheDir is the download directory that a unit has by default.
func (s Spec) cacheDir() string { return filepath.Join(s.UnitDir, defaultDownloadDir) }

// backupsName is the folder in a unit's cache that holds what moves have replaced. No run takes a state from there.
const backupsName = ".furrow-backups"

// BackupDir is where a move to a unit keeps its backups.
func BackupDir(unitDir string) string { return filepath.Join(unitDir, defaultDownloadDir, backupsName) }

// configName is the path of the unit's configuration file from its folder.
func (s Spec) configName() string {
	return files.Relative(s.UnitDir, files.From(s.UnitDir, cmp.Or(s.ConfigFile, "terragrunt.hcl")))
}

var namesSource = regexp.MustCompile(`\bterraform\s*\{[^}]*\bsource\s*=`)

// neighbourConfig returns another file beside the unit's configuration that names a source, or "". With --config, that
// file makes a second unit in the same folder.
func (s Spec) neighbourConfig() string {
	own := filepath.Join(s.UnitDir, s.configName())
	entries, _ := os.ReadDir(filepath.Dir(own))
	for _, found := range entries {
		if file := filepath.Join(filepath.Dir(own), found.Name()); file != own && filepath.Ext(file) == ".hcl" {
			if text, _ := os.ReadFile(file); namesSource.Match(text) {
				return file
			}
		}
	}
	return ""
}

// sharesFolder reports whether the unit is run with --config in a folder that has a terragrunt.hcl of its own.
func (s Spec) sharesFolder() bool {
	return s.configName() != "terragrunt.hcl" && files.Exists(filepath.Join(s.UnitDir, "terragrunt.hcl"))
}

// holding returns the set as it concerns one of its working directories, and false if another configuration file in the
// same folder owns that directory.
func (s copySet) holding(dir string, spec Spec) (copySet, bool) {
	switch config, known := s.configs[files.Relative(s.dir, dir)]; {
	case known:
		return s, config == spec.configName() || !files.Exists(filepath.Join(spec.UnitDir, config))
	case s.doubt == "":
		if other := spec.neighbourConfig(); other != "" {
			s.doubt = "it may have been made for " + other
		}
	}
	return s, true
}

// recordUnit writes the unit's record.
func recordUnit(l Layout) error {
	spec := *l.spec
	dir := filepath.Join(spec.cacheDir(), unitHash(spec.UnitDir))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	last, _ := unitRecordFormat.Read(filepath.Join(dir, unitRecordFile))
	downloads := slices.DeleteFunc(append(last.DownloadDirs, spec.downloadDir()), func(download string) bool {
		return download == spec.cacheDir() || !files.Exists(download)
	})
	slices.Sort(downloads)
	configs := map[string]string{}
	maps.Copy(configs, last.Configs)
	configs[files.Relative(filepath.Dir(l.Root), l.WorkDir)] = spec.configName()
	format := unitRecordFormat
	format.Unsynced = len(downloads) == 0 // Without the record the manifests tell the unit's path, but no download directory.
	return format.Write(filepath.Join(dir, unitRecordFile), unitRecord{spec.UnitDir, files.Inode(dir), slices.Compact(downloads), configs})
}

// A copySet is a folder <download directory>/<hash of a unit's path>, which has one copy for each source.
type copySet struct {
	dir     string
	configs map[string]string // as in unitRecord
	// doubt, if set, says why these copies may belong to another deployment than the one that is running.
	doubt string
	// twin says that the doubt is only whether the checkout was copied. Its remote state is the same either way.
	twin bool
	// inUse says that the path which leads to these copies still exists, as a second way to the same unit.
	inUse bool
	// oldRecord is the record that the unit left at its former path.
	oldRecord string
}

// copySets lists the folders that may hold working directories of the unit, the current one included.
func copySets(spec Spec) []copySet {
	own := unitHash(spec.UnitDir)
	record, _ := unitRecordFormat.Read(filepath.Join(spec.cacheDir(), own, unitRecordFile))
	sets := copySet{}.in(spec, own, record)
	if info, err := os.Lstat(spec.cacheDir()); err != nil || !info.IsDir() { // A link may lead to the cache of all units.
		return sets
	}
	entries, _ := os.ReadDir(spec.cacheDir())
	for _, found := range entries {
		if found.IsDir() && found.Name() != own && found.Name() != backupsName {
			sets = append(sets, formerCopySets(spec, found.Name())...)
		}
	}
	return sets
}

// in returns the folders named hash in each download directory that the unit has used, with the traits of s.
func (s copySet) in(spec Spec, hash string, record unitRecord) []copySet {
	s.dir, s.configs = filepath.Join(spec.downloadDir(), hash), record.Configs
	sets := []copySet{s}
	for _, download := range append(record.DownloadDirs, spec.cacheDir()) {
		if other := filepath.Join(download, hash); other != s.dir && !files.Same(other, s.dir) {
			// Some repositories keep their environments apart by nothing but the download directory.
			sets = append(sets, copySet{dir: other, configs: s.configs, doubt: "it is in another download directory", oldRecord: s.oldRecord})
		}
	}
	return sets
}

// formerCopySets judges a folder of the unit's cache that is named after another path. The unit may have been moved
// from that path, or copied from it, or that path may be a link to the unit.
func formerCopySets(spec Spec, hash string) []copySet {
	dir := filepath.Join(spec.cacheDir(), hash)
	set := copySet{oldRecord: filepath.Join(dir, unitRecordFile)}
	record, err := unitRecordFormat.Read(set.oldRecord)
	if err != nil {
		var shared bool
		if record.UnitDir, shared = unitInManifests(dir); shared {
			return nil
		}
	}
	former := record.UnitDir
	if former == "" {
		set.doubt = "nothing tells which unit it was made for"
		return set.in(spec, hash, record)
	}
	original := files.Exists(filepath.Join(former, defaultDownloadDir, hash))
	samePlace, certain := samePlaceInCheckout(spec.UnitDir, former)
	switch {
	case files.Same(former, spec.UnitDir):
		set.inUse, set.oldRecord = true, ""
	case record.Inode != 0 && record.Inode == files.Inode(dir): // moved
		if spec.downloadDir() != spec.cacheDir() && files.Exists(former) {
			set.doubt = "it was made for " + former + ", where there is a folder again"
		}
	case original && !samePlace: // copied, to make another unit
		return nil
	case original:
		set.doubt, set.twin = "the unit was copied from "+former+", which still has it", certain && spec.downloadDir() == spec.cacheDir()
	case !samePlace || !certain:
		set.doubt = "it was made for " + former + ", from where the unit may have been moved or copied"
	}
	return set.in(spec, hash, record)
}

// samePlaceInCheckout reports whether former looks like unitDir in another checkout. Outside a git repository only
// the folders' names can be compared, which is not certain.
func samePlaceInCheckout(unitDir, former string) (samePlace, certain bool) {
	top := findAbove(unitDir, func(dir string) bool { return files.Exists(filepath.Join(dir, ".git")) })
	if top == "" {
		return filepath.Base(unitDir) == filepath.Base(former), false
	}
	inCheckout := files.Relative(top, unitDir)
	if files.Within(top, former) {
		return false, true
	}
	return inCheckout == "." || strings.HasSuffix(filepath.ToSlash(former), "/"+inCheckout), true
}

// unitInManifests returns the unit for which Terragrunt, which writes no unitRecord, made a copySet. The manifests list
// absolute paths. shared says that the set is another unit's, whose download directory is this unit's cache.
func unitInManifests(set string) (unitDir string, shared bool) {
	hash := filepath.Base(set)
	for _, dir := range workDirsIn(set, nil, "") {
		for _, manifest := range []string{unitManifest, sourceManifest} {
			data, _ := os.ReadFile(filepath.Join(dir, manifest))
			for _, record := range decodeManifest(data) {
				if above, _, ok := strings.Cut(filepath.ToSlash(record.Path), "/"+defaultDownloadDir+"/"+hash+"/"); ok {
					return filepath.FromSlash(above), unitHash(above) != hash
				}
			}
		}
	}
	return "", false
}

// workDirsIn lists the folders of a copySet in which an engine may have run. It does not search the copy skip.
func workDirsIn(set string, env proc.Env, skip string) (dirs []string) {
	copies, _ := os.ReadDir(set)
	for _, found := range copies {
		if root := filepath.Join(set, found.Name()); found.IsDir() && root != skip {
			dirs = append(dirs, workDirsInCopy(root, env)...)
		}
	}
	return dirs
}

// workDirsInCopy lists the working directories in the copy of one source, or else its root.
func workDirsInCopy(root string, env proc.Env) (dirs []string) {
	hasManifest := func(dir string) bool { return files.Exists(filepath.Join(dir, unitManifest)) }
	_ = filepath.WalkDir(root, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil // What cannot be read could not be run in either.
		}
		dir := filepath.Dir(name)
		// A data directory without a manifest was committed to the source. Terragrunt also leaves a manifest in each
		// folder below the working directory.
		isData := d.IsDir() && (d.Name() == dataDir || d.Name() == env["TF_DATA_DIR"])
		if (isData && hasManifest(dir) || d.Name() == unitManifest && !hasManifest(filepath.Dir(dir))) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
		if isData || d.IsDir() && d.Name() == ".git" {
			return fs.SkipDir
		}
		return nil
	})
	if len(dirs) == 0 {
		return []string{root}
	}
	return dirs
}
