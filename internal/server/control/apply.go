package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

var errDryRun = errors.New("dry run")

// Apply applies documents, all or none.
func (s *Service) Apply(ctx context.Context, c access.Caller, orgName string, req protocol.ApplyRequest) (protocol.ApplyResponse, error) {
	var b *batch
	err := req.Validate().Err()
	if req.Prune && req.Set == "" {
		err = cmp.Or(err, fault.New(fault.Invalid, "pruning needs a set, to know what was applied from the same place"))
	}
	if err != nil {
		return protocol.ApplyResponse{}, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) (err error) {
		if b, err = s.newBatch(tx, c, access.See, orgName); err != nil {
			return err
		}
		b.req = req
		if err = b.apply(); err == nil && req.DryRun {
			return errDryRun
		}
		return err
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return protocol.ApplyResponse{}, err
	}
	return b.ApplyResponse, nil
}

// batch changes several of an organization's documents and workspaces in one transaction.
type batch struct {
	protocol.ApplyResponse
	s      *Service
	tx     *store.Tx
	caller access.Caller
	orgID  string
	now    time.Time
	req    protocol.ApplyRequest
	// declared are the names in the request; touched are the workspaces to reconcile.
	declared map[protocol.Kind]map[string]bool
	touched  []*workspace.Workspace
	problems fault.Problems
	// borrowers are the declared workspaces; changed names what differs in each, by its name.
	borrowers []borrower
	changed   map[string][]string
	orgName   string
}

func (s *Service) newBatch(tx *store.Tx, c access.Caller, right access.Right, orgName string) (*batch, error) {
	org, err := orgFor(tx, c, right, orgName)
	if err != nil {
		return nil, err
	}
	b := &batch{s: s, tx: tx, caller: c, orgID: org.ID, orgName: org.Name, changed: map[string][]string{}, now: s.Now(), declared: map[protocol.Kind]map[string]bool{}}
	b.Results = []protocol.Applied{}
	return b, tx.LockOrganization(org.ID)
}

func (b *batch) report(kind protocol.Kind, name string, effect protocol.Effect) {
	b.Results = append(b.Results, protocol.Applied{Kind: kind, Name: name, Effect: effect})
	if effect == protocol.Pruned {
		return
	}
	if b.declared[kind] == nil {
		b.declared[kind] = map[string]bool{}
	}
	b.declared[kind][name] = true
}

func (b *batch) refuse(kind protocol.Kind, name, message string, path ...string) {
	b.problems = append(b.problems, fault.Problem{Kind: string(kind), Name: name, Path: path, Message: message})
}

func (b *batch) warn(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

func (b *batch) apply() error {
	var steps []func() error
	document := func(h protocol.Header, spec store.Spec) {
		steps = append(steps, func() error { return b.putDocument(h, spec) })
	}
	for _, d := range b.req.Secrets {
		steps = append(steps, func() error { return b.putLent(d.Header, store.Spec{Secret: &d.Spec}, d.Spec.Projects) })
	}
	for _, d := range b.req.Profiles {
		steps = append(steps, func() error { return b.putLent(d.Header, store.Spec{Profile: &d.Spec}, d.Spec.Projects) })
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
			child.Labels = mergeMaps(d.Metadata.Labels, child.Labels)
			steps = append(steps, func() error { return b.putWorkspace(child, d.Metadata.Name) })
		}
	}
	for _, d := range b.req.Workspaces {
		child := workspace.Child{Name: d.Metadata.Name, Labels: d.Metadata.Labels, Spec: d.Spec}
		steps = append(steps, func() error { return b.putWorkspace(child, "") })
	}
	for _, step := range append(steps, b.checkBorrowing, b.dropChildren, b.prune, b.checkCycles, b.auditResults, b.settle) {
		if err := step(); err != nil {
			return err
		}
	}
	return b.problems.Err()
}

func mergeMaps(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, under)
	maps.Copy(merged, over)
	return merged
}

func sameJSON[T any](a, b T) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

func (b *batch) putDocument(h protocol.Header, spec store.Spec) error {
	name := h.Metadata.Name
	doc, err := optional(b.tx.LockDocument(b.orgID, h.Kind, name))
	if err := cmp.Or(err, b.allowDocument(h, spec, doc)); err != nil {
		return err
	}
	if n := spec.Notification; n != nil && n.URL != "" {
		if err := b.s.Notifier.Check(n.URL); err != nil {
			b.refuse(h.Kind, name, err.Error(), "spec", "url")
		}
	}
	effect := protocol.Unchanged
	if doc == nil {
		doc, effect = &store.Document{ID: ident.New("doc"), OrgID: b.orgID, Kind: h.Kind, Name: name, CreatedAt: b.now.UTC()}, protocol.Created
	}
	changed := !sameJSON(doc.Spec, spec)
	if effect == protocol.Unchanged && (changed || doc.Deleting || !maps.Equal(doc.Labels, h.Metadata.Labels)) {
		effect = protocol.Configured
	}
	b.report(h.Kind, name, effect)
	if changed {
		// Those who used the old document are concerned as much as those who will use the new.
		edited := *doc
		edited.Spec = spec
		if err := errors.Join(b.invalidateUsers(doc), b.invalidateUsers(&edited)); err != nil {
			return err
		}
		doc.Generation++
	}
	doc.Spec, doc.Labels, doc.Set, doc.Deleting = spec, h.Metadata.Labels, cmp.Or(b.req.Set, doc.Set), false
	return b.tx.SaveDocument(doc)
}

// linksTo returns the links by which workspaces use a document.
func linksTo(doc *store.Document) []store.Link {
	switch profile := doc.Spec.Profile; {
	case doc.Spec.Secret != nil:
		return []store.Link{{Kind: store.ToSecret, Name: doc.Name}}
	case profile != nil:
		return []store.Link{{Kind: store.ToProfile, Name: doc.Name}, {Kind: store.ToClass, Name: profile.DefaultFor}}
	}
	return nil
}

func (b *batch) invalidateUsers(doc *store.Document) error {
	if doc.Kind == protocol.KindPolicySet || doc.Kind == protocol.KindRunTask {
		// Those that it holds up or has denied must look again. Any other meets it with its next run.
		return b.tx.WakeUnready(b.orgID, b.now)
	}
	links := linksTo(doc)
	if doc.Kind == protocol.KindSecret {
		// A workspace whose profile has only just begun to use the secret may not have its link yet.
		profiles, err := b.tx.Documents(b.orgID, protocol.KindProfile)
		if err != nil {
			return err
		}
		for _, profile := range profiles {
			if slices.Contains(profile.Spec.Profile.SecretNames(), doc.Name) {
				links = append(links, linksTo(profile)...)
			}
		}
	}
	for _, link := range links {
		if err := b.tx.Invalidate(b.orgID, link, b.now); err != nil {
			return err
		}
	}
	return nil
}

func newWorkspace(orgID, name string, now time.Time) *workspace.Workspace {
	return &workspace.Workspace{
		ID: ident.New("ws"), UID: uuid.NewString(), OrgID: orgID, ProjectID: access.DefaultProjectID(orgID), Name: name, CreatedAt: now.UTC(),
		Spec: workspace.Spec{}.WithDefaults(), Generation: 1, Stale: true,
	}
}

func (b *batch) putWorkspace(want workspace.Child, stack string) error {
	project := want.Spec.Project
	want.Spec = want.Spec.WithDefaults()
	want.Spec.Project = ""
	spec, effect := want.Spec, protocol.Unchanged
	id, err := optional(b.tx.WorkspaceID(b.orgID, want.Name))
	if err != nil {
		return err
	}
	ws := newWorkspace(b.orgID, want.Name, b.now)
	if id != "" {
		if ws, err = b.tx.LockWorkspace(id); err != nil {
			return err
		}
	}
	if b.changed[ws.Name], err = b.admit(ws, id == "", want, stack, project); err != nil {
		return err
	}
	if b.borrowers = append(b.borrowers, borrower{ws, usesOf(ws.Spec)}); id == "" {
		ws.Spec, ws.Stack, effect = spec, stack, protocol.Created
	}
	edited := !sameJSON(ws.Spec, spec)
	if len(b.changed[ws.Name]) > 0 {
		effect = protocol.Configured
	}
	b.report(protocol.KindWorkspace, want.Name, effect)
	b.checkOwner(ws, stack)
	if err := b.revive(ws); err != nil {
		return err
	}
	if edited {
		ws.Generation, ws.DefaultProfiles = ws.Generation+1, nil
		ws.Checks.Resume()
	}
	ws.Spec, ws.Stack, ws.Set, ws.FetchAfter = spec, stack, cmp.Or(b.req.Set, ws.Set), b.now.UTC()
	labels := ws.Labels
	ws.DeclareLabels(want.Labels)
	if err := ws.CheckExecution(); err != nil {
		b.refuse(protocol.KindWorkspace, ws.Name, err.Error(), "spec")
	}
	if ws.Archive, err = b.storeCode(ws); err != nil {
		return err
	}
	// An upstream that is changing right now cannot see a new link, and so would wake nobody.
	if err := b.tx.LockWorkspacesNamed(b.orgID, spec.Upstreams()); err != nil {
		return err
	}
	if err := b.touch(ws); err != nil || maps.Equal(labels, ws.Labels) {
		return err
	}
	return b.tx.SaveTags(ws)
}

// touch stores a changed workspace as stale, so that no other in the batch runs on its old outputs.
func (b *batch) touch(ws *workspace.Workspace) error {
	ws.Stale, ws.DueAt = true, b.now
	b.touched = append(b.touched, ws)
	if err := b.tx.SaveWorkspace(ws); err != nil {
		return err
	}
	return b.tx.Invalidate(b.orgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name}, b.now)
}

// checkOwner lets a workspace change hands only when its old declaration is visibly given up.
func (b *batch) checkOwner(ws *workspace.Workspace, stack string) {
	handedOver := slices.ContainsFunc(b.req.Stacks, func(d protocol.Stack) bool { return d.Metadata.Name == ws.Stack })
	switch {
	case ws.Stack == stack || handedOver:
	case ws.Stack != "":
		b.refuse(protocol.KindWorkspace, ws.Name, "workspace "+ws.Name+" belongs to stack "+ws.Stack+"; to move it, apply that stack without it in the same command")
	case ws.Set == "" || ws.Set != b.req.Set:
		b.refuse(protocol.KindWorkspace, ws.Name, "workspace "+ws.Name+" exists outside stack "+stack+"; rename one of them, or declare the stack where the workspace was declared")
	}
}

// revive calls off a delete, unless the destroy is running.
func (b *batch) revive(ws *workspace.Workspace) error {
	if ws.Deletion == nil {
		return nil
	}
	runs, err := b.tx.OpenRuns(ws.ID)
	if slices.ContainsFunc(runs, func(r *run.Run) bool { return r.Trigger == run.ByDelete && r.Status == run.Applying }) {
		b.refuse(protocol.KindWorkspace, ws.Name, "workspace "+ws.Name+" is being destroyed; apply it again once it is gone")
	}
	ws.Deletion, ws.Last = nil, nil
	b.warn("workspace %s was being deleted; that is called off", ws.Name)
	return err
}

// storeCode returns the archive of an inline module or a local directory, or "" for any other spec.
func (b *batch) storeCode(ws *workspace.Workspace) (string, error) {
	spec := ws.Spec
	if spec.Module != "" {
		var packed bytes.Buffer
		if err := archive.PackFiles(&packed, map[string][]byte{"main.tf": []byte(spec.Module)}); err != nil {
			return "", err
		}
		return keepArchive(b.tx, b.orgID, packed.Bytes())
	}
	if address, _ := source.Parse(spec.Source); address.Kind != source.Local {
		return "", nil
	}
	digest := cmp.Or(spec.Upload, &workspace.Upload{}).Digest
	have, err := b.tx.UseArchive(archiveBlob(b.orgID, digest))
	if !have && (!b.req.DryRun || digest == "") {
		b.refuse(protocol.KindWorkspace, ws.Name, "the server has no copy of this directory; use `furrow apply`, or upload an archive and name it in spec.upload", "spec", "source")
	}
	return digest, err
}

func (b *batch) checkCycles() error {
	graph, err := b.tx.UpstreamGraph(b.orgID)
	if err != nil {
		return err
	}
	for _, ws := range b.touched {
		graph[ws.Name] = ws.Upstreams()
	}
	cycle := workspace.FindCycle(graph)
	if cycle == nil {
		return nil
	}
	culprit := cycle[0]
	message, err := b.cycleText(cycle)
	for _, ws := range b.touched {
		if i := slices.Index(cycle, ws.Name); i >= 0 {
			culprit = ws.Name
			if !slices.Contains(ws.Spec.Upstreams(), cycle[i+1]) {
				message += fmt.Sprintf(" (%s still uses %s until its change is applied, so do this in two steps)", ws.Name, cycle[i+1])
			}
		}
	}
	b.refuse(protocol.KindWorkspace, culprit, message, "spec")
	return err
}

// settle reconciles the workspaces that the batch changed.
func (b *batch) settle() error {
	if len(b.problems) > 0 {
		return nil
	}
	for _, ws := range b.touched {
		var settled *unit
		if err := b.s.with(b.tx, ws, func(u *unit) error { settled = u; return nil }); err != nil {
			return err
		}
		if o := settled.CheckObstacle; o != nil && o.Reason == reasonStateShared && ws.Deletion == nil {
			b.refuse(protocol.KindWorkspace, ws.Name, o.Message, "spec", "stateKey")
		}
	}
	return nil
}
