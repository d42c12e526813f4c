package services_test

import (
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/workspaces"
)

func TestAMandatoryRuleIsLeftOnlyByWhoMayOverride(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		lead := w.teamCaller("leads", access.LevelAdmin, "shop")
		free := w.newProject("free")
		lead.Levels[free] = access.LevelAdmin
		prod := map[string]string{"env": "prod"}
		declare := func(c access.Caller, name string, labels map[string]string, spec workspace.Spec) error {
			doc := document(name, spec)
			doc.Metadata.Labels = labels
			return w.applyAs(c, protocol.Documents{Workspaces: []protocol.Workspace{doc}})
		}
		update := func(name string, change workspaces.SettingsChange) error {
			_, err := w.Workspaces.UpdateWorkspace(ctx, lead, ref(name), change)
			return err
		}
		local := workspace.Spec{Project: "shop", Execution: workspace.LocalExecution}
		must(t, declare(lead, "app", nil, workspace.Spec{Project: "shop"}))
		must(t, declare(lead, "early", nil, local))
		must(t, declare(lead, "labelled", prod, workspace.Spec{Project: "free"}))
		must(t, declare(lead, "tagged", nil, workspace.Spec{Project: "free"}))
		must(t, declare(lead, "outside", nil, workspace.Spec{Project: "free", Execution: workspace.LocalExecution}))
		w.enforce("1", true, stage.Scope{Projects: []string{"shop"}, Labels: prod, Except: []string{"exempt"}})
		must(t, update("tagged", workspaces.SettingsChange{Tags: workspace.TagChange{Bind: prod}}))

		goLocal := workspaces.SettingsChange{
			Execution: workspace.LocalExecution,
			ProjectID: w.storedWorkspace("app").ProjectID,
		}
		_, creating := w.Workspaces.CreateWorkspace(ctx, lead, org, "new", goLocal)
		_, untagging := w.Workspaces.Retag(ctx, lead, ref("tagged"), workspace.TagChange{Clear: true})
		for what, err := range map[string]error{
			"execution: local":            declare(lead, "app", nil, local),
			"execution-mode":              update("app", goLocal),
			"a new local document":        declare(lead, "new", nil, local),
			"a new local workspace":       creating,
			"a move by a document":        declare(lead, "app", nil, workspace.Spec{Project: "free"}),
			"a move by the API":           update("app", workspaces.SettingsChange{ProjectID: free}),
			"dropping a label":            declare(lead, "labelled", nil, workspace.Spec{}),
			"dropping a tag":              untagging,
			"moving a local workspace in": declare(lead, "outside", nil, local),
			"labelling a local workspace": update("outside", workspaces.SettingsChange{Tags: workspace.TagChange{Bind: prod}}),
			"a rename that drops a label": declare(lead, "other", nil, workspace.Spec{RenamedFrom: "labelled"}),
		} {
			refusedWith(t, what, err, "would avoid the mandatory policy set set")
		}
		err := declare(lead, "exempt", nil, workspace.Spec{RenamedFrom: "app"})
		refusedWith(t, "a rename to an exception", err, "no longer judge")

		_, err = w.Organizations.UpdateProject(ctx, lead, ref("shop"), protocol.ProjectChange{Name: new("store")})
		must(t, err)
		refusedWith(t, "execution-mode in a renamed project", update("app", goLocal), "would avoid")
		_, err = w.Organizations.UpdateProject(ctx, lead, ref("store"), protocol.ProjectChange{Name: new("shop")})
		must(t, err)

		must(t, declare(lead, "early", map[string]string{"tier": "1"}, local))
		must(t, declare(lead, "labelled", nil, workspace.Spec{Project: "shop"}))
		must(t, declare(withDuty(lead, access.OverridePolicies), "app", nil, local))
	})
}
