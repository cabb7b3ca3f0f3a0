package plan

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/protobuf/encoding/protowire"

	"furrow/internal/tf/state"
)

// A saved plan is a zip file. These are the entries that furrow reads.
const (
	planEntry   = "tfplan"      // a message in protocol buffers
	stateEntry  = "tfstate"     // the state for which the plan was made
	recordEntry = "furrow.json" // added by furrow; both engines pass over it
)

// The numbers of the fields of the tfplan message, on which both engines agree.
const (
	variablesField = 2
	changesField   = 3
	outputsField   = 4
	targetsField   = 5
	excludesField  = 6 // OpenTofu only
	backendField   = 13
	replaceField   = 16
	modeField      = 17
	driftField     = 18
	checksField    = 19
	erroredField   = 20
)

// File is what can be read in a saved plan without starting the engine.
type File struct {
	// Opaque says that the file is encrypted, or stands for a plan on a server. No other field is set then.
	Opaque bool

	// Scope spells the flags that the plan was made with, of those that the engine keeps: the mode, -target, -exclude
	// and -replace.
	Scope     []string
	Variables map[string]cty.Value // without the ephemeral ones
	Outputs   Outputs
	Drifted   bool // the refresh found changes
	Workspace string
	Backend   state.Backend // the one that the engine applies the plan to; zero if it cannot be read
	State     *state.File
	Idle      bool   // it changes no object or output; see also Leaves
	Record    []byte // what Annotate added, or nil

	objects map[string][]byte // by address, in MessagePack
	checked []string          // the blocks and instances that have checks
}

// ReadFile reads a saved plan.
func ReadFile(path string) (*File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := parseFile(content)
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole plan file, so plan again: %w", path, err)
	}
	return file, nil
}

// IsOpaque reports whether only the engine can read a saved plan.
func IsOpaque(content []byte) bool { return !bytes.HasPrefix(content, []byte("PK")) }

func parseFile(content []byte) (*File, error) {
	if IsOpaque(content) {
		return &File{Opaque: true}, nil
	}
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	message, planErr := fs.ReadFile(archive, planEntry)
	prior, stateErr := fs.ReadFile(archive, stateEntry)
	if err := errors.Join(planErr, stateErr); err != nil {
		return nil, err
	}
	f := &File{Variables: map[string]cty.Value{}, Outputs: Outputs{}}
	if f.Record, err = fs.ReadFile(archive, recordEntry); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if f.State, err = state.Parse(prior); err != nil {
		return nil, err
	}
	return f, f.readMessage(message)
}

func (f *File) readMessage(message []byte) error {
	flags := map[protowire.Number]string{targetsField: "-target=", excludesField: "-exclude=", replaceField: "-replace="}
	f.objects, f.Idle = map[string][]byte{}, isIdle(message)
	modes := map[string]string{"\x01": "-destroy", "\x02": "-refresh-only"}
	for number, content := range fields(message) {
		switch number {
		case variablesField: // an entry of a map from names to messages that hold MessagePack
			v, err := msgpack.Unmarshal(field(field(content, 2), 1), cty.DynamicPseudoType)
			if err != nil {
				return errors.New("a variable's value is damaged") // err may quote a secret
			}
			f.Variables[string(field(content, 1))] = v
		case outputsField:
			f.Outputs[string(field(content, 1))] = readOutput(content)
		case targetsField, excludesField, replaceField:
			f.Scope = append(f.Scope, flags[number]+string(content))
		case modeField:
			if mode := modes[string(content)]; mode != "" {
				f.Scope = append(f.Scope, mode)
			}
		case changesField:
			f.readObject(content)
		case driftField:
			f.Drifted = true
		case checksField:
			f.readChecks(content)
		case backendField:
			f.Backend, f.Workspace = readBackend(content), string(field(content, 3))
		}
	}
	return nil
}

// readBackend reads a message that has a backend's type, and its settings in MessagePack.
func readBackend(message []byte) state.Backend {
	packed := field(field(message, 2), 1)
	ty, err := msgpack.ImpliedType(packed)
	if err != nil {
		return state.Backend{}
	}
	settings, err := msgpack.Unmarshal(packed, ty)
	if err != nil || !ty.IsObjectType() || !settings.IsWhollyKnown() {
		return state.Backend{}
	}
	return state.Backend{Type: string(field(message, 1)), Config: settings.AsValueMap()}
}

// readOutput reads a message that has an output's name, its change and whether it is sensitive.
func readOutput(message []byte) Output {
	const deleteAction = "\x05"
	change := field(message, 2)
	action := string(field(change, 1)) // it is left out for no change
	output := Output{Changes: action != "", Sensitive: string(field(message, 3)) == "\x01"}
	for number, content := range fields(change) {
		if number == 2 { // the value before, the value after, or both in that order
			output.Exact = field(content, 1)
		}
	}
	if action == deleteAction || output.Exact == nil {
		output.Exact = NewOutput(cty.NullVal(cty.DynamicPseudoType), false).Exact
	}
	return output
}

// fields yields the number and content of each field of a message, up to the first that is damaged. The engine reports that.
func fields(message []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for len(message) > 0 {
			number, kind, size := protowire.ConsumeField(message)
			if size < 0 {
				return
			}
			_, _, tag := protowire.ConsumeTag(message)
			content := message[tag:size]
			if kind == protowire.BytesType {
				content, _ = protowire.ConsumeBytes(content)
			}
			if message = message[size:]; !yield(number, content) {
				return
			}
		}
	}
}

func field(message []byte, wanted protowire.Number) []byte {
	for number, content := range fields(message) {
		if number == wanted {
			return content
		}
	}
	return nil
}

// Annotate returns a saved plan that is not opaque, with a record added. A preview is also marked as a plan that
// failed: both engines still show such a plan, and refuse to apply it.
func Annotate(content, record []byte, preview bool) ([]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	writer := zip.NewWriter(&out)
	add := func(name string, content []byte) error {
		entry, err := writer.Create(name)
		if err == nil {
			_, err = entry.Write(content)
		}
		return err
	}
	for _, entry := range archive.File {
		if entry.Name == planEntry && preview {
			message, readErr := fs.ReadFile(archive, planEntry)
			message = protowire.AppendVarint(protowire.AppendTag(message, erroredField, protowire.VarintType), 1)
			err = errors.Join(err, readErr, add(planEntry, message))
		} else if entry.Name != recordEntry {
			err = errors.Join(err, writer.Copy(entry))
		}
	}
	err = errors.Join(err, add(recordEntry, record), writer.Close())
	return out.Bytes(), err
}
