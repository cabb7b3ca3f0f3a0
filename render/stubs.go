package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/value"
)

// deferredAddress is the stub that stands for all that is deferred. Whatever refers to it is left out of the targets,
// and its precondition fails any plan that has none.
const deferredAddress = "terraform_data.furrow_deferred"

// IsStub reports whether an address is that of the stub for deferred blocks, in any module.
func IsStub(address string) bool { return strings.HasSuffix("."+address, "."+deferredAddress) }

// writeStubs writes the resource at deferredAddress, and the one at ProbeAddress if there is something to probe.
func writeStubs(p *page, result *Result) {
	message := "furrow: incomplete render: " + result.Deferred[0].Address + " is deferred, because " + result.Deferred[0].Reason +
		". Planning without it could destroy its instances. Run furrow plan or furrow apply."
	p.block(`variable "` + ProbeVariable + `" {
type = bool
default = false
}

resource "terraform_data" "furrow_deferred" {
lifecycle {
precondition {
condition = var.` + ProbeVariable + `
error_message = ` + value.Quote(message) + `
}
}
}`)
	own := slices.DeleteFunc(slices.Clone(result.Probes), func(probe Probe) bool { resource, _ := probe.Place(); return resource != ProbeAddress })
	if len(own) == 0 {
		return
	}
	var probes page
	probes.line(`resource "terraform_data" "furrow_probe" {`+"\ninput = {", hcl.Range{})
	for _, probe := range own {
		probes.line(probe.Key+" = "+probe.Expression, probe.Range)
	}
	probes.line("}\n}", hcl.Range{})
	p.gap = true
	p.include(probes.formatted(), probes.origins)
}
