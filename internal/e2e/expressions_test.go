package e2e

import (
	"math/rand/v2"
	"regexp"
	"strings"
)

// The kinds of value that random expressions have, each with its type as a variable declares it.
var valueKinds = map[string]string{
	"text": "string", "number": "number", "flag": "bool", "list": "list(string)", "set": "set(string)", "map": "map(string)",
	"things": "map(object({ id = string, size = number }))", "record": "object({ id = string, zones = set(string), tags = map(string) })",
}

var kindNames = []string{"text", "number", "flag", "list", "set", "map", "things", "record"}

// The ways to make a value of each kind, in which <kind> stands for another expression. The first few have no parts.
// None fails, even if a list or a set arrives as a tuple and a map as an object, as they do through a variable of type any.
var recipes = map[string][]string{
	"text": {
		`"a"`, `"b"`, `""`, `upper(<text>)`, `"x${<text>}"`, `join("-", <list>)`, `lookup(<map>, "a", "none")`, `(<record>).id`,
		`jsonencode(<set>)`, `try((<list>)[0], "none")`, `try((<things>).a.id, "none")`, `tostring(<number>)`,
	},
	"number": {`0`, `1`, `2`, `length(<list>)`, `length(<set>)`, `length(<map>)`, `(<number> + 1)`, `length(keys(<things>))`},
	"flag": {
		`true`, `false`, `true`, `(<text> == <text>)`, `(<list> == [])`, `(<map> != {})`, `(<number> > 1)`, `contains(<set>, "a")`,
		`can((<map>).a)`, `(<record> != null)`, `(<list> == <list>)`,
	},
	"list": {
		`[]`, `["b", "a"]`, `tolist(["a"])`, `[<text>, <text>]`, `split(",", <text>)`, `concat(<list>, <list>)`, `sort(<set>)`, `keys(<map>)`,
		`compact(<list>)`, `[for v in <set> : upper(v)]`, `[for k, v in <set> : "${k}"]`, `[for t in <things> : t.id]`,
	},
	"set": {`toset(["b", "a"])`, `toset(["c"])`, `toset(["a"])`, `toset(concat(["a"], <list>))`, `toset([<text>, "b"])`, `(<record>).zones`, `setunion(<set>, <set>)`},
	"map": {
		`{}`, `{ a = "1" }`, `tomap({ b = "2" })`, `{ a = <text>, b = "b" }`, `tomap({ a = <text>, c = <text> })`, `merge(<map>, <map>)`,
		`{ for v in toset(<set>) : "k${v}" => v }`, `{ for k, t in <things> : k => t.id }`, `(<record>).tags`,
	},
	"things": {
		`{ a = { id = "1", size = 1 } }`, `{ b = { id = "2", size = 2 } }`, `tomap({ c = { id = "3", size = 3 } })`,
		`{ a = { id = <text>, size = <number> }, b = { id = "b", size = 0 } }`, `{ for k, v in <map> : k => { id = v, size = 1 } }`, `merge(<things>, <things>)`,
	},
	"record": {
		`{ id = "r", zones = toset(["a"]), tags = {} }`, `{ id = "s", zones = toset(["b", "c"]), tags = {} }`, `{ id = "t", zones = toset(["a"]), tags = { a = "1" } }`,
		`{ id = <text>, zones = <set>, tags = <map> }`,
	},
}

const constantRecipes = 3

var recipePart = regexp.MustCompile(`<[a-z]+>`)

// expressions makes random expressions over some references.
type expressions struct {
	random     *rand.Rand
	references map[string][]string // by kind
}

func (e expressions) pick(choices []string) string { return choices[e.random.IntN(len(choices))] }

func (e expressions) of(kind string, depth int) string {
	switch references, roll := e.references[kind], e.random.IntN(10); {
	case len(references) > 0 && (roll < 3 || depth == 0 && roll < 8):
		return e.pick(references)
	case depth == 0:
		return e.pick(recipes[kind][:constantRecipes])
	case roll == 9 && kind != "record": // two records may have no common type, if only one has come through JSON
		return "(" + e.of("flag", depth-1) + " ? " + e.converted(kind, depth-1) + " : " + e.converted(kind, depth-1) + ")"
	}
	return recipePart.ReplaceAllStringFunc(e.pick(recipes[kind][constantRecipes:]), func(part string) string {
		return e.of(strings.Trim(part, "<>"), depth-1)
	})
}

// converted gives the results of a conditional types that go together.
func (e expressions) converted(kind string, depth int) string {
	if kind == "set" {
		return "toset(" + e.of(kind, depth) + ")"
	}
	return e.of(kind, depth)
}
