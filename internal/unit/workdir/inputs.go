package workdir

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
)

// This file hands a unit's inputs to the engine: as TF_VAR_ variables, and in files where those cannot serve.

const (
	variablePrefix = "TF_VAR_"
	// maxTotal leaves room for arguments and the rest of the environment under macOS's limit of 1 MB.
	maxTotal = 700 << 10
)

// maxEntry is the longest NAME=value that the system takes.
func maxEntry() int {
	if runtime.GOOS == "windows" {
		return 32_000
	}
	return 128<<10 - 1
}

// Inputs is a unit's inputs, ready for the engine.
type Inputs struct {
	// Env holds the TF_VAR_ variables to add.
	Env map[string]string
	// Effective are the inputs that the environment does not override, with their marks.
	Effective map[string]cty.Value
	// Unknown are those of them that have unknown parts. The engine is not given these.
	Unknown map[string]cty.Value

	nulls, large map[string]cty.Value
}

// EncodeInputs prepares inputs for a module with the given variables. A TF_VAR_ variable in env wins over an input.
// legacy selects Terragrunt 0.67's text where that differs.
func EncodeInputs(inputs map[string]cty.Value, variables map[string]*module.Variable, env proc.Env, legacy bool) (*Inputs, error) {
	set := &Inputs{
		Env: map[string]string{}, Effective: map[string]cty.Value{}, Unknown: map[string]cty.Value{},
		nulls: map[string]cty.Value{}, large: map[string]cty.Value{},
	}
	for name, marked := range inputs {
		value := value.Plain(marked)
		if _, overridden := env[variablePrefix+name]; overridden && !value.IsNull() {
			continue
		}
		set.Effective[name] = marked
		switch {
		case !value.IsWhollyKnown():
			set.Unknown[name] = marked
		case value.IsNull():
			set.nulls[name] = value
		default:
			text, err := encode(value, variables[name], legacy)
			if err != nil {
				return nil, fmt.Errorf("input %q: %w", name, err)
			}
			set.Env[variablePrefix+name] = text
		}
	}
	return set, set.spill(variables)
}

// spill moves inputs out of the environment, largest first, until it can hold the rest.
func (s *Inputs) spill(variables map[string]*module.Variable) error {
	total := 0
	keys := slices.SortedFunc(maps.Keys(s.Env), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(s.Env[a]), len(s.Env[b])), cmp.Compare(a, b))
	})
	for _, key := range keys {
		text, name := s.Env[key], strings.TrimPrefix(key, variablePrefix)
		size := len(key) + 1 + len(text)
		if size <= maxEntry() && total+size <= maxTotal && !strings.Contains(key+text, "\x00") {
			total += size
			continue
		}
		delete(s.Env, key)
		variable := variables[name]
		switch input := value.Plain(s.Effective[name]); {
		case takesExpression(variable) && input.Type() != cty.String && !strings.Contains(text, "${") && !strings.Contains(text, "%{"):
			s.large[name] = input // the text means just this, and parsing it takes hundreds of times its size in memory
		case takesExpression(variable):
			value, ok := evaluate(text)
			if !ok {
				return fmt.Errorf("input %q cannot be written for the engine", name)
			}
			s.large[name] = value
		case variable != nil:
			s.large[name] = cty.StringVal(text)
		}
	}
	return nil
}

// Write puts the files that the set needs into dir. They may hold secrets: call Remove when the engine has finished.
func (s *Inputs) Write(dir string) error {
	large := maps.Clone(s.large)
	if len(large) > 0 {
		for _, name := range setEarlier(dir) {
			delete(large, name)
		}
	}
	return errors.Join(
		writeValues(filepath.Join(dir, module.NullInputsFile), s.nulls),
		writeValues(filepath.Join(dir, module.LargeInputsFile), large),
	)
}

// RemoveInputs deletes the files that Write put into dir.
func RemoveInputs(dir string) error { return new(Inputs).Write(dir) }

// setEarlier lists the variables of the files that beat the environment but would lose to module.LargeInputsFile.
func setEarlier(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // the engine reports what cannot be read
	for _, entry := range entries {
		base := strings.TrimSuffix(entry.Name(), ".json")
		if base != "terraform.tfvars" && (!strings.HasSuffix(base, ".auto.tfvars") || entry.Name() >= module.LargeInputsFile) {
			continue
		}
		if file, diags := syntax.ParseFile(filepath.Join(dir, entry.Name())); !diags.HasErrors() {
			attrs, _ := file.Body.JustAttributes()
			names = slices.AppendSeq(names, maps.Keys(attrs))
		}
	}
	return names
}

func writeValues(path string, values map[string]cty.Value) error {
	if len(values) > 0 {
		return WriteVarFile(path, values)
	}
	return files.Remove(path)
}

// WriteVarFile writes known, unmarked values as a .tfvars.json file that only its owner can read.
func WriteVarFile(path string, values map[string]cty.Value) error {
	var out strings.Builder
	if err := writeJSON(&out, cty.ObjectVal(values), escapeNothing); err != nil {
		return err
	}
	return files.UpdateUnsynced(path, []byte(out.String()+"\n"), 0o600)
}
