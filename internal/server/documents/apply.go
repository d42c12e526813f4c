package documents

import (
	"context"
	"errors"
	"fmt"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

var errDryRun = errors.New("dry run")

// Apply applies documents, all or none.
func (s *Service) Apply(
	ctx context.Context, c access.Caller, orgName string, req protocol.ApplyRequest,
) (protocol.ApplyResponse, error) {
	var b *Batch
	err := req.Validate().Err()
	if req.Prune && req.Set == "" {
		if err == nil {
			err = fault.New(fault.Invalid, "pruning needs a set, to know what was applied from the same place")
		}
	}
	if err != nil {
		return protocol.ApplyResponse{}, err
	}
	err = s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		b, err = NewBatch(s.Env, tx, c, orgName)
		if err != nil {
			return err
		}
		b.req = req
		if err = b.apply(); err == nil && req.DryRun {
			return errDryRun
		}
		if err == nil && req.Watch {
			b.Watch, err = b.watch()
		}
		return err
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return protocol.ApplyResponse{}, err
	}
	return b.ApplyResponse, nil
}

// Batch changes several of an organization's documents and workspaces in one transaction.
type Batch struct {
	protocol.ApplyResponse
	Env    *usecase.Env
	Tx     *store.Tx
	caller access.Caller
	OrgID  string
	Now    time.Time
	req    protocol.ApplyRequest
	// declared are the names in the request; touched are the workspaces to reconcile.
	declared map[protocol.Kind]map[string]bool
	touched  []*workspace.Workspace
	problems fault.Problems
	lastRead readArchive
	// borrowers are the declared workspaces; changed names what differs in each, by its name.
	borrowers []borrower
	changed   map[string][]string
	orgName   string
	// written says how each document of the request was written.
	written map[documentKey]written
	// places has the index in touched of each workspace, by its ID.
	places map[string]int
	// renames has every former name, and renamed the name that this batch took from each workspace, by its new one.
	renames workspace.Renames
	renamed map[string]string
	// created are the new workspaces, and originals those whose printed document one of them was made from.
	created, originals []*workspace.Workspace
	// spared are the workspaces that are no longer declared, and stay all the same.
	spared []*workspace.Workspace
	// droppedKeys are the keys that the request takes out of each Secret.
	droppedKeys map[string][]string
}

func NewBatch(env *usecase.Env, tx *store.Tx, c access.Caller, orgName string) (*Batch, error) {
	org, err := authz.OrgFor(tx, c, access.OrgMember, orgName)
	if err != nil {
		return nil, err
	}
	b := &Batch{
		Env:      env,
		Tx:       tx,
		caller:   c,
		OrgID:    org.ID,
		orgName:  org.Name,
		changed:  map[string][]string{},
		Now:      env.Now(),
		declared: map[protocol.Kind]map[string]bool{},
	}
	b.places = map[string]int{}
	b.renamed = map[string]string{}
	b.droppedKeys = map[string][]string{}
	b.Results = []protocol.Applied{}
	return b, tx.LockOrganization(org.ID)
}

func (b *Batch) report(kind protocol.Kind, name string, effect protocol.Effect) {
	result := protocol.Applied{Kind: kind, Name: name, Effect: effect}
	if kind == protocol.KindWorkspace {
		result.RenamedFrom = b.renamed[name]
	}
	b.Results = append(b.Results, result)
	if effect == protocol.Pruned || effect == protocol.Spared {
		return
	}
	if b.declared[kind] == nil {
		b.declared[kind] = map[string]bool{}
	}
	b.declared[kind][name] = true
}

func (b *Batch) refuse(kind protocol.Kind, name, message string, path ...string) {
	b.problems = append(b.problems, fault.Problem{Kind: string(kind), Name: name, Path: path, Message: message})
}

func (b *Batch) warn(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

// apply takes its steps in three stages. Each counts on the one before, so a problem ends the apply with its stage.
func (b *Batch) apply() error {
	b.readOrigins()
	before, err := b.readGuards()
	if err != nil {
		return err
	}
	if err := b.take(b.renameWorkspaces, b.freeNames); err != nil {
		return err
	}
	if err := b.take(append(b.puts(), b.checkBorrowing)...); err != nil {
		return err
	}
	keepGuards := func() error { return b.keepGuards(before) }
	return b.take(
		b.pruneWorkspaces, keepGuards, b.pruneDocuments, b.checkDroppedKeys, b.findTwins, b.warnOfIdleFilters,
		b.checkCycles, b.auditResults, b.Settle,
	)
}

func (b *Batch) take(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return b.problems.Err()
}

// puts returns a step for each document and workspace of the request.
func (b *Batch) puts() (steps []func() error) {
	document := func(h protocol.Header, spec store.Spec) {
		steps = append(steps, func() error { return b.putDocument(h, spec) })
	}
	for _, d := range b.req.Secrets {
		steps = append(steps, func() error {
			return b.putSharedDocument(d.Header, store.Spec{Secret: &d.Spec}, d.Spec.Projects)
		})
	}
	for _, d := range b.req.Profiles {
		steps = append(steps, func() error {
			return b.putSharedDocument(d.Header, store.Spec{Profile: &d.Spec}, d.Spec.Projects)
		})
	}
	for _, d := range b.req.Notifications {
		document(d.Header, store.Spec{Notification: &d.Spec})
	}
	for _, d := range b.req.PolicySets {
		steps = append(steps, func() error { return b.putRule(d.Header, store.Spec{PolicySet: &d.Spec}, d.Spec.Scope) })
	}
	for _, d := range b.req.RunTasks {
		steps = append(steps, func() error { return b.putRule(d.Header, store.Spec{RunTask: &d.Spec}, d.Spec.Scope) })
	}
	for _, d := range b.req.Stacks {
		document(d.Header, store.Spec{Stack: &d.Spec})
		for _, child := range d.Spec.Workspaces {
			child.Labels = usecase.MergeMaps(d.Metadata.Labels, child.Labels)
			steps = append(steps, func() error { return b.putWorkspace(child, protocol.Metadata{}, d.Metadata.Name) })
		}
	}
	for _, d := range b.req.Workspaces {
		child := workspace.Child{Name: d.Metadata.Name, Labels: d.Metadata.Labels, Spec: d.Spec}
		steps = append(steps, func() error { return b.putWorkspace(child, d.Metadata, "") })
	}
	return steps
}

// Settle reconciles the workspaces that the batch changed.
func (b *Batch) Settle() error {
	if len(b.problems) > 0 {
		return nil
	}
	for _, ws := range b.touched {
		var settled *lifecycle.WorkspaceTx
		if err := lifecycle.WithLockedWorkspace(b.Env, b.Tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			settled = wtx
			return nil
		}); err != nil {
			return err
		}
		if o := settled.CheckBlocker; o != nil && o.Reason == workspace.ReasonStateShared && ws.Deletion == nil {
			b.refuse(protocol.KindWorkspace, ws.Name, o.Message, "spec", "stateKey")
		}
	}
	return nil
}
