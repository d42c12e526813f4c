package documents

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/ident"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/policies"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

func NewWorkspace(orgID, name string, now time.Time) *workspace.Workspace {
	return &workspace.Workspace{
		ID:         ident.New("ws"),
		UID:        uuid.NewString(),
		OrgID:      orgID,
		ProjectID:  access.DefaultProjectID(orgID),
		Name:       name,
		CreatedAt:  now.UTC(),
		Spec:       workspace.Spec{}.WithDefaults(),
		Generation: 1,
		Stale:      true,
	}
}

// putWorkspace stores a workspace. The metadata is that of its own document, if it has one.
func (b *Batch) putWorkspace(want workspace.Child, meta protocol.Metadata, stack string) error {
	b.refusePlaceholder(protocol.KindWorkspace, want.Name, want.Labels)
	project := want.Spec.Project
	want.Spec = b.renames.Spec(want.Spec.WithDefaults())
	want.Spec.Project = ""
	spec, effect := want.Spec, protocol.Unchanged
	id, err := usecase.Optional(b.Tx.WorkspaceID(b.OrgID, want.Name))
	if err != nil {
		return err
	}
	ws := NewWorkspace(b.OrgID, want.Name, b.Now)
	var before *workspace.Workspace
	if id != "" {
		ws, err = b.lock(id)
		if err != nil {
			return err
		}
		before = new(*ws)
	}
	b.changed[ws.Name], err = b.admit(ws, id == "", want, stack, project)
	if err != nil {
		return err
	}
	ws.Translated = slices.Contains(b.req.Translated, want.Name)
	if !ws.Spec.Declared() {
		ws.State.MayFollowModule = spec.Declared() && !ws.Translated
	}
	b.borrowers = append(b.borrowers, borrower{ws, usesOf(ws.Spec)})
	if id == "" {
		ws.Spec = spec
		ws.Stack = stack
		effect = protocol.Created
		b.created = append(b.created, ws)
		if err := b.inheritName(ws); err != nil {
			return err
		}
	}
	if err := b.checkWorkspaceEdit(ws, meta, spec, stack); err != nil {
		return err
	}
	b.forgetTwins(ws)
	// A rename outdates no plan, and so starts no run.
	ws.Spec.RenamedFrom = spec.RenamedFrom
	edited := !usecase.SameJSON(ws.Spec, spec)
	if len(b.changed[ws.Name]) > 0 {
		effect = protocol.Configured
	}
	b.report(protocol.KindWorkspace, want.Name, effect)
	if err := b.revive(ws); err != nil {
		return err
	}
	if edited {
		ws.BeforeEdit(spec)
		ws.Generation = ws.Generation + 1
		ws.DefaultProfiles = nil
		ws.Checks.Resume()
	} else if len(b.editedFields(ws)) > 0 {
		ws.QuietEdits++
	}
	ws.Spec = spec
	ws.Stack = stack
	ws.FetchAfter = b.Now.UTC()
	labels := ws.Labels
	ws.DeclareLabels(want.Labels)
	if err := ws.CheckExecution(); err != nil {
		b.refuse(protocol.KindWorkspace, ws.Name, err.Error(), "spec")
	}
	if err := policies.CheckEscape(b.Tx, b.caller, before, ws); err != nil {
		return err
	}
	ws.Archive, err = b.storeCode(ws)
	if err != nil {
		return err
	}
	// An upstream that is changing right now cannot see a new link, and so would wake nobody.
	if err := b.Tx.LockWorkspacesNamed(b.OrgID, spec.Upstreams()); err != nil {
		return err
	}
	if err := b.Touch(ws); err != nil || maps.Equal(labels, ws.Labels) {
		return err
	}
	return b.Tx.SaveTags(ws)
}

// Touch stores a changed workspace as stale, so that no other in the batch runs on its old outputs.
func (b *Batch) Touch(ws *workspace.Workspace) error {
	ws.Stale = true
	ws.DueAt = b.Now
	if i, again := b.places[ws.ID]; again {
		b.touched[i] = ws
	} else {
		b.places[ws.ID] = len(b.touched)
		b.touched = append(b.touched, ws)
	}
	if err := b.Tx.SaveWorkspace(ws); err != nil {
		return err
	}
	return b.Tx.Invalidate(b.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name}, b.Now)
}

// revive calls off a delete, unless the destroy is running.
func (b *Batch) revive(ws *workspace.Workspace) error {
	if ws.Deletion == nil {
		return nil
	}
	runs, err := b.Tx.OpenRuns(ws.ID)
	if slices.ContainsFunc(runs, (*run.Run).TearingDown) {
		b.refuse(protocol.KindWorkspace, ws.Name, "workspace "+ws.Name+" is being destroyed; apply it again once it is gone")
	}
	ws.CancelDelete()
	b.warn("workspace %s was being deleted; that is called off", ws.Name)
	return err
}

// storeCode returns the archive of an inline module or a local directory, or "" for any other spec.
func (b *Batch) storeCode(ws *workspace.Workspace) (string, error) {
	spec := ws.Spec
	if spec.Module != "" {
		var packed bytes.Buffer
		if err := archive.PackFiles(&packed, map[string][]byte{"main.tf": []byte(spec.Module)}); err != nil {
			return "", err
		}
		return blob.KeepArchive(b.Tx, b.OrgID, packed.Bytes())
	}
	if address, _ := source.Parse(spec.Source); address.Kind != source.Local {
		return "", nil
	}
	digest := ptr.Deref(spec.Upload, workspace.Upload{}).Digest
	allowed, err := mayNameArchive(b.Tx, b.caller, ws, digest)
	if err != nil {
		return "", err
	}
	if !allowed && digest != "" {
		// Another's archive is treated as a missing one, even by a dry run, which goes on without it.
		digest = "withheld-" + digest
	}
	have, err := b.Tx.UseArchive(blob.Archive(b.OrgID, digest))
	if !have && (!b.req.DryRun || digest == "") {
		const message = "the server has no copy of this directory that you may use; " +
			"run `furrow apply` where the directory is, or upload an archive and name it in spec.upload"
		b.refuse(protocol.KindWorkspace, ws.Name, message, "spec", "source")
	}
	return digest, err
}

func (b *Batch) checkCycles() error {
	graph, err := b.Tx.UpstreamGraph(b.OrgID)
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
				message += fmt.Sprintf(" (%s still uses %s until its change is applied, so do this in two steps)",
					ws.Name, cycle[i+1])
			}
		}
	}
	b.refuse(protocol.KindWorkspace, culprit, message, "spec")
	return err
}
