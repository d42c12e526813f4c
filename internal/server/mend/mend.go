package mend

import (
	"context"
	"fmt"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/documents"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/verify"
)

// Verify returns a function that reads everything stored, reports what is damaged, and has the workspaces that the
// damage stops say so.
func (s *Service) Verify(ctx context.Context, c access.Caller) (func(func(protocol.Verification) error) error, error) {
	if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
		return nil, err
	}
	return func(report func(protocol.Verification) error) error { return s.verifyAndStop(ctx, report) }, nil
}

// Mend carries out the remedy that Verify gives for one damaged record. It never changes a sound record.
func (s *Service) Mend(ctx context.Context, c access.Caller, req protocol.MendRequest) (protocol.Mended, error) {
	if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
		return protocol.Mended{}, err
	}
	var done string
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		flaw, err := lockFlaw(tx, req.Record)
		if err != nil {
			return authz.NameNotFound(err, "record %q", req.Record)
		}
		switch {
		case flaw == nil:
			done = req.Record + " is not damaged, so nothing was changed."
			return nil
		case flaw.Structural:
			return fault.New(fault.Conflict, "%s cannot be mended. %s %s", req.Record, flaw.Problem, verify.RestoreRemedy)
		case req.Content != nil && flaw.Blob().Name != store.BlobState:
			return fault.New(fault.Invalid, "only a state file is mended from a copy; leave --from out")
		}
		m := mender{env: s.Env, tx: tx, record: flaw.Record, content: req.Content}
		done, err = m.mend()
		if err != nil {
			return err
		}
		return s.RecordAudit(tx, c, access.Scope{}, "server.mend", req.Record, done)
	})
	return protocol.Mended{Message: done}, err
}

// lockFlaw finds a record's flaw, and looks again once it has locked the record's workspace,
// since another mend may have come first.
func lockFlaw(tx *store.Tx, label string) (*verify.Flaw, error) {
	flaw, err := verify.Find(tx, label)
	if flaw == nil || err != nil {
		return nil, err
	}
	id, err := verify.Owner(tx, flaw.Record)
	if id == "" || err != nil {
		return flaw, err
	}
	if _, err := usecase.Optional(tx.LockWorkspaceOrPlaceholder(id)); err != nil {
		return nil, fmt.Errorf("lock the workspace: %w", err)
	}
	return verify.Find(tx, label)
}

// mender mends one record. Each method for a table returns sentences on what it did, and on what is left to do.
type mender struct {
	env     *usecase.Env
	tx      *store.Tx
	record  store.Record
	content []byte
}

func (m mender) mend() (string, error) {
	switch m.record.Table {
	case store.TableWorkspaces:
		return m.workspace()
	case store.TableRuns:
		return m.run()
	case store.TableStateVersions:
		return m.stateVersion()
	case store.TableConfigVersions:
		return m.configVersion()
	case store.TableVariables:
		return m.variable()
	case store.TableVariableSets:
		return m.variableSet()
	case store.TableDocuments:
		return m.document()
	case store.TableSources:
		return m.source()
	case store.TableBlobs:
		return m.blob()
	case store.TablePools:
		return "Rebuilt the pool, which is lent to nobody. Lend it with `furrow pool allow`.", m.tx.Salvage(m.record)
	case store.TableAuditEvents:
		return "Rebuilt the audit event without its details.", m.tx.Salvage(m.record)
	case store.TableLogChunks:
		return "Replaced that part of the log with a note.", m.tx.BlankLogChunk(m.record)
	case store.TablePreviews:
		return "Deleted the preview and its runs.", m.tx.DeletePreview(m.record.Label, m.env.Now())
	case store.TablePullRequests:
		return "Forgot the pull request. If it is open, it is previewed afresh.", m.tx.DeleteRecord(m.record)
	case store.TableForgeWatches:
		return "The forge is polled afresh.", m.tx.OverwriteRecord(m.record, []byte("{}"))
	case store.TableOutbox, store.TableTickets:
		return "Deleted it.", m.tx.DeleteRecord(m.record)
	default:
		return "", fault.New(fault.Conflict, "%s cannot be mended. %s", m.record.Label, verify.RestoreRemedy)
	}
}

// inWorkspace lets fn change a workspace. A workspace that is damaged too is skipped: it is paused when it is
// rebuilt, and what it then knows comes from the records that are left.
func (m mender) inWorkspace(id string, fn func(*lifecycle.WorkspaceTx) error) error {
	ws, err := usecase.Optional(m.tx.LockWorkspace(id))
	if ws == nil || err != nil {
		return usecase.UnlessDamage(err)
	}
	return lifecycle.WithoutInputs(m.env, m.tx, ws, fn)
}

func pauseWorkspace(wtx *lifecycle.WorkspaceTx) error {
	wtx.Workspace.Paused = true
	return nil
}

func (m mender) variable() (string, error) {
	if err := m.tx.DeleteRecord(m.record); err != nil {
		return "", fmt.Errorf("delete the record: %w", err)
	}
	const done = "Deleted the variable, and paused its workspace. Set the variable again, and resume the workspace."
	return done, m.inWorkspace(m.record.Text("workspace_id"), pauseWorkspace)
}

func (m mender) variableSet() (string, error) {
	users, err := m.tx.SetUsers(m.record.Label)
	if err != nil {
		return "", fmt.Errorf("list the users of the set: %w", err)
	}
	var paused []string
	for _, id := range users {
		err := m.inWorkspace(id, func(wtx *lifecycle.WorkspaceTx) error {
			if !wtx.Workspace.Paused {
				paused = append(paused, wtx.Workspace.Name)
			}
			return pauseWorkspace(wtx)
		})
		if err != nil {
			return "", err
		}
	}
	done := "Emptied the variable set. Set its variables and its priority again."
	if len(paused) > 0 {
		done += " Then resume these workspaces, which are now paused: " + strings.Join(paused, ", ") + "."
	}
	return done, m.tx.Salvage(m.record)
}

func (m mender) configVersion() (string, error) {
	if err := m.tx.Salvage(m.record); err != nil {
		return "", fmt.Errorf("salvage the record: %w", err)
	}
	return "Retired the configuration version.", m.inWorkspace(m.record.Text("workspace_id"),
		func(wtx *lifecycle.WorkspaceTx) error {
			if wtx.Workspace.ConfigVersionID == m.record.Label {
				wtx.Workspace.ConfigVersionID = ""
			}
			return nil
		})
}

func (m mender) document() (string, error) {
	kind, name := protocol.Kind(m.record.Text("kind")), m.record.Text("name")
	if kind == protocol.KindStack {
		return "", fault.New(fault.Conflict, "a stack is mended by applying its document again; use `furrow apply`")
	}
	doc, err := m.tx.LockDocumentOrPlaceholder(m.record.Text("org_id"), kind, name)
	if err != nil {
		return "", fmt.Errorf("lock the document: %w", err)
	}
	if err := documents.WakeUsers(m.tx, doc, m.env.Now()); err != nil {
		return "", err
	}
	return fmt.Sprintf("Deleted %s %s. Make it again if it is still wanted.", kind, name), m.tx.DeleteDocument(doc.ID)
}

func (m mender) source() (string, error) {
	id := m.record.Label
	orgID, err := m.tx.SourceOrganization(id)
	if err != nil {
		return "", fmt.Errorf("find the source's organization: %w", err)
	}
	if err := m.tx.DropJob(id); err != nil {
		return "", fmt.Errorf("drop the source's job: %w", err)
	}
	if err := m.tx.DeleteSource(id); err != nil {
		return "", fmt.Errorf("delete the source: %w", err)
	}
	link := store.Link{Kind: store.ToSource, Name: id}
	return "Forgot the source. Its workspaces fetch it again.", m.tx.Invalidate(orgID, link, m.env.Now())
}

func (m mender) run() (string, error) {
	r, err := m.tx.RunOrPlaceholder(m.record.Label)
	if err != nil {
		return "", fmt.Errorf("read the run: %w", err)
	}
	m.tx.Replace(r.ID)
	r.Message = store.LostNote
	if err := store.OverwriteBody(m.tx, m.record, r); err != nil {
		return "", fmt.Errorf("save the run: %w", err)
	}
	if err := m.tx.SetTaskTimer(r.ID, r.TasksDue()); err != nil {
		return "", fmt.Errorf("set the run's task timer: %w", err)
	}
	done := "Rebuilt the run without its details."
	err = m.inWorkspace(r.WorkspaceID, func(wtx *lifecycle.WorkspaceTx) error {
		ended, err := endDamagedRun(wtx, r.ID)
		done += ended
		return err
	})
	return done, err
}

// endDamagedRun ends a run that has lost something, if it is open, and says so. An apply that has begun holds
// the workspace, and a state that its worker still brings is kept.
func endDamagedRun(wtx *lifecycle.WorkspaceTx, id string) (string, error) {
	const why = "A stored part of this run was damaged."
	if wtx.Workspace.Checks.Current.RunID() == id {
		wtx.Workspace.Checks.InvalidateCheck()
	}
	r := wtx.OpenRun(id)
	if r == nil {
		return "", nil
	}
	if r.Status != run.Applying {
		return " The run has ended.", endUnapplied(wtx, r, why)
	}
	if err := wtx.Tx.RevokeJob(id); err != nil {
		return "", fmt.Errorf("revoke the job: %w", err)
	}
	held := " Its apply had begun, so the workspace is held: run `furrow recover " + wtx.Workspace.Name + "`."
	return held, wtx.Finish(r, run.Result{Outcome: run.Lost, Message: why}, nil)
}

func endUnapplied(wtx *lifecycle.WorkspaceTx, r *run.Run, why string) error {
	if r.Discardable() {
		return wtx.Expire(r, why)
	}
	return wtx.Finish(r, run.Result{Outcome: run.Failed, Message: why}, nil)
}
