package config_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/config"
	"furrow/internal/lang/value"
)

// A repo is a directory of files, and a loader that is made when it is first needed.
type repo struct {
	t          testing.TB
	dir        string
	invocation config.Invocation
	services   config.Services
	outputs    *fakeOutputs
	made       *config.Loader
}

// newRepo writes an archive. Text before its first "-- name --" line is app/terragrunt.hcl.
func newRepo(t testing.TB, archive string) *repo {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := &repo{t: t, dir: filepath.Join(dir, "my répo")}
	r.outputs = &fakeOutputs{root: r.dir, values: map[string]cty.Value{}, errors: map[string]error{}}
	r.invocation = config.Invocation{
		Command: "plan", Args: []string{"plan"}, ProcessDir: r.dir, Env: map[string]string{"PATH": os.Getenv("PATH")},
	}
	parsed := txtar.Parse([]byte(archive))
	r.write("app/terragrunt.hcl", string(parsed.Comment))
	for _, file := range parsed.Files {
		r.write(file.Name, string(file.Data))
	}
	return r
}

func (r *repo) path(name string) string { return filepath.Join(r.dir, name) }

func (r *repo) write(name, content string) {
	r.t.Helper()
	r.check(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.check(os.WriteFile(r.path(name), []byte(content), 0o644))
}

func (r *repo) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *repo) loader() *config.Loader {
	if r.made == nil {
		r.made = config.NewLoader(r.invocation, r.services)
	}
	return r.made
}

func (r *repo) unit(name string) *config.Unit {
	r.t.Helper()
	unit, err := r.loader().Unit(name)
	r.check(err)
	return unit
}

func (r *repo) tryResolve(name string, policy config.MockPolicy) (*config.Config, error) {
	return r.unit(name).Resolve(r.t.Context(), r.outputs, policy)
}

func (r *repo) resolve(name string) *config.Config {
	r.t.Helper()
	resolved, err := r.tryResolve(name, config.MocksWhenEmpty)
	r.check(err)
	return resolved
}

// relative shortens the repository's directory to "" in text, or to "." where it stands alone.
func (r *repo) relative(text string) string {
	return strings.NewReplacer(r.dir+"/", "", r.dir, ".").Replace(text)
}

// wantValue compares a value with an HCL expression, as JSON.
func (r *repo) wantValue(got cty.Value, want string) {
	r.t.Helper()
	decode := func(v cty.Value) (decoded any) {
		text, err := ctyjson.SimpleJSONValue{Value: value.Plain(v)}.MarshalJSON()
		r.check(err)
		decoder := json.NewDecoder(strings.NewReader(r.relative(string(text))))
		decoder.UseNumber()
		r.check(decoder.Decode(&decoded))
		return decoded
	}
	if diff := cmp.Diff(decode(literal(r.t, want)), decode(got)); diff != "" {
		r.t.Errorf("(-want +got):\n%s", diff)
	}
}

func (r *repo) wantInputs(name, want string) {
	r.t.Helper()
	r.wantValue(cty.ObjectVal(r.resolve(name).Inputs), want)
}

func (r *repo) wantError(err error, parts ...string) {
	r.t.Helper()
	if err == nil {
		r.t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(r.relative(err.Error()), part) {
			r.t.Errorf("error lacks %q:\n%s", part, r.relative(err.Error()))
		}
	}
}

// lines counts the lines of a file that programs append to.
func (r *repo) lines(name string) int {
	content, _ := os.ReadFile(r.path(name))
	return bytes.Count(content, []byte("\n"))
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Comparer(cty.Value.RawEquals)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// literal evaluates an expression in which secret(v) marks a value, and pending("output")
// is a string that awaits that output of the unit "up".
func literal(t testing.TB, source string) cty.Value {
	t.Helper()
	unary := func(impl func(cty.Value) cty.Value) function.Function {
		return function.New(&function.Spec{
			Params: []function.Parameter{{Type: cty.DynamicPseudoType, AllowMarked: true}},
			Type:   function.StaticReturnType(cty.DynamicPseudoType),
			Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args[0]), nil },
		})
	}
	expr, diags := hclsyntax.ParseExpression([]byte(source), "literal", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	v, diags := expr.Value(&hcl.EvalContext{Functions: map[string]function.Function{
		"secret":  unary(func(v cty.Value) cty.Value { return v.Mark(value.Sensitive) }),
		"pending": unary(func(v cty.Value) cty.Value { return cty.UnknownVal(cty.String).Mark(awaited(v.AsString())) }),
	}})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return v
}

func awaited(output string) value.Awaited { return value.Awaited{Unit: "up", Output: output} }

// fakeOutputs holds outputs by the unit's directory within the repository.
type fakeOutputs struct {
	root   string
	values map[string]cty.Value
	errors map[string]error

	mu    sync.Mutex
	asked []string
}

func (f *fakeOutputs) Outputs(_ context.Context, target *config.Unit) (*value.Lazy, error) {
	name, err := filepath.Rel(f.root, target.Dir)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked = append(f.asked, name)
	if v, ok := f.values[name]; ok {
		return value.LazyOf(v), nil
	}
	return value.LazyOf(cty.EmptyObjectVal), f.errors[name]
}

// outputsFunc adapts a function to [config.Outputs].
type outputsFunc func(context.Context, *config.Unit) (cty.Value, error)

func (f outputsFunc) Outputs(ctx context.Context, target *config.Unit) (*value.Lazy, error) {
	outputs, err := f(ctx, target)
	if err != nil {
		return nil, err
	}
	return value.LazyOf(outputs), nil
}
