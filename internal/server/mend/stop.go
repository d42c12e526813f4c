package mend

import (
	"context"
	"fmt"
	"strings"

	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/documents"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/verify"
)

// maxStops is how many damaged records one verification follows to their workspaces. More means a failing disk.
const maxStops = 1000

// verifyAndStop verifies the store. A workspace at rest reads nothing, so it is then told of the damage that was found.
func (s *Service) verifyAndStop(ctx context.Context, report func(protocol.Verification) error) error {
	var labels []string
	return verify.All(ctx, s.Store, func(line protocol.Verification) error {
		if line.Damage != nil && len(labels) < maxStops {
			labels = append(labels, line.Damage.Record)
		}
		if !line.Done {
			return report(line)
		}
		for _, label := range labels {
			// The report matters most when the database takes no writes.
			if err := s.Store.Update(ctx, func(tx *store.Tx) error { return s.stopUsers(tx, label) }); err != nil {
				s.Log.Warn("the users of a damaged record were not stopped", "record", label, "error", err)
			}
		}
		return report(line)
	})
}

// stopUsers stops the workspaces that need a damaged record, or makes them due if reconciling finds that damage.
func (s *Service) stopUsers(tx *store.Tx, label string) error {
	flaw, err := usecase.Optional(lockFlaw(tx, label))
	if flaw == nil || flaw.Structural || err != nil {
		return err
	}
	m := mender{env: s.Env, tx: tx, record: flaw.Record}
	switch flaw.Table {
	case store.TableWorkspaces:
		return lifecycle.StopForDamage(s.Env, tx, label, &store.DamageError{Label: label})
	case store.TableDocuments:
		return m.wakeDocumentUsers()
	case store.TableVariableSets:
		return m.wakeSetUsers()
	case store.TableSources:
		return m.wakeSourceUsers()
	default:
		return m.stopOwner()
	}
}

func (m mender) wakeDocumentUsers() error {
	kind := protocol.Kind(m.record.Text("kind"))
	doc, err := m.tx.LockDocumentOrPlaceholder(m.record.Text("org_id"), kind, m.record.Text("name"))
	if err != nil {
		return fmt.Errorf("lock the document: %w", err)
	}
	return documents.WakeUsers(m.tx, doc, m.env.Now())
}

func (m mender) wakeSetUsers() error {
	users, err := m.tx.SetUsers(m.record.Label)
	if err != nil {
		return fmt.Errorf("list the users of the set: %w", err)
	}
	for _, id := range users {
		if err := m.tx.Postpone(id, m.env.Now()); err != nil {
			return fmt.Errorf("wake workspace %s: %w", id, err)
		}
	}
	return nil
}

func (m mender) wakeSourceUsers() error {
	orgID, err := m.tx.SourceOrganization(m.record.Label)
	if err != nil {
		return fmt.Errorf("find the source's organization: %w", err)
	}
	return m.tx.Invalidate(orgID, store.Link{Kind: store.ToSource, Name: m.record.Label}, m.env.Now())
}

// stopOwner marks a damaged current state, since reconciling does not read states. For any other record it makes the
// record's workspace due.
func (m mender) stopOwner() error {
	id, err := verify.Owner(m.tx, m.record)
	if id == "" || err != nil {
		return err
	}
	label := m.record.Label
	versionID, _, _ := strings.Cut(label, "/")
	ws, err := usecase.Optional(m.tx.LockWorkspace(id))
	if ws == nil || err != nil {
		return usecase.UnlessDamage(err)
	}
	if versionID != ws.State.VersionID || label != versionID && label != blob.State(versionID).Label() {
		return m.tx.Postpone(id, m.env.Now())
	}
	return lifecycle.DespiteDamage(m.env, m.tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
		wtx.Workspace.State.DamagedRecord = label
		return nil
	})
}

// unmarkState undoes stopOwner once the record is mended.
func (m mender) unmarkState(wtx *lifecycle.WorkspaceTx) error {
	if wtx.Workspace.State.DamagedRecord == m.record.Label {
		wtx.Workspace.State.DamagedRecord = ""
	}
	return nil
}
