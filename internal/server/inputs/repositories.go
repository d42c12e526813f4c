package inputs

import (
	"fmt"
	"slices"

	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// A Repository's credentials are read when a job is claimed, and are stored with neither a source nor a run. So a new
// token starts no run, and a project that loses the Repository loses the token at once.

// repositoriesOf returns the Repositories whose credentials a workspace may use: those that are lent to its project,
// and the one that declares it.
func repositoriesOf(tx *store.Tx, ws *workspace.Workspace) ([]*store.Document, error) {
	docs, err := tx.Repositories(ws.OrgID)
	if err != nil {
		return nil, fmt.Errorf("list the Repositories: %w", err)
	}
	return slices.DeleteFunc(docs, func(doc *store.Document) bool {
		declares := ws.Followed != nil && ws.Followed.RepositoryID == doc.ID
		return doc.Spec.Repository.Secret == "" || !declares && !slices.Contains(doc.Spec.ProjectIDs, ws.ProjectID)
	}), nil
}

// RepositoryCredentials returns what git signs in with for a Repository. It is empty while the Secret is missing, which
// the Repository's status reports.
func RepositoryCredentials(tx *store.Tx, doc *store.Document) (source.Credentials, error) {
	spec := doc.Spec.Repository
	secret, err := usecase.Optional(tx.Document(doc.OrgID, protocol.KindSecret, spec.Secret))
	if secret == nil {
		return source.Credentials{}, usecase.UnlessDamage(err)
	}
	return spec.Credentials(secret.Spec.Secret.Data, doc.Progress.AppToken), nil
}

// SourceCredentials returns what a source is fetched with.
func SourceCredentials(tx *store.Tx, src *store.Source) (source.Credentials, error) {
	if src.RepositoryID == "" {
		return src.Git, nil
	}
	doc, err := usecase.Optional(tx.DocumentByID(src.RepositoryID))
	// The source outlives an edit of the Repository for a moment, and a token for the new URL is not for the old one.
	if doc == nil || doc.Spec.Repository.Address().URL != src.Address.URL {
		return source.Credentials{}, usecase.UnlessDamage(err)
	}
	return RepositoryCredentials(tx, doc)
}

// ModuleCredentials returns what the workspace's Repositories give it for private modules.
func ModuleCredentials(tx *store.Tx, ws *workspace.Workspace) ([]source.Access, error) {
	docs, err := repositoriesOf(tx, ws)
	if err != nil {
		return nil, err
	}
	own, _ := source.Parse(ws.Spec.Source) // A workspace may have no source.
	var first, others []source.Access
	for _, doc := range docs {
		credentials, err := RepositoryCredentials(tx, doc)
		if err != nil {
			return nil, fmt.Errorf("read the Secret of Repository %s: %w", doc.Name, err)
		}
		given := source.Access{URL: doc.Spec.Repository.Address().URL, Credentials: credentials}
		switch {
		case !credentials.Usable():
		case doc.Spec.Repository.Holds(own), ws.Followed != nil && ws.Followed.RepositoryID == doc.ID:
			// Of two Repositories on one host, the workspace's own wins.
			first = append(first, given)
		default:
			others = append(others, given)
		}
	}
	return append(first, others...), nil
}

// findWorkspaceSource is findSource, but goes through a Repository that holds the source, unless the workspace names a
// Secret of its own. The Repository's URL is then fetched, since the credentials are for that spelling.
func findWorkspaceSource(
	env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, wanted *store.Source,
) (record *store.Source, stored bool, err error) {
	if ws.Spec.SourceSecret != "" || wanted.Address.Kind != source.Git {
		return findSource(env, tx, wanted)
	}
	docs, err := repositoriesOf(tx, ws)
	if err != nil {
		return nil, false, err
	}
	i := slices.IndexFunc(docs, func(doc *store.Document) bool { return doc.Spec.Repository.Holds(wanted.Address) })
	if i < 0 {
		return findSource(env, tx, wanted)
	}
	through := *wanted
	through.Address.URL = docs[i].Spec.Repository.Address().URL
	through.RepositoryID = docs[i].ID
	record, stored, err = findSource(env, tx, &through)
	if stored || err != nil {
		return record, stored, err
	}
	// The workspace keeps the copy that it had without the Repository, so that adding one outdates no plan.
	plain, _, err := findSource(env, tx, wanted)
	if err != nil {
		return nil, false, err
	}
	record.TakeCopyOf(plain)
	return record, false, nil
}

// BranchSource returns the source of the branch that a Repository follows, and whether that is stored yet.
func BranchSource(env *usecase.Env, tx *store.Tx, doc *store.Document, poolID string) (*store.Source, bool, error) {
	wanted := &store.Source{OrgID: doc.OrgID, Address: doc.Spec.Repository.Address(), Pool: poolID}
	if doc.Spec.Repository.Secret != "" {
		wanted.RepositoryID = doc.ID
	}
	return findSource(env, tx, wanted)
}
