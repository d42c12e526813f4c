package inputs

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// checkOutputLoan withholds the outputs of an upstream whose loan has ended.
func (l *loader) checkOutputLoan(upstream *workspace.Workspace) error {
	loan, recorded := l.ws.OutputLoans[upstream.Name]
	_, borrowed := l.ws.ProjectScopedRefs[Use{Kind: protocol.KindWorkspace, Name: upstream.Name}.Key()]
	if !recorded && !borrowed {
		return nil
	}
	grants, err := l.grants()
	if err != nil {
		return fmt.Errorf("read the grants: %w", err)
	}
	readers := access.OutputReaders(grants, upstream.Scope())
	lasts := loan.InProject && upstream.ProjectID == l.ws.ProjectID ||
		access.AnyWrites(grants, readers, l.ws.Scope()) ||
		slices.ContainsFunc(loan.Teams, func(team string) bool { return slices.Contains(readers, team) })
	switch {
	case recorded && !lasts:
		l.Sources.Revoked[upstream.Name] = loan.Outputs
	case !recorded && lasts:
		// Schema 9 recorded no loans. What it borrowed keeps flowing, and becomes a loan once a grant is seen to cover it.
		l.OutputLoans[upstream.Name] = workspace.OutputLoan{Outputs: namedOutputs(l.ws.Spec, upstream.Name)}
	}
	return nil
}

func namedOutputs(spec workspace.Spec, upstream string) (names []string) {
	for _, ref := range spec.AllRefs() {
		if ref.Workspace == upstream {
			names = append(names, ref.Output)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
