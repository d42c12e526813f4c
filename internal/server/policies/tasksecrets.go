package policies

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// A RunTask can name Secrets, and people other than the organization's admins may apply it. Such a person may name
// only the Secrets that are lent to a project in which they may write, as in a Workspace.

// BorrowForTask checks that the caller may name a task's Secrets. For each Secret that the task may use only while it
// is lent, it returns the project that has the loan, by the Secret's name. old is the stored document, or nil.
func BorrowForTask(
	tx *store.Tx, c access.Caller, orgID, name string, task *stage.RunTask, old *store.Document,
) (map[string]string, error) {
	borrowed := map[string]string{}
	if c.Can(access.Admin, access.Scope{Org: orgID}) {
		return borrowed, nil
	}
	for _, key := range []*workspace.SecretKey{task.URLFrom, task.HMACKey} {
		if key == nil {
			continue
		}
		had := old != nil && usesAlike(old.Spec.RunTask, task, key)
		if had && old.Borrowed[key.Secret] == "" {
			continue
		}
		projectID, err := lentToCaller(tx, c, orgID, key.Secret)
		switch {
		case err != nil:
			return nil, err
		case projectID != "":
			borrowed[key.Secret] = projectID
		case had:
			borrowed[key.Secret] = old.Borrowed[key.Secret]
		default:
			return nil, fault.New(fault.Forbidden, "runtask %s: no Secret %s is lent to a project in which %s may "+
				"write; an admin of the organization can add the project to spec.projects there, "+
				"or apply this document", name, key.Secret, c.Name)
		}
	}
	return borrowed, nil
}

// usesAlike reports whether the old task had the key in the same field as the new task, and called the same URL.
func usesAlike(old, task *stage.RunTask, key *workspace.SecretKey) bool {
	samePlace := old.URL == task.URL && usecase.SameJSON(old.URLFrom, task.URLFrom)
	return samePlace && (key == task.URLFrom || usecase.SameJSON(old.HMACKey, key))
}

// lentToCaller returns a project that is lent the Secret and in which the caller may write, or "".
func lentToCaller(tx *store.Tx, c access.Caller, orgID, secretName string) (string, error) {
	secret, err := usecase.Optional(tx.Document(orgID, protocol.KindSecret, secretName))
	if err != nil {
		return "", fmt.Errorf("read Secret %s: %w", secretName, err)
	}
	if secret == nil {
		return "", nil
	}
	for _, id := range secret.Spec.ProjectIDs {
		if c.Can(access.Write, access.Scope{Org: orgID, Project: id}) {
			return id, nil
		}
	}
	return "", nil
}

// checkTaskLoans refuses the call of a task that borrowed a Secret which is no longer lent.
func checkTaskLoans(tx *store.Tx, task *store.Document) error {
	for name, projectID := range task.Borrowed {
		secret, err := tx.Document(task.OrgID, protocol.KindSecret, name)
		if err != nil {
			return authz.NameNotFound(err, "Secret %q", name)
		}
		if !slices.Contains(secret.Spec.ProjectIDs, projectID) {
			return fault.New(fault.Forbidden, "the Secret %s is no longer lent to the team that applied this RunTask; "+
				"an admin of the organization can lend it again, or apply the RunTask", name)
		}
	}
	return nil
}
