package tfmodule

import (
	"github.com/hashicorp/hcl/v2"

	"furrow/internal/core/engine"
)

var backendSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "cloud"}, {Type: "backend", LabelNames: []string{"type"}}}}

// BackendHostname returns the constant hostname in the cloud or remote block of the module in dir, or "".
func BackendHostname(dir string, binary engine.Binary) string {
	d, err := readDir(dir, dir, binary != engine.Terraform)
	if err != nil {
		return ""
	}
	return d.hostname
}

// mergeBackend reads a terraform block. Another kind of backend, in an override file, leaves the hostname as it was.
func (d *declarations) mergeBackend(body hcl.Body) {
	for _, block := range blocks(body, backendSchema) {
		if expr := argument(block.Body, "hostname"); expr != nil && (block.Type == "cloud" || block.Labels[0] == "remote") {
			d.hostname, _ = constantString(expr)
		}
	}
}
