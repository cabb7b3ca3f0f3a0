package preview

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

func TestOutputsAreUnknownToCodeThatGoesByTheirNames(t *testing.T) {
	outputs := cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal("x"), "maybe": cty.DynamicVal.Mark(value.MayBeAbsent{})})
	const kept = `resource "terraform_data" "kept" { input = var.up }` + "\n"
	for code, known := range map[string]bool{
		kept: true,
		kept + `output "id" { value = terraform_data.kept.id }`:           true,
		`locals { n = length(var.up.name) + length(var.up.maybe) }`:       true,
		`locals { n = length(var.up) }`:                                   false,
		`locals { n = length(terraform.workspace == "a" ? var.up : {}) }`: false,
		kept + `locals { n = keys(terraform_data.kept.input) }`:           false,
		`locals { text = templatefile("t", { all = var.up }) }`:           false,
		`output "all" { value = { inside = var.up } }`:                    false,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte("variable \"up\" { type = any }\n"+code), 0o600); err != nil {
			t.Fatal(err)
		}
		tree, err := module.Root{Dir: dir}.Tree()
		if err != nil {
			t.Fatal(err)
		}
		if got := WithCertainNames(tree, map[string]cty.Value{"up": outputs})["up"].IsKnown(); got != known {
			t.Errorf("known is %t, want %t, for:\n%s", got, known, code)
		}
	}
}
