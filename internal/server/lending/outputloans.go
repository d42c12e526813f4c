package lending

import (
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
)

// recordOutputLoans records the outputs that the caller newly names, so that they stop flowing with the caller's right
// to read them.
func (l *Lender) recordOutputLoans(ws *workspace.Workspace, had []inputs.Use) error {
	added := slices.DeleteFunc(UsesOf(ws.Spec), func(use inputs.Use) bool {
		return use.Kind != protocol.KindWorkspace || slices.Contains(had, use)
	})
	if len(added) == 0 {
		return nil
	}
	upstreams, err := l.workspacesNamed(ws.Spec.Upstreams())
	if err != nil {
		return err
	}
	grants, err := l.tx.GrantsIn(l.orgID)
	if err != nil {
		return fmt.Errorf("read the grants: %w", err)
	}
	loans := workspace.OutputLoans{}
	maps.Copy(loans, ws.OutputLoans)
	for _, use := range added {
		scope := l.orgScope()
		if up := upstreams[use.Name]; up != nil {
			scope = up.Scope()
		}
		loan := loans[use.Name]
		if use.Part != "" && !slices.Contains(loan.Outputs, use.Part) {
			loan.Outputs = append(slices.Clone(loan.Outputs), use.Part)
		}
		loan.Teams = nil
		loan.InProject = len(l.caller.Teams) == 0
		if readers := access.OutputReaders(grants, scope); !access.AnyWrites(grants, readers, ws.Scope()) {
			loan.Teams = slices.DeleteFunc(readers, func(team string) bool { return !slices.Contains(l.caller.Teams, team) })
		}
		loans[use.Name] = loan
	}
	ws.OutputLoans = loans
	return nil
}
