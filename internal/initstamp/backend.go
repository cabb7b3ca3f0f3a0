package initstamp

import (
	"encoding/json"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/tfmodule"
)

// backendText adds a file's backend and cloud settings.
func (w *walker) backendText(m *tfmodule.Module, file *tfmodule.File) {
	body, native := file.Body.(*hclsyntax.Body)
	if !native {
		var top struct{ Terraform json.RawMessage }
		if json.Unmarshal(file.Source, &top) != nil {
			top.Terraform = file.Source
		}
		_, _ = w.text.Write(top.Terraform)
		return
	}
	for _, settings := range body.Blocks {
		if settings.Type != "terraform" {
			continue
		}
		for _, block := range settings.Body.Blocks {
			if block.Type == "backend" || block.Type == "cloud" || block.Type == "state_store" {
				_, _ = w.text.Write(m.Text(block.Range()))
			}
		}
	}
}
