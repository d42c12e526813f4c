package views

import (
	"fmt"
	"regexp"
	"slices"

	"furrow/internal/core/readset"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// sourceRevisions has the latest revisions of the sources that have been read, which many workspaces share.
type sourceRevisions map[string]string

// current returns the newest revision that has the code which the workspace last applied, or under observe planned.
func (known sourceRevisions) current(tx *store.Tx, ws *workspace.Workspace) (string, error) {
	settled, sourceID := ws.Code.Of(ws.SettledRun()), ws.Code.SourceID
	if settled == nil {
		return "", nil
	}
	if sourceID == "" || ws.Stale || settled != ws.Code.Current() {
		return settled.Newest.Revision, nil
	}
	// A fetch makes stale each workspace that it may affect, and writes nothing for the others.
	if _, read := known[sourceID]; !read {
		src, err := usecase.Optional(tx.Source(sourceID))
		if err != nil && !store.IsDamage(err) {
			return "", fmt.Errorf("read the source: %w", err)
		}
		known[sourceID] = ""
		if err == nil && src != nil {
			known[sourceID] = src.Revision
		}
	}
	if known[sourceID] == "" {
		return settled.Newest.Revision, nil
	}
	return known[sourceID], nil
}

// describeReads says which files of its source count as the workspace's code. It returns nil if there is no source.
func describeReads(ws *workspace.Workspace) *protocol.Reads {
	code := ws.Code.Current()
	if code == nil || ws.Spec.Source == "" {
		return nil
	}
	if why := code.Set().Everything; why != "" {
		return &protocol.Reads{Everything: why}
	}
	return &protocol.Reads{Plans: usersReads(*code.Reads), Applies: usersReads(code.ApplyReads), Paths: ws.Spec.Paths}
}

// addedByRunner matches the files that a runner adds to the root module, for its backend and for a Profile's providers.
// They stay in the set, where they do no harm, since a source may have a file of the same name.
var addedByRunner = regexp.MustCompile(`(^|/)(zz_furrow_override|furrow_providers_*)\.tf$`)

func usersReads(set readset.Set) []string {
	return slices.DeleteFunc(set.Lines(), addedByRunner.MatchString)
}
