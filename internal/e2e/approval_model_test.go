package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	sequences = flag.Uint64("approval.sequences", 36, "how many sequences TestAnApprovalIsForOneChangeToOneState tries")
	firstSeed = flag.Uint64("approval.seed", 0, "the seed of the first of those sequences")
)

// A random stack is planned and saved, something happens, and the saved plans are applied. Each unit must then be just
// what was approved, or be untouched by a run that fails and says why. No other state may change.
func TestAnApprovalIsForOneChangeToOneState(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*sequences; seed++ {
		event, engine := events[seed%uint64(len(events))], engines[seed/uint64(len(events))%2]
		t.Run(fmt.Sprintf("%d-%s-%s", seed, event.name, engine), func(t *testing.T) {
			t.Parallel()
			q := newSequence(t, engine, seed)
			q.plan()
			q.changeWhatDoesNotMatter()
			q.apply(event.happen(q))
		})
	}
}

// A demand is what must come of an apply, beyond the law.
type demand int

const (
	eitherWay     demand = iota
	succeeds             // nothing that matters has happened
	changesNone          // it may succeed, with nothing left to do
	refusesVictim        // it fails, and the unit that the event concerns stays as it is
	refusesAll           // it fails, and every unit stays as it is
)

// events are what may happen between a plan and its apply.
var events = []struct {
	name   string
	happen func(*sequence) demand
}{
	{"nothing", func(*sequence) demand { return succeeds }},
	{"input", func(q *sequence) demand {
		q.write(q.edited(func(u *modelUnit) {
			if q.chance(2) {
				u.note = "edited"
			} else {
				u.names = append([]string{"edited"}, u.names...)
			}
		}))
		return eitherWay
	}},
	{"code", func(q *sequence) demand {
		q.write(q.edited(func(u *modelUnit) {
			if q.chance(2) {
				u.label = "edited"
			} else {
				u.extra = `resource "terraform_data" "added" { input = "added" }`
			}
		}))
		return eitherWay
	}},
	{"other-apply", func(q *sequence) demand {
		q.write(q.edited(func(u *modelUnit) { u.note = "theirs" }))
		q.must("apply")
		q.write(q.units)
		return refusesVictim
	}},
	{"same-apply", func(q *sequence) demand {
		command := map[bool]string{false: "apply", true: "destroy"}[q.destroys]
		q.must(command)
		return changesNone
	}},
	{"workspace", func(q *sequence) demand {
		q.copyStates("%s/workspaces/prod/terraform.tfstate")
		q.env["TF_WORKSPACE"] = "prod"
		return refusesAll
	}},
	{"backend", func(q *sequence) demand {
		q.copyStates("%s/prod.tfstate")
		q.env["STAGE"] = "prod"
		return refusesAll
	}},
	{"lineage", func(q *sequence) demand {
		if len(q.planned[q.statePath(q.victim)]) == 0 {
			return succeeds
		}
		path := filepath.Join(q.stateDir(), q.statePath(q.victim))
		q.sandbox.write(path, strings.Replace(q.read(path), `"lineage":`, `"lineage": "another", "former":`, 1))
		return refusesVictim
	}},
	{"scope-flag", func(q *sequence) demand {
		flags := []string{"-target=terraform_data.base", "-replace=terraform_data.base", "-refresh-only"}
		if !q.destroys {
			flags = append(flags, "-destroy")
		}
		q.env[pick(q, "TF_CLI_ARGS", "TF_CLI_ARGS_apply")] = pick(q, flags...)
		return refusesAll
	}},
	{"other-flag", func(q *sequence) demand {
		if q.chance(2) {
			q.env["TF_CLI_ARGS_apply"] = "-lock-timeout=1s -parallelism=3"
			return succeeds
		}
		q.env["TF_CLI_ARGS_apply"] = "-var note=edited"
		return eitherWay
	}},
	{"failure", func(q *sequence) demand {
		q.failOnce()
		return succeeds
	}},
	{"failure-and-fresh-copy", func(q *sequence) demand { // as in a CI job that downloads the plans for each try
		q.check(os.CopyFS(q.path("pristine"), os.DirFS(q.path("plans"))))
		q.failOnce()
		q.check(os.RemoveAll(q.path("plans")))
		q.check(os.Rename(q.path("pristine"), q.path("plans")))
		return eitherWay
	}},
}

// Where the keys of a unit's items come from. The last three make deferred work.
const (
	keysFromInput = iota
	keysFromOwnResource
	keysFromDependency
	keysFromGeneratedFile
)

// A modelUnit has one resource named base, and one item for each key. The input of each spells all that it was made from.
type modelUnit struct {
	dependency int // the index of an earlier unit, or -1
	keys       int
	template   bool // its items come from expand, not from for_each

	generation   int // another one replaces base, and so gives it another id
	note         string
	names        []string
	label, extra string // in its code
}

func (u modelUnit) files() map[string]string {
	unit := fmt.Sprintf("include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"+
		"terraform { source = \"../../modules/${basename(get_terragrunt_dir())}\" }\n"+
		"locals { names = split(\",\", %q) }\n", strings.Join(u.names, ","))
	up := `"none"`
	if u.dependency >= 0 {
		unit, up = unit+fmt.Sprintf("dependency \"up\" { config_path = \"../u%d\" }\n", u.dependency), "dependency.up.outputs.id"
	}
	if u.keys == keysFromGeneratedFile {
		unit += "generate \"up\" {\n path = \"up.tf\"\n if_exists = \"overwrite\"\n contents = \"locals { up = ${jsonencode(" + up + ")} }\"\n}\n"
	}
	unit += fmt.Sprintf("inputs = { generation = %d, note = %q, names = local.names, up = %s, token = get_env(\"TOKEN\"), "+
		"unit = basename(get_terragrunt_dir()), home = get_terragrunt_dir() }\n", u.generation, u.note, up)

	provisioner := func(marker string) string {
		return fmt.Sprintf(`provisioner "local-exec" {
    command     = "test ! -e \"$MARKERS/${var.unit}-%s\""
    environment = { TOKEN = var.token, UNIT_DIR = var.home }
  }`, marker)
	}
	main := fmt.Sprintf(`variable "generation" { type = number }
variable "note" { type = string }
variable "names" { type = list(string) }
variable "up" { type = string }
variable "unit" { type = string }
variable "home" { type = string }
variable "token" { sensitive = true }
resource "terraform_data" "base" {
  input            = "base ${var.note} ${var.up}"
  triggers_replace = var.generation
  %s
}
output "id" { value = terraform_data.base.id }
%s
`, provisioner("base"), u.extra)

	suffix := []string{"", "-${terraform_data.base.id}", "-${var.up}", "-${local.up}"}[u.keys]
	repeat, key, file := `for_each = toset([for name in var.names : "${name}`+suffix+`"])`, "each.value", "items.tf"
	if u.template {
		repeat, key, file = `expand "key" { `+repeat+` }`, "key.value", "items.furrow.hcl"
	}
	items := fmt.Sprintf("resource \"terraform_data\" \"item\" {\n  %s\n  input = \"%s ${%s} ${var.note}\"\n  %s\n}\n", repeat, u.label, key, provisioner("item"))
	return map[string]string{"live/u%d/terragrunt.hcl": unit, "modules/u%d/main.tf": main, "modules/u%d/" + file: items}
}

// inputs lists, sorted, the inputs of the objects that the unit has once it is applied.
func (u modelUnit) inputs(ownID, dependencyID string) []string {
	inputs := []string{fmt.Sprintf("base %s %s", u.note, dependencyID)}
	for _, name := range u.names {
		key := name + []string{"", "-" + ownID, "-" + dependencyID, "-" + dependencyID}[u.keys]
		inputs = append(inputs, fmt.Sprintf("%s %s %s", u.label, key, u.note))
	}
	return slices.Sorted(slices.Values(inputs))
}

// A sequence is one random stack, from its first apply to the apply of its saved plans.
type sequence struct {
	*sandbox
	random *rand.Rand

	checkout     string // the folder of the repository
	statesInside bool   // the states lie in the repository, and move with it
	units        []modelUnit
	victim       int // the unit that an event concerns
	destroys     bool

	planned snapshot // the states for which the plans were made
	log     strings.Builder
}

// A snapshot has the objects of every state, by the state's path and then by address.
type snapshot map[string]map[string]modelObject

type modelObject struct{ id, input, status string }

func newSequence(t *testing.T, engine string, seed uint64) *sequence {
	q := &sequence{sandbox: newSandbox(t, engine), random: rand.New(rand.NewPCG(seed, 12)), checkout: "repo"}
	q.statesInside = q.chance(2)
	maps.Copy(q.env, map[string]string{"STAGE": "dev", "TOKEN": "first", "MARKERS": q.path("markers")})
	for i := range 2 + q.random.IntN(2) {
		u := modelUnit{dependency: i - 1, keys: q.random.IntN(2), template: q.chance(2), label: "item"}
		if i > 0 {
			u.dependency, u.keys = q.random.IntN(i), q.random.IntN(4)
		}
		u.template = u.template || u.keys == keysFromOwnResource
		q.units = append(q.units, u)
	}
	q.victim = q.random.IntN(len(q.units))
	if q.chooseValues(); !q.chance(3) {
		q.must("apply")
		q.destroys = q.chance(6)
		q.chooseValues()
	}
	return q
}

func (q *sequence) chance(oneIn int) bool { return q.random.IntN(oneIn) == 0 }

func pick[T any](q *sequence, choices ...T) T { return choices[q.random.IntN(len(choices))] }

func (q *sequence) chooseValues() {
	for i := range q.units {
		u := &q.units[i]
		u.generation, u.note, u.names = q.random.IntN(2), pick(q, "x", "y"), strings.Fields(pick(q, "a", "b", "a b"))
	}
	q.write(q.units)
}

func (q *sequence) stateDir() string {
	if q.statesInside {
		return q.checkout + "/states"
	}
	return "states"
}

func (q *sequence) statePath(unit int) string { return fmt.Sprintf("u%d/dev.tfstate", unit) }

func (q *sequence) write(units []modelUnit) {
	dir := q.path("states")
	if q.statesInside {
		dir = "${get_parent_terragrunt_dir()}/states"
	}
	q.sandbox.write(q.checkout+"/root.hcl", fmt.Sprintf(`locals { dir = "%s/${basename(get_terragrunt_dir())}" }
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${local.dir}/${get_env("STAGE")}.tfstate", workspace_dir = "${local.dir}/workspaces" }
}`, dir))
	for i, u := range units {
		for name, text := range u.files() {
			q.sandbox.write(q.checkout+"/"+fmt.Sprintf(name, i), text)
		}
	}
	fmt.Fprintf(&q.log, "\n== the units are %+v\n", units)
}

// edited returns the units with an edit to the victim.
func (q *sequence) edited(edit func(*modelUnit)) []modelUnit {
	units := slices.Clone(q.units)
	edit(&units[q.victim])
	return units
}

// furrow runs a command in all units. It answers yes to the run, and to deferred work that destroys.
func (q *sequence) furrow(args ...string) (code int, printed string) {
	cmd := q.command(q.checkout+"/live", "furrow", append([]string{"run", "--all"}, args...)...)
	cmd.Stdin = strings.NewReader(strings.Repeat("y\n", 8))
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		q.t.Fatal(err)
	}
	fmt.Fprintf(&q.log, "\n== %s: %v\n%s", cmd, err, output)
	return cmd.ProcessState.ExitCode(), string(output)
}

func (q *sequence) must(args ...string) {
	if code, _ := q.furrow(args...); code != 0 {
		q.fail("%q failed", args)
	}
}

func (q *sequence) fail(format string, args ...any) {
	q.t.Helper()
	q.t.Fatalf("%s\nvictim: u%d, destroys: %t, checkout: %s\n%s", fmt.Sprintf(format, args...), q.victim, q.destroys, q.checkout, &q.log)
}

func (q *sequence) plan() {
	args := []string{"--out-dir", q.path("plans"), "--json-out-dir", q.path("json"), "--", "plan"}
	if q.destroys {
		args = append(args, "-destroy")
	}
	q.must(args...)
	q.planned = q.snapshot()
}

// changeWhatDoesNotMatter may renew the credential, and may go on in a fresh checkout at another path.
func (q *sequence) changeWhatDoesNotMatter() {
	if q.chance(2) {
		q.env["TOKEN"] = "second"
	}
	if q.chance(2) {
		former := q.path(q.stateDir())
		q.checkout = "another checkout"
		if q.write(q.units); q.statesInside && len(q.planned) > 0 {
			q.check(os.Rename(former, q.path(q.stateDir())))
		}
		q.check(os.RemoveAll(q.path("repo")))
	}
}

// copyStates may put a copy of each unit's state in another place, so that only the place tells them apart.
func (q *sequence) copyStates(pattern string) {
	if q.chance(3) {
		return
	}
	for path := range q.planned {
		q.sandbox.write(q.stateDir()+"/"+fmt.Sprintf(pattern, filepath.Dir(path)), q.read(q.stateDir()+"/"+path))
	}
}

// failOnce applies the plans while a provisioner of the victim fails.
func (q *sequence) failOnce() {
	marker := fmt.Sprintf("markers/u%d-%s", q.victim, pick(q, "base", "item"))
	q.sandbox.write(marker, "")
	if code, printed := q.furrow("--out-dir", q.path("plans"), "apply"); (code != 0) != strings.Contains(printed, "local-exec provisioner error") {
		q.fail("the exit code is %d", code)
	}
	q.check(os.Remove(q.path(marker)))
}

func (q *sequence) snapshot() snapshot {
	found, dir := snapshot{}, q.path(q.stateDir())
	paths, _ := filesBelow(dir) // there is no folder before the first apply
	for _, path := range paths {
		var state struct {
			Resources []struct {
				Name      string
				Instances []struct {
					Key        *string `json:"index_key"`
					Status     string
					Attributes struct {
						ID    string
						Input struct{ Value json.RawMessage }
					}
				}
			}
		}
		text, err := os.ReadFile(path)
		if q.check(err); len(text) == 0 || filepath.Ext(path) != ".tfstate" {
			continue
		}
		q.check(json.Unmarshal(text, &state))
		objects := map[string]modelObject{}
		for _, resource := range state.Resources {
			for _, instance := range resource.Instances {
				address := "terraform_data." + resource.Name
				if instance.Key != nil {
					address += fmt.Sprintf("[%q]", *instance.Key)
				}
				if !strings.HasPrefix(resource.Name, "furrow_") {
					objects[address] = modelObject{instance.Attributes.ID, strings.Trim(string(instance.Attributes.Input.Value), `"`), instance.Status}
				}
			}
		}
		found[strings.TrimPrefix(path, dir+"/")] = objects
	}
	return found
}

var reason = regexp.MustCompile(`(?i)plan again|furrow init -migrate-state`)

// apply applies the saved plans, and checks the law and the event's demand.
func (q *sequence) apply(want demand) {
	before := q.snapshot()
	code, printed := q.furrow("--out-dir", q.path("plans"), "apply")
	after := q.snapshot()
	switch {
	case code != 0 && want == succeeds:
		q.fail("the apply failed, although nothing that matters has happened")
	case code == 0 && want >= refusesVictim:
		q.fail("the apply was not refused")
	case code != 0 && !reason.MatchString(printed):
		q.fail("the apply failed without a remedy")
	}
	for i := range q.units {
		path := q.statePath(i)
		untouched, fault := maps.Equal(before[path], after[path]), q.differenceFromApproval(i, after)
		switch {
		case !untouched && (want == changesNone || want == refusesAll || want == refusesVictim && i == q.victim):
			q.fail("u%d was changed from %v to %v", i, before[path], after[path])
		case fault != "" && (code == 0 || !untouched):
			q.fail("u%d %s", i, fault)
		}
	}
	for path, objects := range after {
		if filepath.Base(path) != "dev.tfstate" && !maps.Equal(before[path], objects) {
			q.fail("the state %s was changed", path)
		}
	}
}

// differenceFromApproval is empty if a unit has the objects of its approved code and inputs, and has kept and replaced
// those that its plan said it would.
func (q *sequence) differenceFromApproval(i int, states snapshot) string {
	u, was, objects := q.units[i], q.planned[q.statePath(i)], states[q.statePath(i)]
	var got, want []string
	for _, object := range objects {
		got = append(got, object.input+object.status)
	}
	if dependencyID := "none"; !q.destroys {
		if u.dependency >= 0 {
			dependencyID = states[q.statePath(u.dependency)]["terraform_data.base"].id
		}
		want = u.inputs(objects["terraform_data.base"].id, dependencyID)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		return fmt.Sprintf("has %q, want %q", got, want)
	}
	var shown struct {
		Changes []struct {
			Address string
			Change  struct{ Actions []string }
		} `json:"resource_changes"`
	}
	if text, err := os.ReadFile(q.path(fmt.Sprintf("json/u%d/tfplan.json", i))); !os.IsNotExist(err) { // all of it may be deferred
		q.check(json.Unmarshal(text, &shown))
	}
	for _, c := range shown.Changes {
		keeps := slices.Contains([]string{"no-op", "update"}, c.Change.Actions[0])
		if kept := was[c.Address].id == objects[c.Address].id; kept != keeps && !strings.Contains(c.Address, ".furrow_") {
			return fmt.Sprintf("showed %q for %s, and %v became %v", c.Change.Actions, c.Address, was[c.Address], objects[c.Address])
		}
	}
	return ""
}
