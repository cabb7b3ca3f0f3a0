package backend

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

const aState = `{"version": 4, "serial": 1, "lineage": "x", "outputs": {"id": {"value": "one", "type": "string"}}}`

func quickClient() *Client {
	c := NewClient(slog.New(slog.DiscardHandler))
	c.pause = time.Millisecond
	return c
}

// parse evaluates the attributes of an HCL object, written without its braces.
func parse(t testing.TB, attributes string) map[string]cty.Value {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte("{\n"+attributes+"\n}"), "test", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	value, diags := expr.Value(nil)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return value.AsValueMap()
}

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

// asker answers every question alike, and keeps them.
type asker struct {
	yes       bool
	mu        sync.Mutex
	questions []string
}

func (a *asker) policy() Policy {
	return Policy{Confirm: func(_ context.Context, question string) (bool, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.questions = append(a.questions, question)
		return a.yes, nil
	}}
}
