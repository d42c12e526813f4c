package control

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// CreateModule makes the workspace in which a module's tests run, for an admin of its project.
func (s *Service) CreateModule(ctx context.Context, c access.Caller, orgName string, m protocol.NewModule) (created Workspace, err error) {
	if err := m.Validate(); err != nil {
		return created, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		b, err := s.newBatch(tx, c, orgName)
		if err != nil {
			return err
		}
		created = Workspace{Workspace: newWorkspace(b.orgID, m.Workspace(), b.now), Org: orgName}
		created.TestedModule = &m.RegistryModule
		if m.Project != "" {
			project, err := findSetProject(tx, c, b.orgID, m.Project)
			if err != nil {
				return err
			}
			created.ProjectID = project.Project
		}
		if err := b.requireNew(created.Workspace); err != nil {
			return err
		}
		if id, err := optional(tx.WorkspaceID(b.orgID, created.Name)); id != "" || err != nil {
			return cmp.Or(err, fault.New(fault.Invalid, "the name %s has already been taken: there is a workspace %s", m, created.Name))
		}
		if err := cmp.Or(s.audit(tx, c, created.Scope(), "module.create", created.Name, ""), b.touch(created.Workspace)); err != nil {
			return err
		}
		return b.settle()
	})
	return created, err
}

// Module reads the workspace of a module.
func (s *Service) Module(ctx context.Context, c access.Caller, orgName string, m workspace.RegistryModule) (Workspace, error) {
	ws, err := read(ctx, s, c, Ref{Org: orgName, Name: m.Workspace()}, withOrg)
	if fault.Is(err, fault.NotFound) || err == nil && (ws.TestedModule == nil || *ws.TestedModule != m) {
		err = fault.New(fault.NotFound, "module %s not found; make it with `furrow module create %[1]s`", m)
	}
	return ws, err
}

// Modules lists the modules that the caller may read.
func (s *Service) Modules(ctx context.Context, c access.Caller, orgName string) ([]protocol.Module, error) {
	return readOrg(ctx, s, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.Module, error) {
		names, err := tx.WorkspaceNames(c, orgID)
		if err != nil {
			return nil, err
		}
		found, err := tx.WorkspacesNamed(orgID, slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, workspace.ModulePrefix) }))
		modules := []protocol.Module{}
		for _, ws := range found {
			if ws.TestedModule != nil {
				modules = append(modules, protocol.Module{RegistryModule: *ws.TestedModule, Workspace: ws.Name})
			}
		}
		return modules, err
	})
}

// CreateTestRun queues `terraform test` in a module's workspace. It needs the right to apply, since tests make resources.
func (s *Service) CreateTestRun(ctx context.Context, c access.Caller, ref Ref, req RunRequest, options run.TestOptions) (Run, error) {
	if req.Client.Binary != "" {
		options.Untyped = slices.Sorted(maps.Keys(req.Variables))
	}
	return s.createTerraformRun(ctx, c, access.Write, ref, req, func(ws *workspace.Workspace) (*run.Run, error) {
		if ws.TestedModule == nil {
			return nil, fault.New(fault.Invalid, "workspace %s is not a module's; see `furrow module create`", ws.Name)
		}
		r := &run.Run{
			Origin: run.FromAPI, Operation: run.OpTest, Mode: run.Writing, Options: run.Options{Test: &options},
		}
		return r, cmp.Or(options.Validate(), ws.CheckApply(true), ws.HeldError())
	})
}

// AwaitStart reads a run, after waiting a while for it to reach a worker or to end.
func (s *Service) AwaitStart(ctx context.Context, c access.Caller, id string) (found Run, err error) {
	err = s.await(ctx, id, longPoll, func() (done bool, err error) {
		found, err = s.ReadRun(ctx, c, id)
		return err == nil && !found.Discardable(), err
	})
	return found, err
}

// afterTests keeps what the tests left behind where a hold looks for it.
func (u *unit) afterTests(r *run.Run, addresses []string) error {
	var left []run.Change
	for _, address := range addresses {
		left = append(left, run.Change{Address: address, Action: run.Create})
	}
	return changesOf(r.ID).Put(u.tx, left)
}
