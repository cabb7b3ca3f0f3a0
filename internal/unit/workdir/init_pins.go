package workdir

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
)

const (
	pinsName  = "furrow_pins_override.tf.json" // exists while an init with held pins runs
	pinPrefix = "furrow-pin-"                  // of the providers' local names in it
)

// HoldPins makes the init keep the lock file's entries for providers that it does not see. It is for a directory that
// may lack blocks which a later render adds. If the command to come applies a saved plan, the entries are that plan's,
// since the engine refuses it with any others. An encrypted plan is taken to have the lock file's.
func (i *Init) HoldPins(command engine.Args) {
	pins := module.ReadPins(i.Call.Dir)
	if plan := command.SavedPlan(); plan != "" {
		if planned, readable := module.PinsInPlan(i.root().Path(plan)); readable {
			pins = planned
		}
	}
	otherRegistry := "registry.opentofu.org/"
	if i.Call.Engine.OpenTofu {
		otherRegistry = "registry.terraform.io/"
	}
	i.held = slices.DeleteFunc(pins, func(pin module.Pin) bool {
		// The engine warns of a provider that one module requires under two names.
		required := slices.ContainsFunc(i.Needs.ownProviders, func(provider module.Provider) bool {
			return !strings.HasPrefix(provider.Name, pinPrefix) && strings.HasSuffix("/"+pin.Source, "/"+strings.ToLower(provider.Source))
		})
		return required || strings.HasPrefix(pin.Source, otherRegistry)
	})
}

// upgradable lists the held pins that -upgrade may move. The others may belong to a module that is not rendered yet, whose
// constraints init cannot see.
func (i Init) upgradable() (pins []module.Pin) {
	for _, pin := range i.held {
		if _, name, _ := strings.Cut(pin.Source, "/hashicorp/"); slices.Contains(i.Implied, name) {
			pins = append(pins, module.Pin{Source: pin.Source})
		}
	}
	return pins
}

// holdingPins calls init while the root module requires every held provider. Init drops the entry of one
// that it does not see, and the next would pick the newest version. Putting the entry back is not enough, since the
// engine refuses to plan unless each locked provider is installed.
func (i Init) holdingPins(init func() error) error {
	path := filepath.Join(i.Call.Dir, pinsName)
	_ = os.Remove(path) // a run that was killed may have left it
	if len(i.held) == 0 {
		return init()
	}
	type requirement struct {
		Source  string `json:"source"`
		Version string `json:"version,omitempty"`
	}
	required := map[string]requirement{}
	for n, pin := range i.held {
		required[pinPrefix+strconv.Itoa(n)] = requirement{pin.Source, pin.Constraints}
	}
	content, err := json.Marshal(map[string]map[string]map[string]requirement{"terraform": {"required_providers": required}})
	if err != nil {
		return err
	}
	if err := files.Write(path, content, 0o644); err != nil {
		return err
	}
	defer func() { _ = os.Remove(path) }()
	return i.explainHeld(init())
}

// explainHeld adds a remedy to an init that failed over a held provider. Its entry is not dropped unasked: the failure
// may pass, and a block that needs the provider would then get another version.
func (i Init) explainHeld(err error) error {
	words := strings.FieldsFunc(proc.Stderr(err), func(r rune) bool { return unicode.IsSpace(r) || r == ':' || r == ',' })
	for _, pin := range i.held {
		if _, short, _ := strings.Cut(pin.Source, "/"); slices.Contains(words, pin.Source) || slices.Contains(words, short) {
			return fmt.Errorf("%w\n%s lists %s, so it is installed in case a template needs it. If nothing does, delete its entry there",
				err, module.LockFile, pin.Source)
		}
	}
	return err
}
