package inputs

import (
	"slices"

	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// MayBeReviewed reports whether a pull request could ever reach the workspace: a Repository with a forge declares it or
// holds its source, or there is such a Repository and the workspace may be a dependent.
func MayBeReviewed(tx *store.Tx, ws *workspace.Workspace) (bool, error) {
	docs, err := repositoriesOf(tx, ws)
	own, _ := source.Parse(ws.Spec.Source) // A workspace may have no source.
	return slices.ContainsFunc(docs, func(doc *store.Document) bool {
		spec := doc.Spec.Repository
		// A Repository that follows documents may be about to take the workspace over.
		return spec.KnownForge() != "" && (spec.Follows() || spec.Holds(own) || len(ws.Spec.Upstreams()) > 0)
	}), err
}
