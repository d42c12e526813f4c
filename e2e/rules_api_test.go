package e2e

import (
	"testing"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

func TestRulesMadeThroughTheHCPAPIGateRuns(t *testing.T) {
	t.Parallel()
	s, in := newServer(t, "--allow-private-notifications"), newInbox(t)
	ctx, hcp, org := t.Context(), s.hcp(), protocol.DefaultOrganization
	ws, err := hcp.Workspaces.Create(ctx, org, tfe.WorkspaceCreateOptions{Name: new("app")})
	must(t, err)

	options := tfe.PolicyCreateOptions{
		Name:             new("never"),
		Query:            new("data.p.deny"),
		EnforcementLevel: new(tfe.EnforcementMandatory),
	}
	_, err = hcp.Policies.Create(ctx, org, options)
	refusedWith(t, "a policy of the default kind", err, "Sentinel is proprietary", "RunTask")
	options.Kind = tfe.OPA
	policy, err := hcp.Policies.Create(ctx, org, options)
	must(t, err)
	set, err := hcp.PolicySets.Create(ctx, org, tfe.PolicySetCreateOptions{
		Name:     new("set"),
		Kind:     tfe.OPA,
		Policies: []*tfe.Policy{policy},
	})
	must(t, err)
	must(t, hcp.PolicySets.AddWorkspaces(ctx, set.ID, tfe.PolicySetAddWorkspacesOptions{Workspaces: []*tfe.Workspace{ws}}))
	must(t, hcp.Policies.Upload(ctx, policy.ID, []byte(`package p deny["not today"] { true }`)))
	s.ok("furrow", "get", "policyset", "set").says("workspaces app", "never mandatory data.p.deny")
	s.apply(inlineDoc("app", badConfig), "--wait").exits(1).says("policy set/never failed (not today)")

	task, err := hcp.RunTasks.Create(ctx, org, tfe.RunTaskCreateOptions{
		Name:     "scan",
		Category: "task",
		URL:      in.URL + "/scan",
		HMACKey:  new(taskKey),
	})
	must(t, err)
	equal(t, "the key, read back", task.HMACKey, nil)
	_, err = hcp.RunTasks.AttachToWorkspace(ctx, ws.ID, task.ID, tfe.Advisory)
	must(t, err)
	_, err = hcp.Policies.Update(ctx, policy.ID, tfe.PolicyUpdateOptions{EnforcementLevel: new(tfe.EnforcementAdvisory)})
	must(t, err)
	req := in.awaitTask(t, 0, run.PostPlan)
	s.answerTask(req, tfe.TaskResultCallbackRequestOptions{Status: tfe.TaskFailed})
	s.awaitCause("app", "Applied")

	stages, err := hcp.TaskStages.List(ctx, req.RunID, nil)
	must(t, err)
	evaluations, err := hcp.PolicyEvaluations.List(ctx, stages.Items[0].ID, nil)
	must(t, err)
	equal(t, "the counts", *evaluations.Items[0].ResultCount, tfe.PolicyResultCount{AdvisoryFailed: 1})
	for status, want := range map[string]int{"failed": 1, "passed": 0} {
		outcomes, err := hcp.PolicySetOutcomes.List(ctx, evaluations.Items[0].ID, &tfe.PolicySetOutcomeListOptions{
			Filter: map[string]tfe.PolicySetOutcomeListFilter{"0": {Status: status, EnforcementLevel: "advisory"}},
		})
		must(t, err)
		equal(t, "the number of sets with a policy that has "+status, len(outcomes.Items), want)
	}

	must(t, hcp.Policies.Delete(ctx, policy.ID))
	set, err = hcp.PolicySets.Read(ctx, set.ID)
	must(t, err)
	equal(t, "the number of policies left", set.PolicyCount, 0)
	s.apply(namePolicy("")).exits(0)
	declared, err := hcp.PolicySets.List(ctx, org, &tfe.PolicySetListOptions{Search: "names"})
	must(t, err)
	refusedWith(t, "deleting a declared set", hcp.PolicySets.Delete(ctx, declared.Items[0].ID), "is declared")
}
