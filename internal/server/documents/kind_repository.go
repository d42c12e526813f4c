package documents

import (
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/applyset"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lending"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// putRepository stores a Repository, and has its branch fetched and applied again, whether or not it has changed.
func (a *applier) putRepository(doc protocol.Document) error {
	if err := a.putDocument(doc); err != nil {
		return err
	}
	stored, err := a.tx.Document(a.orgID, doc.Kind, doc.Metadata.Name)
	if err != nil {
		return fmt.Errorf("read the document: %w", err)
	}
	// Two Repositories that declare each other would otherwise ask each other for ever.
	if a.commit != nil && a.results[len(a.results)-1].Effect == protocol.Unchanged {
		return nil
	}
	stored.Progress.AskedAt = a.now.UTC()
	stored.Progress.Pending = true
	if err := a.tx.SaveDocument(stored); err != nil {
		return fmt.Errorf("save the document: %w", err)
	}
	return a.tx.WakeRepository(stored, a.now)
}

// prepareRepository finds the projects, the Repository's own first, and the team.
func prepareRepository(a *applier, draft *documentDraft) error {
	spec := draft.spec.Repository
	if spec.Project == "" {
		draft.spec.ProjectIDs = []string{access.DefaultProjectID(a.orgID)}
	} else if err := a.resolveProjects(draft, []string{spec.Project}, "spec", "project"); err != nil {
		return err
	}
	if err := a.resolveProjects(draft, spec.Projects, "spec", "projects"); err != nil || spec.Team == "" {
		return err
	}
	team, err := lending.FindTeam(a.tx, a.caller, a.orgID, spec.Team)
	if err != nil {
		return locate(err, draft.documentKey, "spec", "team")
	}
	draft.spec.TeamID = team.ID
	if draft.old != nil && usecase.SameJSON(draft.old.Spec, draft.spec) {
		return nil
	}
	// Any edit needs the right, since another url, branch or directory gives the team's rights to other people.
	return locate(lending.MayLendTeam(a.caller, team), draft.documentKey, "spec", "team")
}

// checkFollowedOnce refuses two Repositories that would prune each other's documents.
func checkFollowedOnce(a *applier) error {
	if len(a.req.Repositories) == 0 {
		return nil
	}
	stored, err := a.tx.Repositories(a.orgID)
	if err != nil {
		return fmt.Errorf("list the Repositories: %w", err)
	}
	for _, doc := range a.req.Repositories {
		own := applyset.Origin{Set: doc.Spec.ApplySet()}
		for _, other := range stored {
			both := doc.Spec.Follows() && other.Spec.Repository.Follows() && other.Name != doc.Metadata.Name
			if both && own.Is(other.Spec.Repository.ApplySet()) {
				a.refuse(doc.Kind, doc.Metadata.Name, "Repository "+other.Name+" follows this directory, or one above or "+
					"below it, and each would prune the other's documents; give each its own directory", "spec", "documents")
			}
		}
	}
	return nil
}

func repositoryName(doc *store.Document) string {
	return source.Repository(doc.Spec.Repository.Address().URL)
}

// repositoryLinks returns the links to the sources in the repository, which may now be fetched in another way.
func repositoryLinks(tx *store.Tx, doc *store.Document) (links []store.Link, err error) {
	ids, err := tx.SourcesIn(doc.OrgID, repositoryName(doc))
	for _, id := range ids {
		links = append(links, store.Link{Kind: store.ToSource, Name: id})
	}
	return links, err
}

func wakeRepositoryUsers(tx *store.Tx, doc *store.Document, now time.Time) error {
	if _, err := tx.PollSourcesIn(doc.OrgID, repositoryName(doc), now); err != nil {
		return err
	}
	return wakeLinked(tx, doc, now)
}

// wakeSecretUsers also polls the sources that a Repository fetches with the Secret, which may have been failing.
func wakeSecretUsers(tx *store.Tx, secret *store.Document, now time.Time) error {
	repositories, err := tx.Repositories(secret.OrgID)
	if err != nil {
		return fmt.Errorf("list the Repositories: %w", err)
	}
	for _, doc := range repositories {
		if doc.Spec.Repository.Secret != secret.Name {
			continue
		}
		if _, err := tx.PollSourcesIn(doc.OrgID, repositoryName(doc), now); err != nil {
			return err
		}
	}
	return wakeLinked(tx, secret, now)
}

// repositoryUsers returns the workspaces whose source is fetched with the Repository's credentials.
func repositoryUsers(tx *store.Tx, doc *store.Document, changed []*workspace.Workspace) (users []user, err error) {
	links, err := repositoryLinks(tx, doc)
	if err != nil || doc.Spec.Repository.Secret == "" {
		return nil, err
	}
	linked, err := linkedWorkspaces(tx, doc.OrgID, changed, links...)
	for _, ws := range linked {
		address, _ := source.Parse(ws.Spec.Source) // A workspace may have no source.
		fetches := ws.Spec.SourceSecret == "" && ws.Spec.Upload == nil && doc.Spec.Repository.Holds(address)
		if fetches && slices.Contains(doc.Spec.ProjectIDs, ws.ProjectID) {
			users = append(users, workspaceUser(ws))
		}
	}
	return users, err
}

func repositorySecretKeys(tx *store.Tx, doc *store.Document) ([]workspace.SecretKey, error) {
	return doc.Spec.Repository.SecretKeys(), tx.Damage(doc.ID)
}

// deleteRepository stops the following. What the Repository has applied stays.
func (d *deleter) deleteRepository(key documentKey, how removal) error {
	doc, err := authz.DocumentFor(d.tx, d.caller, d.orgID, key.kind, key.name, d.tx.LockDocument)
	if err != nil {
		return err
	}
	if len(doc.Progress.Workspaces) > 0 {
		d.warn("the workspaces that %s declared stay as they are, at commit %s, and no later commit reaches them; "+
			"nothing is destroyed", key, doc.Progress.Applied.Short())
	}
	if err := d.tx.WakeAllPullRequests(doc.ID); err != nil {
		return fmt.Errorf("wake its pull requests: %w", err)
	}
	return d.deleteDocument(key, how)
}
