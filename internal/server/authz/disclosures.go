package authz

import (
	"context"
	"fmt"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// The audit log's actions for reading what may contain secrets in clear.
const (
	StateRead         = "state.read"
	StateCompared     = "state.compare"
	PlanRead          = "plan.read"
	ConfigurationRead = "configuration.read"
	OutputRevealed    = "output.reveal"
)

// Disclosure is something of a workspace's that a caller is given with its secrets in clear.
// The zero Disclosure stands for an answer that contains no secret.
type Disclosure struct {
	Of             *workspace.Workspace
	Action, Detail string
}

// Disclose is usecase.View for a read that may give secrets away. It audits the Disclosure that read returns.
func Disclose[T any](
	ctx context.Context, env *usecase.Env, c access.Caller, read func(*store.Tx) (T, Disclosure, error),
) (T, error) {
	var given Disclosure
	value, err := usecase.View(ctx, env, func(tx *store.Tx) (value T, err error) {
		value, given, err = read(tx)
		return value, err
	})
	if err == nil {
		AuditDisclosure(ctx, env, c, given)
	}
	return value, err
}

// AuditDisclosure records a disclosure before it is made. If the database takes no writes, the server's log has the
// record instead, since that is when people most need their state.
func AuditDisclosure(ctx context.Context, env *usecase.Env, c access.Caller, d Disclosure) {
	if d.Of == nil {
		return
	}
	event := access.Event{
		At: env.Now().UTC(), Actor: c.Name, ActorID: c.ID, TokenID: c.TokenID,
		Action: d.Action, Target: d.Of.Name, Detail: d.Detail, Scope: d.Of.Scope(),
	}
	// A caller must not escape the record by hanging up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), usecase.LongPoll)
	defer cancel()
	err := env.Store.Update(ctx, func(tx *store.Tx) error {
		if c.Kind == access.KindRun {
			return auditReadByRun(tx, c.ID, event)
		}
		return tx.AddEvent(event)
	})
	if err != nil {
		env.Log.Error("a read of secrets is missing from the audit log", "actor", c.Name, "token", c.TokenID,
			"action", d.Action, "workspace", d.Of.Name, "detail", d.Detail, "error", err)
	}
}

// auditReadByRun records a read once for a run, however many of its modules make it. Checks are left out: they
// repeat, as often as each minute, the reads of a run that is on record.
func auditReadByRun(tx *store.Tx, runID string, event access.Event) error {
	r, err := tx.Run(runID)
	if err != nil {
		return fmt.Errorf("find the run that reads: %w", err)
	}
	if r.Trigger() == run.ByCheck {
		return nil
	}
	reader, err := tx.Workspace(r.WorkspaceID)
	if err != nil {
		return fmt.Errorf("find the workspace that reads: %w", err)
	}
	event.Detail += ", for workspace " + reader.Name
	// Another server's clock may be behind.
	recorded, err := tx.HasEventLike(event, r.CreatedAt().Add(-time.Minute))
	if err != nil || recorded {
		return err
	}
	return tx.AddEvent(event)
}
