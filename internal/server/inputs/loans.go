package inputs

import (
	"slices"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// A workspace's code can read all that its spec names. So an admin of the organization may name
// anything, and anyone else only borrows: Profiles and Secrets that are lent to the workspace's
// project, and the outputs of workspaces that they may read. What is already named may stay.

// Use is one thing that a spec names. The part is a key or an output, or where a Secret is sent.
type Use struct {
	Kind       protocol.Kind
	Name, Part string
}

// These are the kinds of Use that are not kinds of document.
const (
	// KindClass stands for all the default Profiles of a class.
	KindClass protocol.Kind = "Class"
	// KindWorkerPath is a repository on a worker's own disk. It is never lent.
	KindWorkerPath protocol.Kind = "WorkerPath"
)

// Key returns the key of the use in Workspace.ProjectScopedRefs.
func (u Use) Key() string { return string(u.Kind) + "/" + u.Name }

// accessRevoked reports whether the workspace only borrows a Profile or a Secret, by name or by class,
// and the document is no longer lent to its project.
func (l *loader) accessRevoked(doc *store.Document) bool {
	_, borrowed := l.ws.ProjectScopedRefs[Use{Kind: doc.Kind, Name: doc.Name}.Key()]
	if profile := doc.Spec.Profile; profile != nil && !borrowed {
		_, borrowed = l.ws.ProjectScopedRefs[Use{Kind: KindClass, Name: profile.DefaultFor}.Key()]
	}
	return borrowed && !slices.Contains(doc.Spec.ProjectIDs, l.ws.ProjectID)
}

// upstreamReplaced reports whether a workspace of another project has taken the name of the upstream
// whose outputs were borrowed.
func (l *loader) upstreamReplaced(upstream *workspace.Workspace) bool {
	id, borrowed := l.ws.ProjectScopedRefs[Use{Kind: protocol.KindWorkspace, Name: upstream.Name}.Key()]
	return borrowed && id != upstream.ID && upstream.ProjectID != l.ws.ProjectID
}
