package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
)

// profileFlags ask for profiles of furrow itself, for go tool pprof.
type profileFlags struct {
	cpu, memory, goroutines, dir string
}

func (f *profileFlags) options() []option {
	return []option{
		{name: "profile-cpu", value: text(&f.cpu, "FILE"), hidden: true, usage: "Write a CPU profile of furrow"},
		{name: "profile-mem", value: text(&f.memory, "FILE"), hidden: true, usage: "Write a heap profile of furrow at its end"},
		{name: "profile-goroutine", value: text(&f.goroutines, "FILE"), hidden: true, usage: "Write the stacks of furrow's goroutines at its end"},
		{name: "profile-dir", value: text(&f.dir, "DIR"), hidden: true,
			usage: "Write all three profiles there, and have OpenTofu write its own in a folder for each unit"},
	}
}

// profiled runs work, and writes the profiles that the flags ask for.
func (inv *invocation) profiled(work func() error) (err error) {
	f := &inv.global.profile
	for _, p := range []struct{ kind, path string }{{"mem", f.memory}, {"goroutine", f.goroutines}, {"cpu", f.cpu}} {
		if p.path == "" && f.dir == "" {
			continue
		}
		path := inv.path(cmp.Or(p.path, filepath.Join(f.dir, "terragrunt_"+p.kind+".prof")))
		finish, startErr := startProfile(p.kind, path)
		if startErr != nil {
			return fmt.Errorf("cannot write the profile %s: %w", path, startErr)
		}
		defer func() {
			if err := finish(); err != nil {
				inv.log.Warn(fmt.Sprintf("The profile %s is incomplete: %v", path, err))
			}
		}()
	}
	return work()
}

func startProfile(kind, path string) (finish func() error, _ error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	switch kind {
	case "cpu":
		if err := pprof.StartCPUProfile(file); err != nil {
			return nil, errors.Join(err, file.Close())
		}
		return func() error { pprof.StopCPUProfile(); return file.Close() }, nil
	case "mem":
		kind = "heap"
	}
	return func() error {
		runtime.GC() // a heap profile shows the state at the last collection
		return errors.Join(pprof.Lookup(kind).WriteTo(file, 0), file.Close())
	}, nil
}
