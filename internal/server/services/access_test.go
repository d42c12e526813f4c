package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
	"furrow/internal/server/workspaces"
)

// teamCaller makes a team with a level on a project, which it makes if need be, and returns the caller of its token.
func (w *world) teamCaller(name string, level access.Level, project string) access.Caller {
	w.t.Helper()
	ctx := w.t.Context()
	if _, err := w.Organizations.Project(ctx, admin, ref(project)); err != nil {
		_, err = w.Organizations.CreateProject(ctx, admin, org, protocol.ProjectChange{Name: &project})
		must(w.t, err)
		w.lendDefault(admin, project)
	}
	_, err := w.Teams.CreateTeam(ctx, admin, org, protocol.TeamChange{Name: &name})
	must(w.t, err)
	_, err = w.Teams.SetGrant(ctx, admin, org, protocol.GrantRequest{Team: name, Level: level, Project: project})
	must(w.t, err)
	token, err := w.Tokens.CreateToken(
		ctx, admin, account.TokenOwner{Kind: access.KindTeam, Ref: ref(name)}, protocol.TokenRequest{},
	)
	must(w.t, err)
	c, err := w.Authenticate(ctx, token.Token)
	must(w.t, err)
	return c
}

func (w *world) declareAs(c access.Caller, name string, spec workspace.Spec) error {
	_, err := w.Documents.Apply(w.t.Context(), c, org, protocol.ApplyRequest{
		Documents: protocol.Documents{Workspaces: []protocol.Workspace{document(name, spec)}},
	})
	return err
}

func TestASpecReachesOnlyWhatIsLentToIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		lead := w.teamCaller("leads", access.LevelAdmin, "shop")
		writer := w.teamCaller("writers", access.LevelWrite, "shop")
		lend := func(projects ...string) {
			secret := workspace.Secret{Data: map[string]string{"user": "hunter2", "root": "hunter3"}, Projects: projects}
			must(t, w.tryApply(protocol.Documents{
				Secrets: []protocol.Secret{{Header: header(protocol.KindSecret, "db"), Spec: secret}},
			}))
		}
		using := func(key string) workspace.Spec {
			return workspace.Spec{
				Project:  "shop",
				Module:   "#",
				VarsFrom: map[string]workspace.Ref{"v": {Secret: "db", Key: key}},
			}
		}
		lend()
		refused(t, "naming a secret that is not lent", w.declareAs(lead, "app", using("user")), fault.Forbidden)
		refused(t, "a writer's new workspace", w.declareAs(writer, "app", workspace.Spec{Project: "shop"}), fault.Forbidden)
		w.declare("app", using("user"))
		must(t, w.declareAs(writer, "app", using("user")))
		refused(t, "naming another of its keys", w.declareAs(writer, "app", using("root")), fault.Forbidden)
		lend("shop")
		must(t, w.declareAs(writer, "app", using("root")))
		w.wantPhase("app", workspace.Reconciling)
		lend()
		w.pass(0)
		w.wantPhase("app", workspace.Waiting)

		w.declare("vault", workspace.Spec{})
		hidden := w.declareAs(lead, "b", workspace.Spec{Project: "shop", DependsOn: []string{"vault"}})
		missing := w.declareAs(lead, "b", workspace.Spec{Project: "shop", DependsOn: []string{"vague"}})
		refused(t, "depending on a hidden workspace", hidden, fault.Forbidden)
		equal(t, "the refusal", hidden.Error(), strings.Replace(missing.Error(), "vague", "vault", 1))

		events, err := w.Organizations.Audit(
			t.Context(), admin, org, protocol.AuditQuery{Actor: "team:writers", Action: "workspace"},
		)
		must(t, err)
		equal(t, "the number of the writer's changes", len(events.Items), 1)
		equal(t, "the change", events.Items[0].Action+" "+events.Items[0].Detail, "workspace.update by a document: varsFrom")
		events, err = w.Organizations.Audit(t.Context(), admin, "", protocol.AuditQuery{})
		must(t, err)
		equal(t, "whether a secret is in the audit log", strings.Contains(fmt.Sprint(events), "hunter"), false)
	})
}

func TestABorrowedNameDoesNotFollowToAnotherProject(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		lead := w.teamCaller("leads", access.LevelAdmin, "shop")
		must(t, w.declareAs(lead, "db", workspace.Spec{Project: "shop"}))
		must(t, w.declareAs(lead, "app", workspace.Spec{Project: "shop", Module: "#", DependsOn: []string{"db"}}))
		_, err := w.Documents.Delete(
			t.Context(), lead, org, protocol.KindWorkspace, "db", protocol.DeleteRequest{Orphan: true},
		)
		must(t, err)
		w.converge("db", module("another team's"))
		w.pass(0)
		w.wantPhase("app", workspace.Waiting)
		w.wantNoJob()
		page, err := w.Views.Workspaces().List(t.Context(), lead, org, "", nil)
		must(t, err)
		equal(t, "the number of workspaces listed", len(page.Items), 1)
		equal(t, "its project", page.Items[0].Spec.Project, "shop")
	})
}

func TestALockBelongsToWhoTookIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		one := w.teamCaller("one", access.LevelWrite, "shop")
		other := w.teamCaller("other", access.LevelWrite, "shop")
		w.declare("app", workspace.Spec{Project: "shop"})
		_, err := w.Workspaces.Lock(ctx, one, ref("app"))
		must(t, err)
		other.Name = one.Name
		_, err = w.States.CreateStateVersion(ctx, other, ref("app"), state.Version{Serial: 1}, nil, true)
		refused(t, "a namesake's write", err, fault.Conflict)
		_, err = w.Workspaces.Unlock(ctx, other, ref("app"), true)
		refused(t, "a writer's force-unlock", err, fault.Forbidden)
		_, err = w.Workspaces.Unlock(ctx, one, ref("app"), false)
		must(t, err)
		equal(t, "whether admin holds a lock that has no owner",
			(&workspace.Lock{User: "admin"}).HeldBy(access.AdminID), true)
	})
}

func TestTokensEnd(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		ended := func(what, secret string) {
			t.Helper()
			_, err := w.Authenticate(ctx, secret)
			refused(t, what, err, fault.Unauthenticated)
		}
		_, err := w.Users.CreateUser(ctx, admin, protocol.UserRequest{Name: "grace"})
		must(t, err)
		mint := func(life time.Duration) protocol.APIToken {
			token, err := w.Tokens.CreateToken(
				ctx, admin, account.TokenOwner{Kind: access.KindUser, Ref: ref("grace")},
				protocol.TokenRequest{ExpiresAt: w.Now().Add(life)},
			)
			must(t, err)
			_, err = w.Authenticate(ctx, token.Token)
			must(t, err)
			return token
		}
		short, revoked, kept := mint(time.Minute), mint(time.Hour), mint(time.Hour)
		must(t, w.Tokens.RevokeToken(ctx, admin, revoked.ID))
		w.pass(time.Minute)
		ended("an expired token", short.Token)
		ended("a revoked token", revoked.Token)
		_, err = w.Authenticate(ctx, kept.Token)
		must(t, err)
		stored, err := w.Tokens.Token(ctx, admin, kept.ID)
		must(t, err)
		equal(t, "the last use, which is not written each time", stored.LastUsedAt, epoch)
		_, err = w.Users.UpdateUser(ctx, admin, "grace", protocol.UserChange{Disabled: new(true)})
		must(t, err)
		ended("a disabled user's token", kept.Token)

		w.declare("app", module("a"))
		plan := w.take(protocol.JobPlan, "app")
		_, err = w.Authenticate(ctx, plan.Run.Token)
		must(t, err)
		plan.finish(planned(created))
		ended("the token of a plan that is over", plan.Run.Token)
	})
}

func TestAnOrganizationGoesOnlyWhenEmpty(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx, root := t.Context(), access.Caller{Kind: access.KindUser, ID: access.AdminID, SiteAdmin: true}
		_, err := w.Organizations.CreateOrganization(ctx, root, protocol.OrganizationChange{Name: new("acme")})
		must(t, err)
		_, err = w.Workspaces.CreateWorkspace(ctx, root, "acme", "app", workspaces.SettingsChange{})
		must(t, err)
		_, err = w.Teams.AddMember(ctx, root, "acme", protocol.MemberRequest{
			User:  "grace@acme.example",
			Teams: []string{access.OwnersTeam},
		})
		must(t, err)
		grace, err := w.Users.CreateUser(ctx, root, protocol.UserRequest{
			Name:       "grace",
			UserChange: protocol.UserChange{Email: new("Grace@acme.example")},
		})
		must(t, err)
		owners, err := w.Teams.Team(ctx, root, authz.Ref{Org: "acme", Name: access.OwnersTeam})
		must(t, err)
		equal(t, "who took up the invitation", owners.Members[1].User.ID, grace.ID)
		token, err := w.Tokens.CreateToken(ctx, root, account.TokenOwner{
			Kind: access.KindOrganization,
			Ref:  authz.Ref{Org: "acme"},
		}, protocol.TokenRequest{})
		must(t, err)

		refused(t, "deleting it with a workspace", w.Organizations.DeleteOrganization(ctx, root, "acme"), fault.Conflict)
		_, err = w.Documents.Delete(ctx, root, "acme", protocol.KindWorkspace, "app", protocol.DeleteRequest{Orphan: true})
		must(t, err)
		must(t, w.Organizations.DeleteOrganization(ctx, root, "acme"))
		_, err = w.Authenticate(ctx, token.Token)
		refused(t, "its token", err, fault.Unauthenticated)
		_, err = w.Organizations.CreateOrganization(ctx, root, protocol.OrganizationChange{Name: new("acme")})
		must(t, err)
	})
}
