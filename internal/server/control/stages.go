package control

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// loadRules reads the policy sets and run tasks that apply to the workspace.
func (u *unit) loadRules() error {
	rules, err := u.tx.Rules(u.ws.OrgID)
	if err != nil {
		return err
	}
	subject := stage.Subject{ID: u.ws.ID, Name: u.ws.Name, ProjectID: u.ws.ProjectID, Labels: u.ws.Labels, Deleting: u.ws.Deletion != nil}
	if slices.ContainsFunc(rules, func(r stage.Rule) bool { return len(r.Scope().Projects) > 0 }) {
		project, err := u.tx.Project(u.ws.ProjectID)
		if err != nil {
			return err
		}
		subject.Project = project.Name
	}
	u.Rules = stage.For(subject, rules)
	return nil
}

// saveStages keeps a run's timer and log in step with its stages.
func saveStages(tx *store.Tx, r, stored *run.Run) error {
	if due := r.TasksDue(); !due.Equal(stored.TasksDue()) {
		if err := tx.SetTaskTimer(r.ID, due); err != nil {
			return err
		}
	}
	for _, s := range r.Stages {
		// The logs have ended by the time of post-apply.
		if before := stored.Stage(s.Name); s.StartedAt.IsZero() || s.Name == run.PostApply || before != nil && before.Status == s.Status {
			continue
		}
		phase, note := run.PlanPhase, s.Report()
		if s.Name == run.PreApply {
			phase = run.ApplyPhase
		}
		switch {
		case stored.PhaseOver(phase) && len(stored.Timeline) > 0, s.Status == run.StageCanceled:
			continue
		case s.Status == run.StageRunning:
			note = "Waiting for the " + s.Awaited() + "."
		case s.Override != nil:
			note = "Overridden by " + s.Override.By + "."
		case r.Overridable():
			note += fmt.Sprintf("\nThe run waits for `furrow override %s`, by someone who may override policies, or for `furrow discard %[1]s`.", r.ID)
		}
		if err := tx.AppendNote(r.ID, phase, note); err != nil {
			return err
		}
	}
	return nil
}

// describePolicies returns what the runner of a plan needs to evaluate its policies, or nil if it has none.
func describePolicies(tx *store.Tx, r *run.Run, ws *workspace.Workspace, in run.Inputs) (*protocol.PolicyJob, error) {
	s := r.Stage(run.PostPlan)
	if s == nil || len(s.PolicySets) == 0 || s.Status != run.StagePending {
		return nil, nil
	}
	org, err := tx.Organization(ws.OrgID)
	if err != nil {
		return nil, err
	}
	project, err := tx.Project(ws.ProjectID)
	if err != nil {
		return nil, err
	}
	job := &protocol.PolicyJob{Run: stage.NewRunInput(r, in, ws, org.Name, stage.Named{ID: project.ID, Name: project.Name})}
	for _, set := range s.PolicySets {
		doc, err := optional(tx.DocumentByID(set.ID))
		if err != nil {
			return nil, err
		}
		if doc != nil {
			spec := doc.Spec.PolicySet
			job.Sets = append(job.Sets, protocol.PolicySetJob{ID: set.ID, Modules: spec.Modules, Data: spec.Data, Policies: spec.Policies, Timeout: spec.TimeLimit()})
		}
	}
	return job, nil
}

// staged draws the consequences of a change to an open run's stages.
func (u *unit) staged(r *run.Run) error {
	var outputs state.Outputs
	if r.Status == run.PlannedAndFinished && !r.Managed() {
		in, err := inputsOf(r.ID).Get(u.tx)
		if err != nil {
			return err
		}
		if outputs, err = u.latestOutputs(in); err != nil {
			return err
		}
	}
	return u.Staged(r, outputs)
}

// MayOverride reports whether the caller has the right to override the workspace's policies.
func MayOverride(c access.Caller, ws *workspace.Workspace) bool {
	return c.Can(access.OverridePolicies, access.Scope{Org: ws.OrgID})
}

// Override lets a run go on although a mandatory policy refused its plan. It approves nothing.
func (s *Service) Override(ctx context.Context, c access.Caller, runID, comment string) error {
	found, err := s.ReadRun(ctx, c, runID)
	if err != nil {
		return err
	}
	if !MayOverride(c, found.Workspace.Workspace) {
		return fault.New(fault.Forbidden, "%s may not override policies; ask an owner of the organization, or a team with that duty, to run `furrow override %s`", c.Name, runID)
	}
	return s.change(ctx, c, access.Read, Ref{ID: found.WorkspaceID}, func(u *unit) error {
		r, err := u.settledRun(runID)
		if err != nil {
			return err
		}
		if err := r.Override(c.Name, comment, u.Now); err != nil {
			return err
		}
		at := r.Stage(run.PostPlan)
		if err := u.audit(c, "run.override", "%s: %s Comment: %q", runID, at.Objections(), at.Override.Comment); err != nil {
			return err
		}
		return u.staged(r)
	})
}

// settledRun returns one of the workspace's runs, open or not. A decision must not reach a plan
// that a change, not yet reconciled, has outdated.
func (u *unit) settledRun(id string) (*run.Run, error) {
	if err := u.settle(); err != nil {
		return nil, err
	}
	if r := u.openRun(id); r != nil {
		return r, nil
	}
	return u.tx.Run(id)
}

// withFindings returns a run's stages, with their tasks' findings.
func withFindings(tx *store.Tx, r *run.Run) (stages []run.Stage, err error) {
	stages = run.CloneStages(r.Stages)
	for _, s := range stages {
		for i := range s.Tasks {
			if s.Tasks[i].Findings, err = optional(findingsOf(r.ID, run.TaskRef{Stage: s.Name, Index: i}).Get(tx)); err != nil {
				return nil, err
			}
		}
	}
	return stages, nil
}

// PolicySets reads PolicySet documents.
func (s *Service) PolicySets() Collection[protocol.PolicySet] {
	return documents(s, protocol.KindPolicySet, func(_ *store.Tx, h protocol.Header, d *store.Document) (protocol.PolicySet, error) {
		return protocol.PolicySet{Header: h, Spec: *d.Spec.PolicySet}, nil
	})
}

// RunTasks reads RunTask documents, with their URLs masked.
func (s *Service) RunTasks() Collection[protocol.RunTask] {
	return documents(s, protocol.KindRunTask, func(_ *store.Tx, h protocol.Header, d *store.Document) (protocol.RunTask, error) {
		return protocol.RunTask{Header: h, Spec: d.Spec.RunTask.Redacted()}, nil
	})
}

// putRule stores a policy set or a run task.
func (b *batch) putRule(h protocol.Header, spec store.Spec, scope stage.Scope) error {
	if task := spec.RunTask; task != nil && task.URL != "" {
		if err := b.s.Notifier.Check(task.URL); err != nil {
			b.refuse(h.Kind, h.Metadata.Name, err.Error(), "spec", "url")
		}
	}
	for i, name := range scope.Projects {
		project, err := optional(b.tx.ProjectByName(b.orgID, name))
		if err != nil {
			return err
		}
		if spec.ProjectIDs = append(spec.ProjectIDs, project.ID); project.ID == "" {
			b.refuse(h.Kind, h.Metadata.Name, fmt.Sprintf("there is no project %q; create it first", name), "spec", "scope", "projects", strconv.Itoa(i))
		}
	}
	if old, err := optional(b.tx.LockDocumentOrPlaceholder(b.orgID, h.Kind, h.Metadata.Name)); err != nil {
		return err
	} else if old != nil && old.Spec.Managed != nil {
		b.refuse(h.Kind, h.Metadata.Name, "one of this name was made through the HCP API, and may be tied to workspaces there; delete it first, or choose another name", "metadata", "name")
	}
	return b.putDocument(h, spec)
}
