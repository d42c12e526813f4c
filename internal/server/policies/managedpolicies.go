package policies

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// PolicyChange has the fields of a stored policy that are to be set.
type PolicyChange struct {
	Name, Description, Query, Source *string
	Enforcement                      *run.Enforcement
}

// SavePolicy makes a stored policy in ref.Org, or changes the policy with ref.ID.
func (s *Service) SavePolicy(ctx context.Context, c access.Caller, ref authz.Ref, change PolicyChange) (Rule, error) {
	return s.saveRule(ctx, c, KindPolicy, ref, change.Name, change.applyTo)
}

func (change PolicyChange) applyTo(_ *store.Tx, doc *store.Document) error {
	if doc.Spec.Policy == nil {
		doc.Spec.Policy = &stage.StoredPolicy{}
	}
	p := doc.Spec.Policy
	p.Name = doc.Name
	p.Description = ptr.Deref(change.Description, p.Description)
	p.Query = ptr.Deref(change.Query, p.Query)
	p.Source = ptr.Deref(change.Source, p.Source)
	p.Enforcement = ptr.Deref(change.Enforcement, p.Enforcement)
	if err := p.Validate().Err(); err != nil {
		return err
	}
	return stage.PolicySet{Modules: map[string]string{p.Name: p.Source}}.CheckSize()
}

// IDChange adds to and takes from a list of IDs.
type IDChange struct{ Add, Remove []string }

func (change IDChange) of(ids []string) []string {
	ids = slices.DeleteFunc(slices.Concat(ids, change.Add), func(id string) bool {
		return slices.Contains(change.Remove, id)
	})
	slices.Sort(ids)
	return slices.Compact(ids)
}

// PolicySetChange has the fields of a policy set that are to be set.
type PolicySetChange struct {
	Name, Description                      *string
	Global, Overridable                    *bool
	Policies, Workspaces, Except, Projects IDChange
}

// SavePolicySet makes a policy set in ref.Org, or changes the set with ref.ID.
func (s *Service) SavePolicySet(
	ctx context.Context, c access.Caller, ref authz.Ref, change PolicySetChange,
) (Rule, error) {
	return s.saveRule(ctx, c, protocol.KindPolicySet, ref, change.Name, change.applyTo)
}

func (change PolicySetChange) applyTo(tx *store.Tx, doc *store.Document) (err error) {
	if doc.Spec.PolicySet == nil {
		doc.Spec.PolicySet = &stage.PolicySet{}
	}
	set, managed := doc.Spec.PolicySet, doc.Spec.Managed
	set.Description = ptr.Deref(change.Description, set.Description)
	set.Overridable = ptr.Deref(change.Overridable, set.Overridable)
	set.Scope.All = ptr.Deref(change.Global, set.Scope.All)
	managed.PolicyIDs = change.Policies.of(managed.PolicyIDs)

	included := change.Workspaces.of(managed.WorkspaceIDs)
	managed.WorkspaceIDs, set.Scope.Workspaces, err = workspaceNames(tx, doc.OrgID, included, change.Workspaces.Add)
	if err != nil {
		return err
	}
	excluded := change.Except.of(managed.ExceptIDs)
	managed.ExceptIDs, set.Scope.Except, err = workspaceNames(tx, doc.OrgID, excluded, change.Except.Add)
	if err != nil {
		return err
	}
	if err := setProjects(tx, doc, change.Projects); err != nil {
		return err
	}
	return fillSet(tx, doc, change.Policies.Add)
}

// setProjects changes the projects in a set's scope. It drops the projects that no longer exist.
func setProjects(tx *store.Tx, doc *store.Document, change IDChange) error {
	ids, scope := change.of(doc.Spec.ProjectIDs), &doc.Spec.PolicySet.Scope
	doc.Spec.ProjectIDs = nil
	scope.Projects = nil
	for _, id := range ids {
		project, err := usecase.Optional(tx.Project(id))
		switch {
		case err != nil:
			return fmt.Errorf("read project %s: %w", id, err)
		case project.OrgID == doc.OrgID:
			doc.Spec.ProjectIDs = append(doc.Spec.ProjectIDs, id)
			scope.Projects = append(scope.Projects, project.Name)
		case slices.Contains(change.Add, id):
			return fault.New(fault.NotFound, "project %q not found", id)
		}
	}
	return nil
}

// fillSet copies a set's stored policies into the set, so that a run reads it just as it reads a declared set.
// Policies that no longer exist are dropped, but those being added must exist.
func fillSet(tx *store.Tx, doc *store.Document, added []string) error {
	set, ids := doc.Spec.PolicySet, doc.Spec.Managed.PolicyIDs
	set.Policies = []stage.Policy{}
	set.Modules = map[string]string{}
	doc.Spec.Managed.PolicyIDs = nil
	for _, id := range ids {
		member, err := usecase.Optional(tx.DocumentByID(id))
		switch {
		case err != nil:
			return fmt.Errorf("read policy %s: %w", id, err)
		case member != nil && member.Kind == KindPolicy && member.OrgID == doc.OrgID:
			p := member.Spec.Policy
			set.Policies = append(set.Policies, p.Policy)
			doc.Spec.Managed.PolicyIDs = append(doc.Spec.Managed.PolicyIDs, id)
			if p.Source != "" {
				set.Modules[p.Name+".rego"] = p.Source
			}
		case slices.Contains(added, id):
			return fault.New(fault.NotFound, "policy %q not found", id)
		}
	}
	return set.CheckSize()
}

// refreshSets passes a stored policy's change, or its deletion, on to the sets that contain it.
func refreshSets(env *usecase.Env, tx *store.Tx, policy *store.Document) error {
	sets, err := tx.Documents(policy.OrgID, protocol.KindPolicySet)
	if err != nil {
		return fmt.Errorf("list the policy sets: %w", err)
	}
	for _, set := range sets {
		if set.Spec.Managed == nil || !slices.Contains(set.Spec.Managed.PolicyIDs, policy.ID) {
			continue
		}
		if err := fillSet(tx, set, nil); err != nil {
			return err
		}
		if err := storeRule(env, tx, set); err != nil {
			return err
		}
	}
	return nil
}
