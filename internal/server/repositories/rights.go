package repositories

import (
	"cmp"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/core/workspace"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
)

func projectOf(doc *store.Document) access.Scope {
	return access.Scope{Org: doc.OrgID, Project: doc.Spec.ProjectIDs[0]}
}

// actor is the Repository as the audit log names it, with no rights.
func actor(doc *store.Document) access.Caller {
	return access.Caller{Kind: access.KindTeam, ID: doc.ID, Name: "repository:" + doc.Name}
}

// CallerFor returns the rights with which a Repository applies documents: those that its team has now, or else those
// of an admin of its project alone.
func CallerFor(tx *store.Tx, doc *store.Document) (access.Caller, error) {
	c := actor(doc)
	if doc.Spec.TeamID == "" {
		c.Join(nil, []access.Grant{{OrgID: doc.OrgID, Target: projectOf(doc).Project, Level: access.LevelAdmin}})
		c.Member = []string{doc.OrgID}
		return c, nil
	}
	holdings, err := tx.TeamHoldings(doc.Spec.TeamID)
	if err != nil {
		return c, fmt.Errorf("read the team's rights: %w", err)
	}
	if len(holdings.Teams) == 0 {
		return c, fault.New(fault.Invalid,
			"team %s has been deleted; apply the Repository again, with a team that exists", doc.Spec.Repository.Team)
	}
	c.Join(holdings.Teams, holdings.Grants)
	return c, nil
}

// poolOf returns the ID of the pool that fetches the branch. It must admit the Repository's project, since git may sign
// in as the worker.
func poolOf(tx *store.Tx, doc *store.Document) (string, error) {
	spec, project := doc.Spec.Repository, projectOf(doc)
	like := &workspace.Workspace{OrgID: doc.OrgID, ProjectID: project.Project, Spec: workspace.Spec{Pool: spec.Pool}}
	p, err := inputs.WantedPool(tx, like)
	if err != nil {
		return "", fmt.Errorf("find the pool: %w", err)
	}
	if p == nil {
		return "", obstacle{workspace.ReasonMissingPool, "Pool " + spec.Pool + " does not exist; create it, or name another."}
	}
	if !p.Admits("", project.Project) {
		return "", obstacle{workspace.ReasonPoolRefused, fmt.Sprintf(
			"Pool %s does not admit the Repository's project. An owner of the organization can run "+
				"`furrow pool allow %[1]s --project %q`.", cmp.Or(spec.Pool, pool.DefaultName),
			cmp.Or(spec.Project, access.DefaultProject))}
	}
	return p.ID, nil
}
