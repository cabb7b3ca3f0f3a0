package render_test

import (
	"fmt"
	"log"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/module"
	"furrow/render"
)

// The module declares var.sizes, and has this template:
//
//	resource "terraform_data" "queue" {
//	  expand "size" { for_each = var.sizes }
//	  input = size.value * 1024
//	}
func Example() {
	mod, diags := module.Load("testdata/queues", true)
	if diags.HasErrors() {
		log.Fatal(diags)
	}
	sizes := cty.MapVal(map[string]cty.Value{"orders": cty.NumberIntVal(2)})
	result, diags := render.Render(render.Input{Module: mod, Variables: map[string]cty.Value{"sizes": sizes}})
	if diags.HasErrors() {
		log.Fatal(diags)
	}
	for _, file := range result.Files {
		fmt.Println(file.Name)
	}
	fmt.Printf("%s", result.Files[2].Content)
	// Output:
	// furrow_guard.furrow.tf
	// furrow_items.furrow.tf
	// queues.furrow.tf
	// # Rendered by furrow from queues.furrow.hcl. Edit that file, not this one.
	//
	// resource "terraform_data" "queue_orders" {
	//   input = 2048
	//
	//   depends_on = [local.furrow_guard]
	// }
	//
	// moved {
	//   from = terraform_data.queue["orders"]
	//   to   = terraform_data.queue_orders
	// }
	//
	// locals { furrow_end_6a20c83f2ee82f48 = true }
}
