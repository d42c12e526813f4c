package documents

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
)

// limitToPlainOutputs records which outputs a workspace may use only while they are not sensitive: those
// that were named by someone who cannot read sensitive ones, until someone who can applies the document.
func (b *Batch) limitToPlainOutputs(one borrower) error {
	ws := one.ws
	upstreams, err := b.Tx.WorkspacesNamed(b.OrgID, ws.Spec.Upstreams())
	if err != nil {
		return fmt.Errorf("find the upstreams: %w", err)
	}
	byName := map[string]*workspace.Workspace{}
	for _, up := range upstreams {
		byName[up.Name] = up
	}
	limited := workspace.PlainOnly{}
	for _, ref := range ws.Spec.AllRefs() {
		if ref.Secret != "" || b.caller.Can(access.RevealOutputs, b.orgScope()) {
			continue
		}
		up := byName[ref.Workspace]
		if up != nil && (up.SharesWith(ws) || b.caller.Can(access.RevealOutputs, up.Scope())) {
			continue
		}
		had := slices.Contains(one.had, inputs.Use{Kind: protocol.KindWorkspace, Name: ref.Workspace, Part: ref.Output})
		if had && !ws.PlainOnly.Has(ref.Workspace, ref.Output) {
			continue
		}
		if !had && up != nil && up.Outputs[ref.Output].Sensitive {
			return fault.New(fault.Forbidden, "workspace %[1]s: output %[2]s of workspace %[3]s is sensitive, and "+
				"naming it needs plan access to %[3]s; have someone with that apply this document, "+
				"or have its admin run `furrow state share %[3]s --add %[1]s`", ws.Name, ref.Output, up.Name)
		}
		limited.Add(ref.Workspace, ref.Output)
	}
	ws.PlainOnly = limited
	return nil
}
