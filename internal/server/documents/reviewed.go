package documents

import (
	"furrow/internal/core/workspace"
	"furrow/internal/server/inputs"
)

// warnOfNoReviews names the workspaces that wait for reviews which cannot come.
func (a *applier) warnOfNoReviews() error {
	for _, draft := range a.drafts {
		if draft.ws.Spec.Approval != workspace.ApproveReviewed {
			continue
		}
		possible, err := inputs.MayBeReviewed(a.tx, draft.ws)
		if err != nil {
			return err
		}
		if !possible {
			a.warn("workspace %s has `approval: reviewed`, but no Repository with a forge and a secret holds its code, "+
				"so each change waits for a person", draft.ws.Name)
		}
	}
	return nil
}
