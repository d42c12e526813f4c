package state

import (
	"encoding/json"
	"fmt"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// FuzzImportBlock takes a key and an ID from a state file to a block, and reads them back as an engine would.
func FuzzImportBlock(f *testing.F) {
	for _, text := range []string{"plain", `a "b"`, `c:\d`, "${e} %{f}", "two\nlines", "é\a", "\"]\n}\nimport {"} {
		f.Add(text, text)
	}
	f.Fuzz(func(t *testing.T, key, id string) {
		// The engines hold only normalised text.
		if id == "" || !utf8.ValidString(key+" "+id) || cty.NormalizeString(key) != key || cty.NormalizeString(id) != id {
			return
		}
		quotedKey, _ := json.Marshal(key)
		quotedID, _ := json.Marshal(id)
		ids := ObjectIDs(fmt.Appendf(
			nil,
			`{"version":4,"resources":[{"module":"module.m[0]","mode":"managed","type":"x","name":"a","instances":[
			{"index_key":%s,"attributes":{"id":%s}}, {"index_key":%[1]s,"deposed":"1","attributes":{"id":"old"}}]}]}`,
			quotedKey, quotedID,
		))
		if len(ids) != 1 {
			t.Fatalf("the IDs are %q", ids)
		}
		for address, found := range ids {
			text := ImportBlock(address, found)
			file, diags := hclsyntax.ParseConfig([]byte(text), "", hcl.InitialPos)
			if diags.HasErrors() || len(file.Body.(*hclsyntax.Body).Blocks) != 1 {
				t.Fatalf("%s gives %s: %v", address, text, diags)
			}
			attributes := file.Body.(*hclsyntax.Body).Blocks[0].Body.Attributes
			to, _ := hcl.AbsTraversalForExpr(attributes["to"].Expr)
			value, _ := attributes["id"].Expr.Value(nil)
			if len(to) != 6 || to[5].(hcl.TraverseIndex).Key.AsString() != key || value.AsString() != id {
				t.Fatalf("key %q and ID %q give %s", key, id, text)
			}
		}
	})
}

func TestImportBlockRefusesWhatIsNoAddress(t *testing.T) {
	for _, address := range []string{"", `x.a[file("f")]`, "x.a\n}\nx {", `x.a["${b}"]`} {
		if block := ImportBlock(address, "id"); block != "" {
			t.Errorf("%q gives %s", address, block)
		}
	}
}
