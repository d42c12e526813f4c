package lifecycle

import (
	"cmp"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// RunSpec says what kind of run to start, and with which code. It is an UploadRun, a Query, a ModuleTest, a SpecPlan,
// a DeletePlan or a Migration. Run triggers, previews and the reconciler have specs of their own.
type RunSpec interface {
	// describe returns the run that the spec asks for, or why the workspace can have no such run. It makes nothing.
	describe(wtx *WorkspaceTx, by Starter) (draft, error)
	// inputs works out what the run is given. It is called once the starter's right has been checked.
	inputs(wtx *WorkspaceTx, d draft) (run.Inputs, error)
}

var (
	_ RunSpec = UploadRun{}
	_ RunSpec = Query{}
	_ RunSpec = ModuleTest{}
	_ RunSpec = SpecPlan{}
	_ RunSpec = DeletePlan{}
	_ RunSpec = Migration{}
)

// draft is a run that has not been started.
type draft struct {
	run *run.Run
	// upload is the configuration version of a run of uploaded code.
	upload *run.ConfigVersion
	// repeated says that an earlier, identical request has started the run already.
	repeated bool
}

// Starter is who starts a run.
type Starter struct {
	id, name string
	// caller is nil if there is no right to check.
	caller *access.Caller
}

// ByCaller is a caller who asks for a run, and who must have the right to it.
func ByCaller(c access.Caller) Starter {
	return Starter{id: c.ID, name: c.Name, caller: &c}
}

// ByUploader is the creator of a configuration version whose upload queues a run. The upload needed the run's right.
func ByUploader(cv *run.ConfigVersion) Starter {
	return Starter{id: cv.CreatorID, name: cv.CreatedBy}
}

// byFurrow starts the runs of the reconciler and of run triggers.
var byFurrow = Starter{name: reconcile.Actor}

// authorize checks the starter's right to the run.
func (by Starter) authorize(r *run.Run, ws *workspace.Workspace) error {
	if by.caller == nil {
		return nil
	}
	right := access.Plan
	switch {
	case r.Operation == run.OpMigrate:
		right = access.Admin
	case r.Mode == run.Writing:
		right = access.Write
	}
	return by.caller.Require(right, ws.Scope())
}

// StartRun is the one way to give a workspace a run. The run is pending until the workspace is reconciled.
func (wtx *WorkspaceTx) StartRun(by Starter, spec RunSpec) (*run.Run, error) {
	d, err := spec.describe(wtx, by)
	if err != nil {
		return nil, err
	}
	r := d.run
	if err := by.authorize(r, wtx.Workspace); err != nil {
		return nil, err
	}
	if d.repeated {
		return r, nil
	}
	in, err := spec.inputs(wtx, d)
	if err != nil {
		return nil, err
	}
	if err := wtx.keepResolved(r, &in); err != nil {
		return nil, err
	}
	// The reconciler has loaded the rules already, and its archives are kept for as long as the workspace uses them.
	if !r.Managed() {
		if err := useArchive(wtx.Tx, wtx.Workspace.OrgID, in.Archive); err != nil {
			return nil, err
		}
		if err := wtx.loadRules(); err != nil {
			return nil, err
		}
	}
	r.Revision = in.Revision
	r.Commit = in.Commit
	r.Engine = in.Engine
	wtx.Add(r, cmp.Or(r.RequestedBy, by.name))
	wtx.loadedRuns = append(wtx.loadedRuns, r)
	if err := wtx.storeInputs(r, in); err != nil {
		return nil, err
	}
	if r.Converges() {
		if err := wtx.startWithCode(r, in); err != nil {
			return nil, err
		}
	}
	if d.upload != nil {
		d.upload.RunID = r.ID
		if err := wtx.Tx.SaveConfigVersion(d.upload); err != nil {
			return nil, fmt.Errorf("save configuration version %s: %w", d.upload.ID, err)
		}
	}
	return r, nil
}

// useArchive refuses an old upload that retention has deleted, and keeps retention from deleting any other.
func useArchive(tx *store.Tx, orgID, digest string) error {
	if digest == "" {
		return nil
	}
	exists, err := tx.UseArchive(blob.Archive(orgID, digest))
	if err != nil {
		return fmt.Errorf("mark archive %s as used: %w", digest, err)
	}
	if !exists {
		return fault.New(fault.Conflict,
			"that configuration was deleted, as the server's --retain-archives says; upload it again")
	}
	return nil
}

// storeInputs completes and stores the inputs of a run that has just got its ID.
func (wtx *WorkspaceTx) storeInputs(r *run.Run, in run.Inputs) error {
	var err error
	in.FormerSecrets, err = wtx.secrets().former(in)
	if err != nil {
		return err
	}
	// A run that repeats an apply keeps the context of that apply.
	if wtx.Repeats(r) == "" {
		if err := fillContext(wtx.Tx, wtx.Workspace, r, &in.Context); err != nil {
			return err
		}
	}
	if err := blob.RunInputs(r.ID).Put(wtx.Tx, in); err != nil {
		return fmt.Errorf("save the inputs of run %s: %w", r.ID, err)
	}
	return nil
}

// fillContext tells a run what HCP Terraform would tell it about itself.
func fillContext(tx *store.Tx, ws *workspace.Workspace, r *run.Run, c *run.Context) error {
	org, err := tx.Organization(ws.OrgID)
	if err != nil {
		return fmt.Errorf("read the organization: %w", err)
	}
	project, err := usecase.Optional(tx.Project(ws.ProjectID))
	if err != nil {
		return fmt.Errorf("read the project: %w", err)
	}
	c.RunID = r.ID
	c.Organization = org.Name
	c.ProjectID = ws.ProjectID
	c.ProjectName = project.Name
	c.WorkspaceID = ws.ID
	c.WorkspaceName = ws.Name
	return nil
}
