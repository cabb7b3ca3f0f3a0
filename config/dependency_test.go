package config_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/value"
)

func withDependency(t *testing.T, attributes, rest string) *repo {
	return newRepo(t, fmt.Sprintf("dependency \"up\" {\nconfig_path = \"../up\"\n%s\n}\n%s\n-- up/terragrunt.hcl --", attributes, rest))
}

func TestOutputsAndMocks(t *testing.T) {
	const (
		applied   = `{ id = "real", tags = { a = "real" }, list = [1] }`
		mocks     = "mock_outputs = { id = \"mock\", extra = 1, tags = { a = \"mock\", b = \"mock\" }, list = [2] }\n"
		mocked    = `{ id = "mock", extra = 1, tags = { a = "mock", b = "mock" }, list = [2] }`
		onlyApply = "mock_outputs_allowed_terraform_commands = [\"apply\"]\n"
		onlyPlan  = "mock_outputs_allowed_terraform_commands = [\"plan\"]\n"
		strategy  = "mock_outputs_merge_strategy_with_state = "
		shallow   = `{ id = "real", extra = 1, tags = { a = "real" }, list = [1] }`
	)
	for name, c := range map[string]struct {
		attributes, outputs, want string
		fetches, mocked           int
	}{
		"real outputs alone":             {mocks, applied, applied, 1, 0},
		"shallow":                        {mocks + strategy + `"shallow"`, applied, shallow, 1, 1},
		"shallow with nothing to add":    {"mock_outputs = { id = 1 }\n" + strategy + `"shallow"`, applied, applied, 1, 0},
		"shallow by the old attribute":   {mocks + "mock_outputs_merge_with_state = true", applied, shallow, 1, 1},
		"shallow for another command":    {mocks + onlyApply + strategy + `"shallow"`, applied, applied, 1, 0},
		"deep_map_only":                  {mocks + strategy + `"deep_map_only"`, applied, `{ id = "real", extra = 1, tags = { a = "real", b = "mock" }, list = [1] }`, 1, 1},
		"no outputs":                     {mocks, `{}`, mocked, 1, 1},
		"an empty list allows all":       {mocks + "mock_outputs_allowed_terraform_commands = []", `{}`, mocked, 1, 1},
		"skipped":                        {mocks + "skip_outputs = true", applied, mocked, 0, 0},
		"skipped, mocked only in a plan": {mocks + onlyPlan + "skip_outputs = true", applied, mocked, 0, 1},
		"skipped, mocks not allowed":     {mocks + onlyApply + "skip_outputs = true", applied, `"absent"`, 0, 0},
		"disabled, whatever the command": {mocks + onlyApply + "enabled = false", applied, mocked, 0, 0},
		"disabled without mocks":         {"enabled = false", applied, `"absent"`, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := withDependency(t, c.attributes, `inputs = { got = try(dependency.up.outputs, "absent") }`)
			r.outputs.values["up"] = literal(t, c.outputs)
			resolved := r.resolve("app")
			r.wantValue(resolved.Inputs["got"], c.want)
			wantEqual(t, []int{len(r.outputs.asked), len(resolved.Mocked)}, []int{c.fetches, c.mocked})
		})
	}
}

func TestOnlyOutputsThatAreReadAreDecoded(t *testing.T) {
	for name, c := range map[string]struct{ attributes, input, decoded string }{
		"none":           {"", "1", ""},
		"one":            {"", "[dependency.up.outputs.id, dependency.up.outputs[\"id\"]]", "id"},
		"one with mocks": {"mock_outputs = { name = 1 }", "dependency.up.outputs.id", "id name"},
		"a missing one":  {"", "try(dependency.up.outputs.other, 1)", ""},
		"a computed one": {"", "dependency.up.outputs[lower(\"ID\")]", "big id name"},
		"one and all":    {"", "[dependency.up.outputs.id, dependency]", "big id name"},
	} {
		t.Run(name, func(t *testing.T) {
			var decoded []string
			decoders := map[string]value.Decoder{}
			for _, name := range []string{"id", "name", "big"} {
				decoders[name] = func() (cty.Value, error) {
					decoded = append(decoded, name)
					return cty.StringVal(name), nil
				}
			}
			r, outputs := withDependency(t, c.attributes, "inputs = { got = "+c.input+" }"), sameOutputs{value.NewLazy(decoders)}
			for range 2 {
				_, err := r.unit("app").Resolve(t.Context(), outputs, config.MocksWhenEmpty)
				r.check(err)
			}
			slices.Sort(decoded)
			wantEqual(t, strings.Join(decoded, " "), c.decoded)
		})
	}
}

// sameOutputs gives every unit the same outputs.
type sameOutputs struct{ all *value.Lazy }

func (s sameOutputs) Outputs(context.Context, *config.Unit) (*value.Lazy, error) { return s.all, nil }

func TestDependencyWithoutOutputs(t *testing.T) {
	const attributes = "mock_outputs = { id = 1 }\nmock_outputs_allowed_terraform_commands = [\"validate\"]"
	r := withDependency(t, attributes, "")
	_, err := r.tryResolve("app", config.MocksWhenEmpty)
	if _, ok := errors.AsType[*config.NoOutputsError](err); !ok {
		t.Errorf("got %v, although nothing refers to the outputs", err)
	}
	r.wantError(err, "app/terragrunt.hcl:1", `"up" (up) has no outputs`)

	r = withDependency(t, attributes, `inputs = { id = try(dependency.up.outputs.id, "fallback") }`)
	resolved, err := r.tryResolve("app", config.UnknownWhenEmpty)
	r.check(err)
	wantEqual(t, resolved.Inputs["id"], cty.DynamicVal.Mark(value.Awaited{Unit: r.path("up")}))

	r.made, r.invocation.Command = nil, "render"
	r.wantInputs("app", `{ id = 1 }`)
}

func TestAFailedReadIsNeverMocked(t *testing.T) {
	denied := errors.New("NoSuchKey: access denied")
	r := withDependency(t, "mock_outputs = { id = 1 }", `inputs = dependency.up.outputs
-- reader/terragrunt.hcl --
		inputs = try(read_terragrunt_config("../app").inputs, {})`)
	r.outputs.errors["up"] = denied
	for _, name := range []string{"app", "reader"} {
		for _, policy := range []config.MockPolicy{config.MocksWhenEmpty, config.MocksForUnknown, config.UnknownWhenEmpty} {
			if _, err := r.tryResolve(name, policy); !errors.Is(err, denied) {
				t.Errorf("%s, policy %d: got %v", name, policy, err)
			}
		}
	}
	r.made, r.invocation.Command = nil, "render"
	r.wantInputs("app", `{ id = 1 }`)
}

func TestRenderReportsABrokenDependency(t *testing.T) {
	for _, broken := range []string{"not HCL", `locals { a = file("none") }`, `dependency "d" { config_path = "none" }`} {
		r := withDependency(t, "mock_outputs = {}", "")
		r.write("up/terragrunt.hcl", broken)
		r.invocation.Command = "render"
		_, err := r.tryResolve("app", config.MocksWhenEmpty)
		r.wantError(err, "up/terragrunt.hcl:1")
	}
}

func TestParentsSeeTheMergedDependencies(t *testing.T) {
	r := newRepo(t, `
		include "root" {
		  path   = "../root.hcl"
		  expose = true
		}
		locals { early = include.root.inputs.net }
		dependency "db" { config_path = "../db" }
		inputs = { early = local.early, labels = keys(dependency), exposed = include.root.dependency.net.outputs.id }
-- root.hcl --
		dependency "net" { config_path = "../net" }
		inputs = { db = dependency.db.outputs.id, net = dependency.net.outputs.id }
-- db/terragrunt.hcl --
-- net/terragrunt.hcl --`)
	r.outputs.values["db"], r.outputs.values["net"] = literal(t, `{ id = "d" }`), literal(t, `{ id = "n" }`)
	r.wantInputs("app", `{ db = "d", net = "n", early = "n", exposed = "n", labels = ["db", "net"] }`)
	wantEqual(t, len(r.outputs.asked), 2)
}

func TestResolvingAgainTakesNewOutputs(t *testing.T) {
	r := newRepo(t, `
		locals {
		  common = read_terragrunt_config("../common.hcl")
		  id     = local.common.dependency.up.outputs.id
		}
		terraform { source = local.common.locals.source }
		inputs = { id = local.id }
-- common.hcl --
		locals { source = "m" }
		dependency "up" { config_path = "up" }
-- up/terragrunt.hcl --`)
	source, err := r.unit("app").Source(t.Context())
	r.check(err)
	wantEqual(t, source, "m")
	for _, id := range []string{`{ id = "planned" }`, `{ id = "applied" }`} {
		r.outputs.values["up"] = literal(t, id)
		r.wantInputs("app", id)
	}
}

// resolving reads outputs as a run does for a unit without remote_state: it evaluates the
// target once, and takes its inputs for its outputs.
func resolving() config.Outputs {
	var once sync.Map
	var outputs outputsFunc
	outputs = func(ctx context.Context, target *config.Unit) (cty.Value, error) {
		read, _ := once.LoadOrStore(target, sync.OnceValues(func() (cty.Value, error) {
			resolved, err := target.Resolve(ctx, outputs, config.MocksWhenEmpty)
			if err != nil {
				return cty.NilVal, err
			}
			return cty.ObjectVal(resolved.Inputs), nil
		}))
		return read.(func() (cty.Value, error))()
	}
	return outputs
}

func TestATargetIsEvaluatedForOutput(t *testing.T) {
	r := withDependency(t, "", `inputs = { own = get_terraform_command(), up = dependency.up.outputs }`)
	r.write("up/terragrunt.hcl", "locals { command = get_terraform_command() }\ninputs = { command = local.command, dir = get_original_terragrunt_dir() }")
	r.wantInputs("up", `{ command = "plan", dir = "up" }`)
	resolved, err := r.unit("app").Resolve(t.Context(), resolving(), config.MocksWhenEmpty)
	r.check(err)
	r.wantValue(cty.ObjectVal(resolved.Inputs), `{ own = "plan", up = { command = "output", dir = "up" } }`)
}

func TestDependencyCycles(t *testing.T) {
	for name, c := range map[string]struct{ files, want string }{
		"between blocks": {`dependency "a" { config_path = "../a" }
-- a/terragrunt.hcl --
			dependency "b" { config_path = "../b" }
-- b/terragrunt.hcl --
			dependency "a" { config_path = "../a/terragrunt.hcl" }`, "a -> b -> a"},
		"through a file that is read": {`dependency "a" { config_path = "../a" }
-- a/terragrunt.hcl --
			inputs = read_terragrunt_config("../common.hcl").inputs
-- common.hcl --
			dependency "app" { config_path = "app" }`, "app -> a -> app"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t, c.files)
			_, err := r.unit("app").Resolve(t.Context(), resolving(), config.MocksWhenEmpty)
			r.wantError(err, "dependency cycle: "+c.want)
		})
	}
}

func TestADependencyAsAWhole(t *testing.T) {
	for attributes, want := range map[string]string{
		`mock_outputs = null`:                  `{ inputs = null, outputs = null }`,
		`mock_outputs = { a = 1 }`:             `{ inputs = null, outputs = { a = 1 } }`,
		`skip_outputs = true`:                  `{ inputs = null }`,
		`enabled = false`:                      `{}`,
		"enabled = false\nmock_outputs = null": `{ outputs = null }`,
	} {
		withDependency(t, attributes, `inputs = dependency.up`).wantInputs("app", want)
	}
}

func TestNullMocksDoNotReplaceUnknownOutputs(t *testing.T) {
	r := withDependency(t, `mock_outputs = null`, `inputs = dependency.up.outputs`)
	r.outputs.values["up"] = literal(t, `{ id = pending("id") }`)
	resolved, err := r.tryResolve("app", config.MocksForUnknown)
	r.check(err)
	wantEqual(t, value.AwaitedBy(resolved.Inputs["id"]), []value.Awaited{awaited("id")})
}

// Each reader holds one unit's outputs while it asks for the other's.
func TestACycleEnteredFromBothEndsIsAnError(t *testing.T) {
	r := newRepo(t, `
		dependency "a" { config_path = "../a" }
		dependency "b" { config_path = "../b" }
-- a/terragrunt.hcl --
		inputs = { here = get_working_dir(), other = read_terragrunt_config("../to-b.hcl") }
-- b/terragrunt.hcl --
		inputs = { here = get_working_dir(), other = read_terragrunt_config("../to-a.hcl") }
-- to-a.hcl --
		dependency "a" { config_path = "a" }
-- to-b.hcl --
		dependency "b" { config_path = "b" }`)
	var both sync.WaitGroup
	both.Add(2)
	r.services.WorkDir = func(string, string, string) (string, error) {
		both.Done()
		both.Wait()
		return "", nil
	}
	_, err := r.unit("app").Resolve(t.Context(), resolving(), config.MocksWhenEmpty)
	r.wantError(err, "dependency cycle: ", "a -> b", "b -> a")
}

// get_working_dir is not remembered between passes when it shares an attribute with an
// output, so its calls count the evaluations of inputs.
func TestEachUnitAboveIsEvaluatedOnce(t *testing.T) {
	const levels = 100
	for _, sides := range []string{"a", "ab"} {
		for _, part := range []string{"outputs", "inputs"} {
			t.Run(sides+" "+part, func(t *testing.T) {
				r := newRepo(t, "-- a0/terragrunt.hcl --\ninputs = { n = 0 }\n-- b0/terragrunt.hcl --\ninputs = { n = 0 }")
				for i := 1; i <= levels; i++ {
					blocks, terms := "", ""
					for _, side := range sides {
						blocks += fmt.Sprintf("dependency \"%c\" {\nconfig_path = \"../%[1]c%d\"\nskip_outputs = %t\n}\n", side, i-1, part == "inputs")
						terms += fmt.Sprintf("dependency.%c.%s.n,", side, part)
					}
					for _, side := range sides {
						r.write(fmt.Sprintf("%c%d/terragrunt.hcl", side, i), blocks+"inputs = { n = 1 + max("+terms+") + length(get_working_dir()) }")
					}
				}
				var evaluations atomic.Int64
				r.invocation.Legacy = true
				r.services.WorkDir = func(string, string, string) (string, error) { evaluations.Add(1); return "", nil }
				resolved, err := r.unit(fmt.Sprint("a", levels)).Resolve(t.Context(), resolving(), config.MocksWhenEmpty)
				r.check(err)
				r.wantValue(resolved.Inputs["n"], fmt.Sprint(levels))
				wantEqual(t, int(evaluations.Load()), 1+(levels-1)*len(sides))
			})
		}
	}
}

// Terragrunt merges outputs and mocks through JSON, so a for expression then sees indexes in place of a set's keys.
func TestMergingTurnsSetsIntoLists(t *testing.T) {
	const keys = `inputs = { keys = [for key, _ in dependency.up.outputs.set : key] }`
	for strategy, want := range map[string]string{"no_merge": `["a"]`, "shallow": `[0]`, "deep_map_only": `[0]`} {
		r := withDependency(t, fmt.Sprintf("mock_outputs = {}\nmock_outputs_merge_strategy_with_state = %q", strategy), keys)
		r.outputs.values["up"] = cty.ObjectVal(map[string]cty.Value{"set": cty.SetVal([]cty.Value{cty.StringVal("a")})})
		r.wantInputs("app", "{ keys = "+want+" }")
	}
	r := withDependency(t, `mock_outputs = { set = toset(["a"]) }`, keys+"\ninclude {\npath = \"../root.hcl\"\nmerge_strategy = \"deep\"\n}")
	r.write("root.hcl", "dependency \"up\" {\nconfig_path = \"../up\"\nmock_outputs = {}\n}")
	r.wantInputs("app", `{ keys = [0] }`)
}

// Each rung doubles the number of paths, so this would never end if a unit or a file were visited once for each.
func TestLaddersOfDiamonds(t *testing.T) {
	const rungs = 45
	r := newRepo(t, "-- a0/terragrunt.hcl --\ninputs = { n = 1 }\n-- b0/terragrunt.hcl --\ninputs = { n = 1 }\n-- 0.hcl --\nlocals { n = length(uuid()) / 36 }")
	for i := 1; i <= rungs; i++ {
		for _, side := range "ab" {
			r.write(fmt.Sprintf("%c%d/terragrunt.hcl", side, i), fmt.Sprintf(`
				dependency "a" { config_path = "../a%[1]d" }
				dependency "b" { config_path = "../b%[1]d" }
				inputs = { n = dependency.a.outputs.n + dependency.b.outputs.n, read = read_terragrunt_config("../%[2]d.hcl").locals.n }`, i-1, i))
		}
		r.write(fmt.Sprintf("%d.hcl", i), fmt.Sprintf(`locals { n = read_terragrunt_config("%[1]d.hcl").locals.n + read_terragrunt_config("%[1]d.hcl").locals.n }`, i-1))
	}
	resolved, err := r.unit(fmt.Sprint("a", rungs)).Resolve(t.Context(), resolving(), config.MocksWhenEmpty)
	r.check(err)
	r.wantValue(cty.ObjectVal(resolved.Inputs), fmt.Sprintf("{ n = %[1]d, read = %[1]d }", int64(1)<<rungs))
}
