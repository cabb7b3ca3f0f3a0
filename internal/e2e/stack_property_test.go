package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// A unit's items are its own, or taken from a dependency. Each becomes a resource, keyed by its name or by its id.
const randomModule = `
variable "generation" { type = number }
variable "note" { type = string }
variable "by_id" { type = bool }
variable "items" { type = list(object({ name = string, id = string, size = optional(number, 1) })) }
resource "terraform_data" "base" { triggers_replace = var.generation }
resource "terraform_data" "item" {
  for_each         = { for item in var.items : var.by_id ? item.id : item.name => item }
  input            = { note = var.note, size = each.value.size }
  triggers_replace = each.value.id
}
output "id" { value = terraform_data.base.id }
output "items" { value = [for i, name in var.items[*].name : { name = name, id = "${terraform_data.base.id}-${name}", size = i }] }
`

func writeRandomStack(s *sandbox, random *rand.Rand, dependencies [][]int) {
	for unit, needs := range dependencies {
		var text strings.Builder
		items := []string{fmt.Sprintf(`[for name in slice(["a", "b", "c"], 0, %d) : { name = name, id = name }]`, random.IntN(3))}
		for _, d := range needs {
			fmt.Fprintf(&text, "dependency \"u%d\" { config_path = \"../u%[1]d\" }\n", d)
			items = append(items, fmt.Sprintf([]string{
				`[for item in dependency.u%d.outputs.items : merge(item, { name = "u%[1]d${item.name}", id = "u%[1]d${item.id}" })]`,
				`[{ name = "u%d", id = upper(dependency.u%[1]d.outputs.id) }]`,
			}[random.IntN(2)], d))
		}
		fmt.Fprintf(&text, `remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_terragrunt_dir()}/../u%d.tfstate" }
}
inputs = { generation = %d, note = "%d", by_id = %t, items = concat(%s) }`,
			unit, random.IntN(2), random.IntN(2), unit == len(dependencies)-1 && random.IntN(3) == 0, strings.Join(items, ", "))
		s.write(fmt.Sprintf("u%d/terragrunt.hcl", unit), text.String())
		s.write(fmt.Sprintf("u%d/main.tf", unit), randomModule)
	}
}

type stateObject struct{ ID, Input any }

func readObjects(s *sandbox, unit int) map[string]stateObject {
	var state struct {
		Resources []struct {
			Name      string
			Instances []struct {
				Key        *string `json:"index_key"`
				Attributes struct {
					ID    string
					Input struct{ Value any }
				}
			}
		}
	}
	if data, err := os.ReadFile(s.path(fmt.Sprintf("u%d.tfstate", unit))); len(data) > 0 || err != nil && !os.IsNotExist(err) {
		s.check(json.Unmarshal(data, &state))
	}
	objects := map[string]stateObject{}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			address := "terraform_data." + resource.Name
			if instance.Key != nil {
				address += fmt.Sprintf("[%q]", *instance.Key)
			}
			objects[address] = stateObject{instance.Attributes.ID, instance.Attributes.Input.Value}
		}
	}
	return objects
}

// checkPromises compares a unit's plan with what became of its state.
func checkPromises(s *sandbox, unit int, deferred bool, before, after map[string]stateObject) {
	var plan struct {
		Changes []struct {
			Address string
			Change  struct {
				Actions []string
				After   struct{ Input any }
			}
		} `json:"resource_changes"`
	}
	s.check(json.Unmarshal([]byte(s.read(fmt.Sprintf("json/u%d/tfplan.json", unit))), &plan))
	unplanned := maps.Clone(before)
	maps.Copy(unplanned, after)
	for _, planned := range plan.Changes {
		delete(unplanned, planned.Address)
		old, existed := before[planned.Address]
		now, exists := after[planned.Address]
		kept := map[string]bool{
			"create": !existed && exists, "delete": existed && !exists, "delete create": existed && exists && old.ID != now.ID,
			"update": exists && old.ID == now.ID, "no-op": reflect.DeepEqual(old, now),
		}[strings.Join(planned.Change.Actions, " ")]
		if !kept || !reflect.DeepEqual(planned.Change.After.Input, now.Input) {
			s.t.Errorf("u%d promised %+v, but %+v became %+v", unit, planned, old, now)
		}
	}
	if len(unplanned) > 0 && !deferred {
		s.t.Errorf("u%d has objects that its plan did not mention: %v", unit, slices.Collect(maps.Keys(unplanned)))
	}
}

// What the whole-stack plan promised is what an apply, which knows nothing of that plan or checks it, then does. A case
// takes some thirty engine calls, so there are few, with fixed seeds and no shrinking.
func TestStackPlanPromisesWhatApplyDoes(t *testing.T) {
	for seed := range uint64(4) {
		engine := engines[seed%2]
		t.Run(fmt.Sprint(engine, seed), func(t *testing.T) {
			t.Parallel()
			s, random := newSandbox(t, engine), rand.New(rand.NewPCG(seed, 4))
			dependencies := make([][]int, 3+random.IntN(2))
			for unit := 1; unit < len(dependencies); unit++ {
				dependencies[unit] = random.Perm(unit)[:1+random.IntN(min(unit, 2))]
			}
			for round := range 2 {
				writeRandomStack(s, random, dependencies)
				var before []map[string]stateObject
				for unit := range dependencies {
					before = append(before, readObjects(s, unit))
				}
				plan := s.run(".", "furrow", "run", "--all", "--out-dir", "plans", "--json-out-dir", "json", "plan")
				apply := s.command(".", "furrow", "run", "--all", "apply")
				if (int(seed/2)+round)%2 == 0 {
					apply.Args = append(apply.Args, "--out-dir", "plans")
				}
				apply.Stdin = strings.NewReader("y\ny\n") // the second is for deferred work that destroys
				if output, err := apply.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, output)
				}
				for unit := range dependencies {
					deferred := strings.Contains(plan.stdout, fmt.Sprintf("u%d: terraform_data.item waits", unit))
					checkPromises(s, unit, deferred, before[unit], readObjects(s, unit))
				}
			}
		})
	}
}
