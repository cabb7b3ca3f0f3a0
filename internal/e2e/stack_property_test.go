package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"furrow/internal/tf/plan"
)

var (
	planStacks = flag.Uint64("plan.stacks", 24, "how many random stacks TestStackPlanIsTrue tries")
	planFirst  = flag.Uint64("plan.first", 0, "the seed of the first of them")
)

// stackUnits is the length of a random stack, in which each unit reads the outputs of the one before it.
const stackUnits = 3

// writeRandomStack writes the same code for one seed. The generation changes what is unknown until it is applied.
func writeRandomStack(s *sandbox, seed uint64, generation int) {
	random := rand.New(rand.NewPCG(seed, 6))
	var outputs map[string][]string
	for unit := range stackUnits {
		var config, module strings.Builder
		texts := []string{"", "a", "b,a", "a,a,c"}
		text := texts[(random.IntN(len(texts))+generation*random.IntN(2))%len(texts)]
		fmt.Fprintf(&module, "resource \"terraform_data\" \"text\" { input = %q }\n", text)
		fmt.Fprintf(&config, "remote_state {\nbackend = \"local\"\ngenerate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n"+
			"config = { path = \"${get_terragrunt_dir()}/../u%d.tfstate\" }\n}\n", unit)
		if generation == 0 {
			module.WriteString("resource \"terraform_data\" \"deleted\" {}\n")
		}
		variables := map[string][]string{}
		if unit > 0 {
			fmt.Fprintf(&config, "dependency \"up\" { config_path = \"../u%d\" }\n", unit-1)
			variables = writeRandomInputs(expressions{random, outputs}, &config, &module)
			writeRandomResources(s, unit, expressions{random, variables}, &module)
		}
		variables["text"] = append(variables["text"], "terraform_data.text.output")
		variables["list"] = append(variables["list"], `split(",", terraform_data.text.output)`)
		outputs = writeRandomOutputs(expressions{random, variables}, &module)
		s.write(fmt.Sprintf("u%d/terragrunt.hcl", unit), config.String())
		s.write(fmt.Sprintf("u%d/main.tf", unit), module.String())
	}
}

func writeRandomInputs(e expressions, config, module *strings.Builder) (variables map[string][]string) {
	variables = map[string][]string{}
	config.WriteString("inputs = {\n")
	for _, kind := range kindNames {
		fmt.Fprintf(config, "%s = %s\n", kind, e.of(kind, e.random.IntN(3)))
		declared := valueKinds[kind]
		if kind != "text" && e.random.IntN(3) == 0 { // the engine would parse a text that is given to any
			declared = "any"
		}
		fmt.Fprintf(module, "variable %q { type = %s }\n", kind, declared)
		variables[kind] = []string{"var." + kind}
	}
	config.WriteString("}\n")
	return variables
}

func writeRandomResources(s *sandbox, unit int, e expressions, module *strings.Builder) {
	for i := range 6 {
		fmt.Fprintf(module, "resource \"terraform_data\" \"r%d\" {\n", i)
		switch e.random.IntN(8) {
		case 0:
			fmt.Fprintf(module, "for_each = toset(%s)\n", e.of("set", 1))
		case 1:
			fmt.Fprintf(module, "count = %s ? 1 : 0\n", e.of("flag", 1))
		case 2:
			fmt.Fprintf(module, "triggers_replace = %s\n", e.of("text", 1))
		}
		fmt.Fprintf(module, "input = %s\n}\n", e.of(e.pick(kindNames), 2))
	}
	fmt.Fprintf(module, "module \"child\" {\nsource = \"./child\"\nlists = { a = %s, b = [] }\nnote = %s\n%s\n}\n", e.of("list", 1), e.of("text", 1),
		e.pick([]string{"", "count = 1", "count = " + e.of("flag", 1) + " ? 2 : 1", "for_each = toset(" + e.of("set", 1) + ")"}))
	s.write(fmt.Sprintf("u%d/child/main.tf", unit), `
variable "lists" { type = map(any) }
variable "note" { type = string }
resource "terraform_data" "each" { count = length(var.lists.a) }
resource "terraform_data" "one" { input = var.note }`)
	s.write(fmt.Sprintf("u%d/items.furrow.hcl", unit), fmt.Sprintf(
		"resource \"terraform_data\" \"item\" {\nexpand \"e\" {\nfor_each = %s\nkey = nonsensitive(sensitive(e.key))\n}\ninput = e.value.id\n}\n", e.of("things", 0)))
}

func writeRandomOutputs(e expressions, module *strings.Builder) (references map[string][]string) {
	references = map[string][]string{}
	for _, kind := range kindNames {
		value, reference := e.of(kind, 2), "dependency.up.outputs."+kind
		if kind != "record" && e.random.IntN(5) == 0 { // a null output is absent
			value = `terraform_data.text.output == "" ? null : ` + value
			references["flag"] = append(references["flag"], "can("+reference+")", `contains(keys(dependency.up.outputs), "`+kind+`")`)
			reference = "try(" + reference + ", " + recipes[kind][0] + ")"
		}
		fmt.Fprintf(module, "output %q {\nvalue = %s\nsensitive = %t\n}\n", kind, value, e.random.IntN(12) == 0)
		references[kind] = append(references[kind], reference)
	}
	return references
}

type stateObject struct {
	ID    string
	Input struct{ Value, Type any }
}

func readObjects(s *sandbox, unit int) map[string]stateObject {
	var state struct {
		Resources []struct {
			Module, Name string
			Instances    []struct {
				Key        json.RawMessage `json:"index_key"`
				Attributes stateObject
			}
		}
	}
	if data, err := os.ReadFile(s.path(fmt.Sprintf("u%d.tfstate", unit))); len(data) > 0 || err != nil && !os.IsNotExist(err) {
		s.check(json.Unmarshal(data, &state))
	}
	objects := map[string]stateObject{}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			address := strings.TrimPrefix(resource.Module+".terraform_data."+resource.Name, ".")
			if instance.Key != nil {
				address += "[" + string(instance.Key) + "]"
			}
			if !plan.IsOwn(address) {
				objects[address] = instance.Attributes
			}
		}
	}
	return objects
}

// keeps reports whether a real value of some type is the planned one, wherever the mask does not call that unknown.
func keeps(planned, mask, real, realType any) bool {
	kind, inner := "", any(nil)
	if pair, ok := realType.([]any); ok {
		kind, inner = pair[0].(string), pair[1]
	}
	switch planned := planned.(type) {
	case map[string]any:
		masks, _ := mask.(map[string]any)
		attrs, _ := real.(map[string]any)
		for name, attr := range attrs {
			part, shown := planned[name]
			partType := inner
			if kind == "object" {
				partType = inner.(map[string]any)[name]
			}
			if !shown && masks[name] != true || !keeps(part, masks[name], attr, partType) {
				return false
			}
		}
		return attrs != nil && len(attrs) >= len(planned)
	case []any:
		masks, _ := mask.([]any)
		masks = append(masks, make([]any, len(planned))...)
		items, _ := real.([]any)
		for i, item := range planned {
			if kind == "set" && masks[i] != true && !slices.Contains(items, item) || kind != "set" && (i >= len(items) || !keeps(item, masks[i], items[i], nil)) {
				return false
			}
		}
		return items != nil && (len(items) == len(planned) || kind == "set" && len(items) < len(planned))
	}
	return mask == true || reflect.DeepEqual(planned, real)
}

// checkPromises compares a unit's plan with what became of its state.
func checkPromises(s *sandbox, unit int, deferred []string, before, after map[string]stateObject) {
	var shown struct {
		Changes []struct {
			Address string
			Change  struct {
				Actions      []string
				After        struct{ Input any }
				AfterUnknown struct {
					Input    any
					Triggers any `json:"triggers_replace"`
				} `json:"after_unknown"`
			}
		} `json:"resource_changes"`
	}
	if text, err := os.ReadFile(s.path(fmt.Sprintf("json/u%d/tfplan.json", unit))); err == nil {
		s.check(json.Unmarshal(text, &shown))
	}
	unplanned := maps.Clone(before)
	maps.Copy(unplanned, after)
	for _, planned := range shown.Changes {
		delete(unplanned, planned.Address)
		old, existed := before[planned.Address]
		now, exists := after[planned.Address]
		change := planned.Change
		done := map[string]bool{
			"create": !existed && exists, "delete": existed && !exists, "update": exists && old.ID == now.ID, "no-op": reflect.DeepEqual(old, now),
			"delete create": existed && exists && (old.ID != now.ID || change.AfterUnknown.Triggers == true),
		}[strings.Join(change.Actions, " ")]
		if !plan.IsOwn(planned.Address) && (!done || !keeps(change.After.Input, change.AfterUnknown.Input, now.Input.Value, now.Input.Type)) {
			s.t.Errorf("u%d promised %+v, but %+v became %+v", unit, planned, old, now)
		}
	}
	for address := range unplanned {
		waits := slices.ContainsFunc(deferred, func(block string) bool {
			return block == "" || plan.Covers(block, plan.Resource(address)) || block == "terraform_data.item" && strings.HasPrefix(address, block)
		})
		if !waits && !reflect.DeepEqual(before[address], after[address]) {
			s.t.Errorf("u%d changed %s, which its plan neither showed nor deferred: %q", unit, address, deferred)
		}
	}
}

func readDeferred(s *sandbox) map[string][]string {
	var summary struct {
		Units []struct {
			Name     string
			Deferred []struct{ Address string }
		}
	}
	s.check(json.Unmarshal([]byte(s.read("summary.json")), &summary))
	deferred := map[string][]string{}
	for _, unit := range summary.Units {
		for _, block := range unit.Deferred {
			deferred[unit.Name] = append(deferred[unit.Name], block.Address)
		}
	}
	return deferred
}

// What the whole-stack plan shows is what an apply then does: one that knows nothing of the plan, or one that is held to it.
func TestStackPlanIsTrue(t *testing.T) {
	for seed := *planFirst; seed < *planFirst+*planStacks; seed++ {
		engine := engines[seed%2]
		t.Run(fmt.Sprint(engine, seed), func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t, engine)
			defer func() {
				for unit := 0; t.Failed() && unit < stackUnits; unit++ {
					t.Logf("u%d:\n%s\n%s", unit, s.read(fmt.Sprintf("u%d/terragrunt.hcl", unit)), s.read(fmt.Sprintf("u%d/main.tf", unit)))
				}
			}()
			for generation := range 1 + int(seed/2%2) {
				writeRandomStack(s, seed, generation)
				var before []map[string]stateObject
				for unit := range stackUnits {
					before = append(before, readObjects(s, unit))
				}
				s.run(".", "furrow", "run", "--all", "--out-dir", "plans", "--json-out-dir", "json", "--plan-summary", "summary.json", "plan")
				apply := s.command(".", "furrow", "run", "--all", "apply")
				if seed/4%3 == 0 {
					apply.Args = append(apply.Args, "--out-dir", "plans")
				}
				apply.Stdin = strings.NewReader(strings.Repeat("y\n", 2*stackUnits)) // deferred work that destroys needs a yes of its own
				if output, err := apply.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, output)
				}
				for unit := range stackUnits {
					checkPromises(s, unit, readDeferred(s)[fmt.Sprint("u", unit)], before[unit], readObjects(s, unit))
				}
			}
		})
	}
}
