package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	twinSequences = flag.Int("twins", 15, "the number of sequences that TestExpandIsForEach runs on each engine")
	twinFirstSeed = flag.Int("twins.from", 1, "the seed of the first of those sequences")
)

// TestExpandIsForEach applies a random sequence of edits to twin modules. The engine runs the one with for_each, and
// furrow the one with expand. After each step they must have created, kept, destroyed and refused the same things.
func TestExpandIsForEach(t *testing.T) {
	for n, engine := range engines {
		for seed := *twinFirstSeed; seed < *twinFirstSeed+*twinSequences; seed++ {
			t.Run(fmt.Sprint(engine, "/", seed), func(t *testing.T) {
				t.Parallel()
				w := newTwins(t, engine, rand.New(rand.NewPCG(uint64(seed), uint64(n))))
				w.code.called = seed%3 == 0 && (w.code.module || !w.code.split)
				w.step("begin", w.code, "apply")
				for range 5 {
					w.randomStep()
				}
			})
		}
	}
}

// twinCode describes both modules.
type twinCode struct {
	module bool   // the block is a module call, not a resource
	split  bool   // each item has a provider or a source of its own
	called bool   // the code is in a module that the root module calls
	name   string // of the block
	form   string // count, for_each or expand; the twin has for_each in place of expand
	keys   []string

	version                int // objects are replaced when it changes
	protected, provisioned bool

	// The rest holds for one apply.
	formerKeys map[string]string // by key
	formerName string
	fromCount  bool // the objects move from their indexes to their keys
	toCount    bool
	removedIn  string // the file that has a removed block in place of the block
}

func (c twinCode) settled() twinCode {
	c.formerKeys, c.formerName, c.fromCount, c.toCount, c.removedIn = nil, "", false, false, ""
	return c
}

// variant is 1 for the items that have the second provider or source. Only the first source is ever protected.
func (c twinCode) variant(key string) int {
	if c.split && key > "b" {
		return 1
	}
	return 0
}

// blocks lists the addresses that hold the items. With for_each, each source needs a block of its own.
func (c twinCode) blocks(name string, expands bool) []string {
	switch {
	case !c.module:
		return []string{"terraform_data." + name}
	case c.split && !expands:
		return []string{"module." + name + "0", "module." + name + "1"}
	}
	return []string{"module." + name}
}

func (c twinCode) item(key string, expands bool) string {
	blocks := c.blocks(c.name, expands)
	block := blocks[min(c.variant(key), len(blocks)-1)]
	if c.form == "count" {
		return fmt.Sprintf("%s[%d]", block, slices.Index(c.keys, key))
	}
	return fmt.Sprintf("%s[%q]", block, key)
}

func (c twinCode) object(key string, expands bool) string {
	if c.module {
		return c.item(key, expands) + ".terraform_data.this"
	}
	return c.item(key, expands)
}

func (c twinCode) body(key, version string, protected bool) string {
	text := fmt.Sprintf("input = %s\ntriggers_replace = %s\nlifecycle { prevent_destroy = %t }\n", key, version, protected)
	if c.provisioned {
		text += "provisioner \"local-exec\" {\nwhen = destroy\ncommand = \"echo '${coalesce(self.input, \"imported\")}' >>$DESTROYED\"\n}\n"
	}
	return text
}

func (c twinCode) block(address, repeat, key, source string) string {
	kind, name, _ := strings.Cut(address, ".")
	if c.module {
		return fmt.Sprintf("module %q {\n%s\nsource = %s\nkey = %s\ngeneration = local.version\n}\n", name, repeat, source, key)
	}
	return fmt.Sprintf("resource %q %q {\n%s\n%s}\n", kind, name, repeat, c.body(key, "local.version", c.protected))
}

// files gives one twin's files by name. An empty one is absent.
func (c twinCode) files(furrow bool) map[string]string {
	keys, _ := json.Marshal(append([]string{}, c.keys...))
	files := map[string]string{"t.furrow.hcl": "", "main.tf": fmt.Sprintf(`locals {
keys    = %s
version = %d
}
provider "terraform" { alias = "p0" }
provider "terraform" { alias = "p1" }
`, keys, c.version)}
	if c.called { // the providers would have to be passed in
		files["main.tf"], _, _ = strings.Cut(files["main.tf"], "provider")
	}
	for variant := range 2 {
		files[fmt.Sprintf("m%d/main.tf", variant)] = "variable \"key\" {}\nvariable \"generation\" {}\nresource \"terraform_data\" \"this\" {\n" +
			c.body("var.key", "var.generation", c.protected && variant == 0) + "}\n"
	}
	expands := furrow && c.form == "expand"
	moved := func(from, to string) { files["main.tf"] += fmt.Sprintf("moved {\nfrom = %s\nto = %s\n}\n", from, to) }
	for variant, address := range c.blocks(c.name, expands) {
		switch source := fmt.Sprintf(`"./m%d"`, variant); {
		case c.removedIn != "":
			files[map[bool]string{true: c.removedIn, false: "main.tf"}[furrow]] += "removed {\nfrom = " + address + "\nlifecycle { destroy = false }\n}\n"
		case expands:
			files["t.furrow.hcl"] = c.template(address)
		case c.form == "count":
			files["main.tf"] += c.block(address, "count = length(local.keys)", "local.keys[count.index]", source)
		case c.split && c.module:
			files["main.tf"] += c.block(address, fmt.Sprintf(`for_each = toset([for k in local.keys : k if contains(["a", "b"], k) == %t])`, variant == 0), "each.key", source)
		default:
			files["main.tf"] += c.block(address, "for_each = toset(local.keys)", "each.key", source)
		}
		if c.formerName != "" {
			moved(c.blocks(c.formerName, expands)[variant], address)
		}
	}
	for i, key := range c.keys {
		switch block := c.blocks(c.name, expands)[0]; {
		case c.toCount:
			moved(fmt.Sprintf("%s[%q]", block, key), c.item(key, expands))
		case expands:
		case c.fromCount:
			moved(fmt.Sprintf("%s[%d]", block, i), c.item(key, expands))
		case c.formerKeys[key] != "":
			moved(c.item(c.formerKeys[key], expands), c.item(key, expands))
		}
	}
	return files
}

func (c twinCode) template(address string) string {
	repeat, source := "expand \"n\" {\nfor_each = local.keys\n", `"./m0"`
	for key, former := range c.formerKeys {
		repeat += fmt.Sprintf("moved_from = n.key == %q ? %q : null\n", key, former)
	}
	if c.fromCount {
		repeat += "moved_from = n.index\n"
	}
	repeat += "}"
	if variant := `${contains(["a", "b"], n.key) ? 0 : 1}`; c.split && c.module {
		source = `"./m` + variant + `"`
	} else if c.split {
		repeat += "\nprovider = \"terraform.p" + variant + `"`
	}
	return c.block(address, repeat, "n.key", source)
}

// twin is one of the two modules, and what has become of its objects.
type twin struct {
	dir    string
	furrow bool
	born   map[string]string // when and for which key each object was made, by id
}

type twins struct {
	*sandbox
	engine string
	random *rand.Rand
	sides  [2]*twin

	code       twinCode // as it was last accepted
	objects    []string // the keys that have objects, as far as they have been applied
	formerKeys []string // all that have been in an accepted list
	steps      []string
}

// twinKeys has two keys with one spelling.
var twinKeys = []string{"a", "b", "c", "d", "x.y", "x_y"}

func newTwins(t *testing.T, engine string, random *rand.Rand) *twins {
	w := &twins{sandbox: newSandbox(t, engine), engine: engine, random: random}
	w.sides = [2]*twin{{dir: "each", born: map[string]string{}}, {dir: "expand", furrow: true, born: map[string]string{}}}
	w.write("expand/terragrunt.hcl", "")
	w.write("expand/backend.tf", fmt.Sprintf("terraform {\nbackend \"local\" { path = %q }\n}\n", w.path("expand/terraform.tfstate")))
	w.code = twinCode{module: w.chance(2), split: w.chance(3), name: "q", form: "expand", protected: w.chance(3), provisioned: w.chance(2)}
	w.code.keys = []string{w.pick("a", "b"), "c", w.pick("d", "x.y", "x_y")}
	if !w.code.split {
		w.code.form = w.pick("expand", "expand", "for_each", "count")
	}
	return w
}

func (w *twins) chance(oneIn int) bool         { return w.random.IntN(oneIn) == 0 }
func (w *twins) pick(choices ...string) string { return choices[w.random.IntN(len(choices))] }

func spelling(key string) string { return strings.ReplaceAll(key, ".", "_") }

// newKey picks a key whose spelling neither an item nor an object has, or else returns "".
func (w *twins) newKey() string {
	free := slices.DeleteFunc(slices.Clone(twinKeys), func(key string) bool {
		return slices.ContainsFunc(slices.Concat(w.code.keys, w.objects), func(used string) bool { return spelling(used) == spelling(key) })
	})
	if len(free) == 0 {
		return ""
	}
	return w.pick(free...)
}

func (w *twins) randomStep() {
	c := w.code
	c.keys = slices.Clone(c.keys)
	fresh := w.newKey()
	if len(c.keys) == 0 || fresh == "" {
		c.keys = []string{"a"}
		w.step("reset", c, "apply")
		return
	}
	at := w.random.IntN(len(c.keys))
	key := c.keys[at]
	switch kind := w.pick("edit", "edit", "edit", "edit", "convert", "convert", "rename", "rename block", "respell", "replace", "import", "forget", "forget all"); kind {
	case "edit":
		w.edit(c, at, fresh)
	case "convert":
		w.convert(c, at)
	case "rename":
		if c.form != "count" && c.variant(key) == c.variant(fresh) {
			c.keys[at], c.formerKeys = fresh, map[string]string{fresh: key}
		}
		w.step(kind, c, "apply")
	case "rename block":
		if c.formerName, c.name = c.name, map[string]string{"q": "r", "r": "q"}[c.name]; w.chance(2) {
			c.keys = slices.Delete(c.keys, at, at+1)
		}
		w.step(kind, c, "apply")
	case "respell": // furrow refuses it where only the old key's block could destroy the object
		if at = slices.IndexFunc(c.keys, func(key string) bool { return spelling(key) == "x_y" }); at >= 0 && !c.module && !c.split && !c.provisioned {
			c.keys[at] = map[string]string{"x.y": "x_y", "x_y": "x.y"}[c.keys[at]]
		}
		w.step(kind, c, "apply")
	case "replace":
		w.step(kind, c, "apply", func(expands bool) string { return "-replace=" + c.object(key, expands) })
	case "import": // furrow asks for an import block if it may still list a former key with this spelling
		if !slices.ContainsFunc(w.formerKeys, func(former string) bool { return former != fresh && spelling(former) == spelling(fresh) }) {
			w.importItem(c, fresh)
		}
	case "forget":
		if w.step(kind, c, "state rm", func(expands bool) string { return c.item(key, expands) }) && w.chance(2) {
			c.keys = slices.Delete(c.keys, at, at+1)
		}
		w.step("go on", c, "apply")
	case "forget all":
		c.removedIn = w.pick("main.tf", "t.furrow.hcl")
		w.step(kind, c, "apply")
		w.step("begin again", c.settled(), "apply")
	}
}

// edit makes one or two ordinary changes, and applies or destroys all or a part.
func (w *twins) edit(c twinCode, at int, fresh string) {
	before, key := c, c.keys[at]
	before.keys = slices.Clone(c.keys)
	changes := slices.Compact([]string{w.pick("add", "drop", "drop", "reorder", "protect", "provision", "version"), w.pick("", "", "protect", "version")})
	for _, change := range changes {
		switch change {
		case "add":
			c.keys, key = append(c.keys, fresh), fresh
			before = c
		case "drop":
			c.keys = slices.Delete(c.keys, at, at+1)
		case "reorder":
			slices.Reverse(c.keys)
		case "protect":
			c.protected = !c.protected
		case "provision":
			c.provisioned = !c.provisioned
		case "version":
			c.version++
		}
	}
	if w.chance(3) {
		key = w.pick(before.keys...)
	}
	name := strings.Join(changes, " ")
	one := func(expands bool) string { return "-target=" + before.item(key, expands) }
	all := func(expands bool) string { return "-target=" + strings.Join(c.blocks(c.name, expands), " -target=") }
	if w.engine == "tofu" && w.chance(3) {
		one = func(expands bool) string { return "-exclude=" + before.item(key, expands) }
	}
	switch w.random.IntN(8) {
	case 0, 1:
		w.step(name, c, "apply", one)
	case 2:
		w.step(name, c, "apply", all)
	case 3:
		w.step(name, c, "destroy", []func(bool) string{one, all, func(bool) string { return "" }}[w.random.IntN(3)])
	default:
		w.step(name, c, "apply")
	}
}

func (w *twins) convert(c twinCode, at int) {
	if !c.split {
		from := c.form
		c.form = w.pick(slices.DeleteFunc([]string{"expand", "expand", "for_each", "count"}, func(form string) bool { return form == from })...)
		moves := !w.chance(4)
		c.fromCount, c.toCount = moves && from == "count", moves && c.form == "count"
	}
	if w.chance(2) {
		c.keys = slices.Delete(c.keys, at, at+1)
	}
	w.step("convert", c, "apply")
}

// importItem imports an object. Until an apply has recorded the item, furrow refuses to drop it wherever its block would
// matter, so it is dropped at once only if for_each refuses that too.
func (w *twins) importItem(c twinCode, key string) {
	without := c
	c.keys = append(slices.Clone(c.keys), key)
	w.step("import", c, "import", func(expands bool) string { return c.object(key, expands) + " imported-" + fmt.Sprint(len(w.steps)) })
	if c.protected && c.variant(key) == 0 {
		w.step("drop the import", without, "apply")
	}
	c.protected = false // an imported object lacks triggers_replace
	w.step("go on", c, "apply")
}

var addressStart = regexp.MustCompile(`(^|=)(module|terraform_data)`)

// step runs a command on both twins, and reports whether they accepted it. Code that they refuse is taken back.
func (w *twins) step(name string, c twinCode, command string, more ...func(expands bool) string) bool {
	w.t.Helper()
	var results, outputs [2]string
	var accepted bool
	for i, side := range w.sides {
		args := strings.Fields(command)
		if command == "apply" || command == "destroy" {
			args = append(args, "-auto-approve", "-no-color")
		}
		for _, argument := range more {
			words := argument(side.furrow && c.form == "expand")
			if c.called {
				words = addressStart.ReplaceAllString(words, "${1}module.called.$2")
			}
			args = append(args, strings.Fields(words)...)
		}
		got := w.runTwin(side, c, args)
		accepted, outputs[i] = got.code == 0, strings.Join(args, " ")+"\n"+got.stdout+got.stderr
		results[i] = fmt.Sprintf("accepted: %t\n%s", accepted, w.observe(side))
	}
	w.steps = append(w.steps, fmt.Sprintf("%s: %+v: %s: accepted: %t", name, c, strings.SplitN(outputs[1], "\n", 2)[0], accepted))
	if results[0] != results[1] {
		w.t.Fatalf("%s\n\nwith for_each:\n%s\n\nwith expand:\n%s\n\n%s\n\n%s", strings.Join(w.steps, "\n"), results[0], results[1], outputs[0], outputs[1])
	}
	// Under count, a targeted apply can leave an object at the index that an import then asks for.
	foreseen := strings.Contains(outputs[0], "Instance cannot be destroyed") || c.form == "count" && strings.Contains(outputs[0], "Resource already managed")
	if !accepted && !foreseen && command != "state rm" {
		w.t.Fatalf("%s\n\nthe twin with for_each is broken:\n%s", strings.Join(w.steps, "\n"), outputs[0])
	}
	if accepted {
		w.code, w.formerKeys = c.settled(), append(w.formerKeys, c.keys...)
	}
	return accepted
}

func (w *twins) runTwin(side *twin, c twinCode, args []string) outcome {
	dir, key := side.dir, c.name
	if c.called {
		dir, key = dir+"/called", "called."+key
		w.write(side.dir+"/main.tf", `module "called" { source = "./called" }`)
	}
	for name, text := range c.files(side.furrow) {
		if _ = os.Remove(w.path(dir + "/" + name)); text != "" {
			w.write(dir+"/"+name, text)
		}
	}
	w.env["DESTROYED"] = w.path(side.dir + "/destroyed")
	if side.furrow {
		return w.try(side.dir, "furrow", append([]string{"run", "--"}, args...)...)
	}
	if installed, _ := os.ReadFile(w.path("each/.terraform/modules/modules.json")); c.module && !strings.Contains(string(installed), `"Key":"`+key) || c.called && installed == nil {
		w.run(side.dir, w.engine, "get")
	}
	return w.try(side.dir, w.engine, args...)
}

// observe lists a twin's objects by their birth and their input, and the runs of its destroy-time provisioner.
func (w *twins) observe(side *twin) string {
	var state struct {
		Resources []struct {
			Name      string
			Instances []struct {
				Attributes struct {
					ID    string
					Input struct{ Value json.RawMessage }
				}
			}
		}
	}
	if text, _ := os.ReadFile(w.path(side.dir + "/terraform.tfstate")); len(text) > 0 {
		w.check(json.Unmarshal(text, &state))
	}
	var lines []string
	w.objects = nil
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			if id, key := instance.Attributes.ID, strings.Trim(string(instance.Attributes.Input.Value), `"`); !strings.HasPrefix(resource.Name, "furrow_") {
				side.born[id] = cmp.Or(side.born[id], fmt.Sprintf("made in step %d for %q", len(w.steps), key))
				lines, w.objects = append(lines, fmt.Sprintf("%q, %s", key, side.born[id])), append(w.objects, key)
			}
		}
	}
	log, _ := os.ReadFile(w.path(side.dir + "/destroyed"))
	for key := range strings.FieldsSeq(string(log)) {
		lines = append(lines, "the provisioner ran for "+key)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
