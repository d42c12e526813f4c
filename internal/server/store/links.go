package store

import (
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/ident"
	"furrow/internal/core/workspace"
)

// LinkKind is the kind of thing that a workspace uses.
type LinkKind string

// The kinds of link. A class stands for its default profiles, and a source is named by its ID.
const (
	ToWorkspace LinkKind = "workspace"
	ToProfile   LinkKind = "profile"
	ToClass     LinkKind = "class"
	ToSecret    LinkKind = "secret"
	ToSource    LinkKind = "source"
	// ToConsumer names a workspace that a spec shares its state with.
	ToConsumer LinkKind = "consumer"
	// Stalled leads nowhere, and has no name. It lets a query find the workspaces that are stuck in a calm phase.
	Stalled LinkKind = "stalled"
	// OwnUID leads nowhere either. It keeps the workspace's UID, and so its state's key, outside the sealed record.
	OwnUID LinkKind = "uid"
)

// Link is something that a workspace uses. It need not exist.
type Link struct {
	Kind LinkKind
	Name string
}

// DigestLinks is equal for the same links in the same order.
func DigestLinks(links []Link) string { return ident.Hash(fmt.Sprintf("%q", links))[:20] }

// SetLinks replaces a workspace's links, and returns those that it no longer has.
func (tx *Tx) SetLinks(ws *workspace.Workspace, links []Link) ([]Link, error) {
	old, err := collect(tx, func(rows *resultRows) (l Link, err error) {
		err = rows.Scan(&l.Kind, &l.Name)
		return l, err
	}, `SELECT kind, name FROM links WHERE workspace_id = $1`, ws.ID)
	if err != nil {
		return nil, err
	}
	for _, l := range links {
		if slices.Contains(old, l) {
			continue
		}
		const query = `INSERT INTO links (workspace_id, org_id, kind, name) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`
		if err := tx.exec(query, ws.ID, ws.OrgID, string(l.Kind), l.Name); err != nil {
			return nil, err
		}
	}
	dropped := slices.DeleteFunc(old, func(l Link) bool { return slices.Contains(links, l) })
	for _, l := range dropped {
		const query = `DELETE FROM links WHERE workspace_id = $1 AND kind = $2 AND name = $3`
		if err := tx.exec(query, ws.ID, string(l.Kind), l.Name); err != nil {
			return nil, err
		}
	}
	return dropped, nil
}

const linkedTo = `id IN (SELECT workspace_id FROM links WHERE org_id = $1 AND kind = $2 AND name = $3)`

// Dependents reads the workspaces that have the link.
func (tx *Tx) Dependents(orgID string, to Link) ([]*workspace.Workspace, error) {
	return tx.workspaces(linkedTo+` ORDER BY name`, orgID, string(to.Kind), to.Name)
}

// Used reports whether any workspace has the link.
func (tx *Tx) Used(orgID string, to Link) (bool, error) {
	ids, err := column[string](tx, `SELECT workspace_id FROM links WHERE org_id = $1 AND kind = $2 AND name = $3 LIMIT 1`,
		orgID, string(to.Kind), to.Name)
	return len(ids) > 0, err
}

// UpstreamGraph returns the upstreams of each of an organization's workspaces.
func (tx *Tx) UpstreamGraph(orgID string) (map[string][]string, error) {
	graph := map[string][]string{}
	_, err := collect(tx, func(rows *resultRows) (from string, err error) {
		var to string
		err = rows.Scan(&from, &to)
		graph[from] = append(graph[from], to)
		return from, err
	}, `SELECT w.name, l.name FROM links l JOIN workspaces w ON w.id = l.workspace_id
		WHERE l.org_id = $1 AND l.kind = $2 ORDER BY l.name`, orgID, string(ToWorkspace))
	return graph, err
}

// WakeDependents makes due the workspaces that have the link and are not current.
func (tx *Tx) WakeDependents(orgID string, to Link, now time.Time) error {
	tx.notify(TopicDue)
	return tx.exec(
		`UPDATE workspaces SET due_at = $4 WHERE NOT is_current AND `+linkedTo, orgID, string(to.Kind), to.Name,
		now.UnixMilli(),
	)
}

// WakeDeleting makes the named workspaces due if they are being deleted.
func (tx *Tx) WakeDeleting(orgID string, names []string, now time.Time) error {
	if len(names) == 0 {
		return nil
	}
	tx.notify(TopicDue)
	where := binding(orgID, now.UnixMilli())
	list := where.list(names)
	return tx.exec(`UPDATE workspaces SET due_at = $2 WHERE org_id = $1 AND deleting AND name IN `+list, where.args...)
}

// Invalidate makes due the workspaces that have the link, and marks as stale those that were
// current, and everything downstream of them. What is not current has no current dependents.
func (tx *Tx) Invalidate(orgID string, changed Link, now time.Time) error {
	tx.notify(orgID, TopicDue)
	for queue := []Link{changed}; len(queue) > 0; queue = queue[1:] {
		// One statement takes every row's lock, so that none can become current unnoticed.
		args := []any{orgID, string(queue[0].Kind), queue[0].Name}
		if err := tx.exec(`UPDATE workspaces SET due_at = $4 WHERE `+linkedTo, append(args, now.UnixMilli())...); err != nil {
			return err
		}
		names, err := column[string](
			tx,
			`UPDATE workspaces SET stale = TRUE, is_current = FALSE WHERE is_current AND `+linkedTo+` RETURNING name`,
			args...,
		)
		if err != nil {
			return err
		}
		// A profile may have a great many users, and few of them are anyone's upstream.
		for chunk := range slices.Chunk(names, 500) {
			where := binding(orgID, string(ToWorkspace))
			list := where.list(chunk)
			upstreams, err := column[string](
				tx, `SELECT DISTINCT name FROM links WHERE org_id = $1 AND kind = $2 AND name IN `+list, where.args...,
			)
			if err != nil {
				return err
			}
			for _, name := range upstreams {
				queue = append(queue, Link{ToWorkspace, name})
			}
		}
	}
	return nil
}
