package discover

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"golang.org/x/sync/errgroup"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

// A member is a generated unit, with the names of the blocks that lead to it.
type member struct {
	names   []string
	dir     string
	outputs cty.Value // cty.NilVal if the unit is excluded
}

// Outputs returns the outputs of the generated units under dir, as an object nested by the names of their blocks.
// Secrets are not marked. An address narrows the object but keeps its nesting, and only the units within it are read.
// found is false if the address names nothing.
func (g Generator) Outputs(ctx context.Context, dir string, address OutputAddress, reader config.Outputs) (_ cty.Value, found bool, _ error) {
	members, err := g.members(ctx, dir)
	if err != nil {
		return cty.NilVal, false, err
	}
	members = slices.DeleteFunc(members, func(m *member) bool {
		shared := min(len(m.names), len(address))
		return !slices.Equal(m.names[:shared], address[:shared]) || !g.Filters.ForUnits().Admits(dir, Place{Path: m.dir})
	})
	var group errgroup.Group
	group.SetLimit(g.workers())
	errs := make([]error, len(members))
	for i, m := range members {
		group.Go(func() error {
			if err := g.read(ctx, m, reader); err != nil {
				errs[i] = fmt.Errorf("%s: %w", files.Relative(dir, m.dir), err)
			}
			return nil
		})
	}
	if err := errors.Join(append(errs, group.Wait())...); err != nil {
		return cty.NilVal, false, err
	}
	value, found := address.narrow(g.nest(slices.DeleteFunc(members, func(m *member) bool { return m.outputs == cty.NilVal }), 0))
	return value, found, nil
}

// members lists the generated units of the stacks under dir, nested ones included.
func (g Generator) members(ctx context.Context, dir string) ([]*member, error) {
	dirs, err := g.find(ctx, dir)
	if err != nil {
		return nil, err
	}
	var members []*member
	var seen visitedStacks
	var visit func(dir string, names []string) error
	visit = func(dir string, names []string) error {
		if !seen.add(dir) {
			return nil
		}
		stack, err := g.Loader.Stack(ctx, filepath.Join(dir, config.StackFile))
		if err != nil {
			return err
		}
		for i, e := range slices.Concat(stack.Units, stack.Stacks) {
			names := slices.Concat(names, e.Address)
			switch {
			case !files.Exists(e.Dir):
				g.Log.Warn(fmt.Sprintf("%s has not been generated, so it is left out: run stack generate", strings.Join(names, ".")))
			case i < len(stack.Units):
				members = append(members, &member{names: names, dir: e.Dir})
			case files.Exists(filepath.Join(e.Dir, config.StackFile)):
				if err := visit(e.Dir, names); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for _, dir := range dirs { // sorted, so a stack comes before those in it
		if seen.cover(dir) {
			continue
		}
		if err := visit(dir, nil); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func (g Generator) read(ctx context.Context, m *member, reader config.Outputs) error {
	if !g.holdsUnit(m.dir) { // a block may copy plain files
		return nil
	}
	unit, err := g.Loader.Unit(m.dir)
	if err != nil {
		return err
	}
	exclude, err := unit.Exclude(ctx)
	if err != nil || exclude.Applies("output") {
		return err
	}
	outputs, err := reader.Outputs(ctx, unit)
	if err != nil {
		return err
	}
	whole, err := outputs.Whole()
	if err != nil {
		return fmt.Errorf("reading the outputs of %s: %w", unit.Dir, err)
	}
	m.outputs = value.Plain(whole)
	return nil
}

// nest groups members by their names from the given depth on.
func (g Generator) nest(members []*member, depth int) cty.Value {
	groups := map[string][]*member{}
	for _, m := range members {
		groups[m.names[depth]] = append(groups[m.names[depth]], m)
	}
	attributes := map[string]cty.Value{}
	for name, group := range groups {
		unit := slices.IndexFunc(group, func(m *member) bool { return len(m.names) == depth+1 })
		if unit < 0 {
			attributes[name] = g.nest(group, depth+1)
			continue
		}
		attributes[name] = group[unit].outputs
		if len(group) > 1 {
			g.Log.Warn(fmt.Sprintf("Several blocks are named %s, and only the outputs of %s are shown. Start in one stack's directory",
				strings.Join(group[unit].names, "."), group[unit].dir))
		}
	}
	return cty.ObjectVal(attributes)
}

// An OutputAddress leads into the outputs of a stack, by names, keys and indexes.
type OutputAddress []string

// ParseOutputAddress reads an address such as network.vpc["web"].subnets[0].id. An empty text is the whole stack.
func ParseOutputAddress(text string) OutputAddress {
	var address OutputAddress
	for _, step := range addressStep.FindAllString(text, -1) {
		if key, err := strconv.Unquote(step); err == nil && step[0] == '"' {
			step = key
		}
		address = append(address, step)
	}
	return address
}

// addressStep is a key in quotes, which may hold dots, or else a name or an index.
var addressStep = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^.\[\]"]+`)

// narrow keeps only the addressed part of value, inside the objects that lead to it.
func (a OutputAddress) narrow(val cty.Value) (cty.Value, bool) {
	if len(a) == 0 {
		return val, true
	}
	if value.IsMap(val) {
		if inner, ok := val.AsValueMap()[a[0]]; ok {
			inner, found := a[1:].narrow(inner)
			return cty.ObjectVal(map[string]cty.Value{a[0]: inner}), found
		}
	} else if i, err := strconv.Atoi(a[0]); err == nil && !val.IsNull() && val.CanIterateElements() && i >= 0 && i < val.LengthInt() {
		return a[1:].narrow(val.AsValueSlice()[i])
	}
	return cty.EmptyObjectVal, false
}

// OutputsHCL writes the attributes of an object.
func OutputsHCL(outputs cty.Value) ([]byte, error) {
	var text bytes.Buffer
	attributes := outputs.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		key := []byte(name)
		if !value.IsName(name) {
			key = hclwrite.TokensForValue(cty.StringVal(name)).Bytes()
		}
		literal, err := value.Source(attributes[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		text.Write(slices.Concat(key, []byte(" = "), literal, []byte("\n")))
	}
	return hclwrite.Format(text.Bytes()), nil
}

// OutputsJSON writes an object, indented.
func OutputsJSON(outputs cty.Value) ([]byte, error) {
	compact, err := ctyjson.SimpleJSONValue{Value: outputs}.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = json.Indent(&text, compact, "", "  ")
	return text.Bytes(), err
}

// OutputsRaw writes the one string, number or bool that an object holds, at any depth.
func OutputsRaw(outputs cty.Value) ([]byte, error) {
	for value.IsMap(outputs) && outputs.LengthInt() == 1 {
		outputs = outputs.AsValueSlice()[0]
	}
	text, err := convert.Convert(outputs, cty.String)
	if err != nil || text.IsNull() {
		return nil, errors.New("--raw prints one string, number or bool; give the address of one, or use --json")
	}
	return []byte(text.AsString()), nil
}
