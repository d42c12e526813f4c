package state

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// ImportBlock returns the block that adopts the object with the ID at an address. It returns ""
// for an address that is anything but names and literal keys.
func ImportBlock(address, id string) string {
	steps, diags := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	if diags.HasErrors() {
		return ""
	}
	return fmt.Sprintf("import {\n  to = %s\n  id = %s\n}\n", hclwrite.TokensForTraversal(steps).Bytes(), quoteHCL(id))
}

// quoteHCL writes a string as the engines write an instance's key.
func quoteHCL(text string) string {
	if quoted := strconv.Quote(text); !strings.ContainsAny(quoted, `\{`) {
		return quoted
	}
	return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes())
}

// ObjectIDs returns the ID of each current object in a state file that has one, by address.
func ObjectIDs(raw []byte) map[string]string {
	var f struct {
		Resources []struct {
			Instances []struct {
				Deposed    string `json:"deposed"`
				Attributes struct {
					ID json.RawMessage `json:"id"`
				} `json:"attributes"`
			} `json:"instances"`
		} `json:"resources"`
	}
	summary, err := Parse(raw)
	if err != nil || json.Unmarshal(raw, &f) != nil {
		return nil
	}
	// The summary lists the same instances in the same order.
	ids, rest := map[string]string{}, summary.Resources
	for _, resource := range f.Resources {
		for _, instance := range resource.Instances {
			var id string
			if instance.Deposed == "" && json.Unmarshal(instance.Attributes.ID, &id) == nil && id != "" {
				ids[rest[0].Address] = id
			}
			rest = rest[1:]
		}
	}
	return ids
}
