package services_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/policies"
	"furrow/internal/server/store"
	"furrow/internal/server/workspaces"
)

var defaultPoolRef = ref(pool.DefaultName)

// lendDefault adds a project to those that may use the default pool.
func (w *world) lendDefault(c access.Caller, project string) {
	w.t.Helper()
	p, err := w.Pools.Pool(w.t.Context(), c, defaultPoolRef)
	must(w.t, err)
	must(w.t, w.changeLoans(c, protocol.PoolChange{Projects: new(append(p.Projects, project))}))
}

func (w *world) changeLoans(c access.Caller, change protocol.PoolChange) error {
	_, err := w.Pools.UpdatePool(w.t.Context(), c, defaultPoolRef, change)
	return err
}

func (w *world) newProject(name string) string {
	w.t.Helper()
	project, err := w.Organizations.CreateProject(w.t.Context(), admin, org, protocol.ProjectChange{Name: &name})
	must(w.t, err)
	return project.ID
}

// withDuty returns the caller as it would be if one of its teams had the duty.
func withDuty(c access.Caller, duty access.Right) access.Caller {
	c.Duties = map[string][]access.Right{c.Member[0]: {duty}}
	return c
}

func (w *world) applyAs(c access.Caller, docs protocol.Documents) error {
	_, err := w.Documents.Apply(w.t.Context(), c, org, protocol.ApplyRequest{Documents: docs})
	return err
}

func refusedWith(t *testing.T, what string, err error, text string) {
	t.Helper()
	if fault.CodeOf(err) == "" || !strings.Contains(err.Error(), text) {
		t.Fatalf("%s gave %v, want a refusal with %q", what, err, text)
	}
}

func packModule(t *testing.T, text string) []byte {
	t.Helper()
	var packed bytes.Buffer
	must(t, archive.PackFiles(&packed, map[string][]byte{"main.tf": []byte(text)}))
	return packed.Bytes()
}

func TestNoWorkOfANewProjectReachesTheDefaultPool(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		const command = "`furrow pool allow default --project 'New Team'`"
		projectID := w.newProject("New Team")
		w.declare("inline", workspace.Spec{Project: "New Team", Module: "#"})
		w.declare("fetched", workspace.Spec{Project: "New Team", Source: "git::https://git.example/a.git"})
		w.declare("cli", workspace.Spec{Project: "New Team"})
		w.wantReason("inline", "PoolRefused", command)
		w.wantReason("fetched", "PoolRefused", command)

		_, err := w.Runs.Plan(ctx, admin, ref("inline"))
		refusedWith(t, "a plan", err, command)
		w.sendConfig("cli")
		_, err = w.Runs.CreateRun(ctx, admin, ref("cli"), lifecycle.RunRequest{})
		refusedWith(t, "a run", err, command)
		_, err = w.Runs.CreateQuery(ctx, admin, ref("cli"), lifecycle.RunRequest{})
		refusedWith(t, "a query", err, command)
		tested, err := w.Workspaces.CreateModule(ctx, admin, org, protocol.NewModule{
			RegistryModule: workspace.RegistryModule{Name: "vpc", Provider: "aws"}, Project: "New Team",
		})
		must(t, err)
		w.sendConfig(tested.Name)
		_, err = w.Runs.CreateTestRun(ctx, admin, ref(tested.Name), lifecycle.RunRequest{}, run.TestOptions{})
		refusedWith(t, "a module's tests", err, command)

		// Keeping state needs no worker.
		w.declare("local", workspace.Spec{Project: "New Team", Execution: workspace.LocalExecution})
		_, err = w.States.AdoptState(ctx, admin, ref("local"), stateFile(1, "x"), "")
		must(t, err)
		w.wantPhase("local", workspace.Ready)

		w.converge("moved", synced("1h"))
		_, err = w.Workspaces.UpdateWorkspace(ctx, admin, ref("moved"), workspaces.SettingsChange{ProjectID: projectID})
		must(t, err)
		w.wantReason("moved", "PoolRefused", command)
		w.pass(3 * time.Hour)
		must(t, w.Dispatch.QueueFetches(ctx))
		w.wantNoJob()
	})
}

// sendConfig gives a workspace an uploaded configuration, and starts no run.
func (w *world) sendConfig(name string) {
	w.t.Helper()
	ctx := w.t.Context()
	cv, err := w.Runs.CreateConfigVersion(ctx, admin, ref(name), run.ConfigVersion{})
	must(w.t, err)
	body := bytes.NewReader(packModule(w.t, "#"))
	must(w.t, w.Runs.UploadConfig(ctx, admin, cv.ID, body))
}

func TestTheDefaultPoolIsLentAndWithdrawn(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		lead := w.teamCaller("leads", access.LevelAdmin, "shop")
		manager := withDuty(lead, access.ManagePools)
		all, none := protocol.PoolChange{AllWorkspaces: new(true)}, protocol.PoolChange{Projects: &[]string{}}
		w.newProject("new")
		w.declare("app", workspace.Spec{Project: "new", Module: "#"})
		refused(t, "a project admin's loan", w.changeLoans(lead, none), fault.Forbidden)
		refused(t, "a manager's loan to all", w.changeLoans(manager, all), fault.Forbidden)
		_, err := w.Pools.CreatePoolToken(t.Context(), manager, defaultPoolRef, protocol.PoolTokenRequest{})
		refused(t, "a manager's worker token", err, fault.Forbidden)

		w.lendDefault(manager, "new")
		w.pass(0)
		w.take(protocol.JobPlan, "app").finish(planned(created))
		apply := w.claim(protocol.JobApply, "app")
		must(t, w.changeLoans(admin, none))
		refused(t, "starting an apply after the loan ended", w.Dispatch.Start(t.Context(), apply.lease), fault.LeaseLost)
		w.wantReason("app", "PoolRefused")
		again := protocol.PoolChange{Projects: &[]string{"new"}}
		refused(t, "undoing a site admin's withdrawal", w.changeLoans(manager, again), fault.Forbidden)

		must(t, w.changeLoans(admin, all))
		w.pass(0)
		w.take(protocol.JobPlan, "app")
		w.newProject("later")
		w.declare("later", workspace.Spec{Project: "later", Module: "#"})
		w.claim(protocol.JobPlan, "later")
		must(t, w.changeLoans(manager, protocol.PoolChange{Excluded: &[]string{"later"}}))
		w.pass(0)
		w.wantReason("later", "PoolRefused", "`furrow pool allow default --workspace later`")
	})
}

func TestOnlyAnOrganizationsAdminNamesAPathOnAWorker(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		lead := w.teamCaller("leads", access.LevelAdmin, "shop")
		from := func(source string) workspace.Spec { return workspace.Spec{Project: "shop", Source: source} }
		for _, source := range []string{
			"git::file:///srv/theirs", "git::/srv/theirs", "git::file:///srv/%74heirs//app?ref=main",
			"hg::file:///srv/theirs", "hg::/srv/theirs",
		} {
			refusedWith(t, source, w.declareAs(lead, "app", from(source)), "a path on a worker")
		}
		// These name the machine of the CLI, which uploads them.
		for _, source := range []string{"/srv/theirs", "file:///srv/theirs", "file::/srv/theirs"} {
			refusedWith(t, source, w.declareAs(lead, "app", from(source)), "has no copy")
		}
		for _, source := range []string{"git::FILE:///srv/theirs", "git::file://localhost/srv/theirs", "git::../a"} {
			refused(t, source, w.declareAs(lead, "app", from(source)), fault.Invalid)
		}
		stack := protocol.Stack{Header: header(protocol.KindStack, "s")}
		stack.Spec.Workspaces = []workspace.Child{{Name: "child", Spec: from("git::file:///srv/theirs")}}
		err := w.applyAs(lead, protocol.Documents{Stacks: []protocol.Stack{stack}})
		refusedWith(t, "a stack", err, "a path on a worker")

		w.declare("app", from("git::file:///srv/ours"))
		must(t, w.declareAs(lead, "app", from("git::file:///srv/ours//app?ref=v2")))
		equal(t, "what is fetched", w.takeFetch().Fetch.Address.String(), "git::file:///srv/ours?ref=v2")
		err = w.declareAs(lead, "app", from("git::file:///srv/ours/../theirs"))
		refusedWith(t, "a path beside it", err, "a path on a worker")
	})
}

// storedWorkspace reads a workspace as it is stored.
func (w *world) storedWorkspace(name string) (ws *workspace.Workspace) {
	w.t.Helper()
	must(w.t, w.store.View(w.t.Context(), func(tx *store.Tx) error {
		owner, err := tx.OrganizationByName(org)
		if err != nil {
			return err
		}
		id, err := tx.WorkspaceID(owner.ID, name)
		if err != nil {
			return err
		}
		ws, err = tx.Workspace(id)
		return err
	}))
	return ws
}

func TestAnImposedTaskStaysAttached(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx, lead := t.Context(), w.teamCaller("leads", access.LevelAdmin, "shop")
		w.declare("app", workspace.Spec{Project: "shop"})
		change := policies.RunTaskChange{Name: new("scan"), URL: new("http://127.0.0.1:1/")}
		task, err := w.Policies.SaveRunTask(ctx, admin, authz.Ref{Org: org}, change)
		must(t, err)
		mandatory := policies.TaskTiming{Enforcement: run.Mandatory}
		own, err := w.Policies.Attach(ctx, lead, ref("app"), task.ID, mandatory)
		must(t, err)
		_, err = w.Policies.Reattach(ctx, lead, ref("app"), own.ID, nil)
		must(t, err)

		imposed, err := w.Policies.Attach(ctx, admin, ref("app"), task.ID, mandatory)
		must(t, err)
		_, err = w.Policies.Reattach(ctx, lead, ref("app"), imposed.ID, &mandatory)
		must(t, err)
		for what, when := range map[string]*policies.TaskTiming{
			"detaching": nil, "advisory": {Enforcement: run.Advisory}, "later": {Stages: []run.StageName{run.PreApply}},
		} {
			_, err = w.Policies.Reattach(ctx, lead, ref("app"), imposed.ID, when)
			refused(t, what, err, fault.Forbidden)
		}
		_, err = w.Workspaces.UpdateWorkspace(
			ctx, lead, ref("app"), workspaces.SettingsChange{Execution: workspace.LocalExecution},
		)
		refusedWith(t, "local execution", err, "mandatory run task scan")
	})
}

func (w *world) putSecret(name string, data map[string]string, projects ...string) {
	w.t.Helper()
	secret := protocol.Secret{Header: header(protocol.KindSecret, name)}
	secret.Spec = workspace.Secret{Data: data, Projects: projects}
	must(w.t, w.tryApply(protocol.Documents{Secrets: []protocol.Secret{secret}}))
}

func TestARunTaskNamesOnlyASecretThatIsLent(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		author := withDuty(w.teamCaller("scanners", access.LevelWrite, "shop"), access.ManageRunTasks)
		w.newProject("bank")
		key, data := &workspace.SecretKey{Secret: "s", Key: "k"}, map[string]string{"k": "http://127.0.0.1:1/"}
		apply := func(c access.Caller, spec stage.RunTask) error {
			spec.Scope, spec.Stages = everywhere, []run.StageName{run.PrePlan}
			task := protocol.RunTask{Header: header(protocol.KindRunTask, "scan"), Spec: spec}
			return w.applyAs(c, protocol.Documents{RunTasks: []protocol.RunTask{task}})
		}
		signed := stage.RunTask{URL: "http://127.0.0.1:1/a", HMACKey: key}
		elsewhere := stage.RunTask{URL: "http://127.0.0.1:1/b", HMACKey: key}
		missing := apply(author, signed)
		refused(t, "a Secret that does not exist", missing, fault.Forbidden)
		w.putSecret("s", data, "bank")
		refusedWith(t, "another project's key", apply(author, signed), missing.Error())
		refused(t, "another project's URL", apply(author, stage.RunTask{URLFrom: key}), fault.Forbidden)
		must(t, apply(admin, signed))
		must(t, apply(author, signed))
		refused(t, "sending it elsewhere", apply(author, elsewhere), fault.Forbidden)
		hook := protocol.Notification{Header: header(protocol.KindNotification, "hook")}
		hook.Spec.URLFrom = key
		err := w.applyAs(author, protocol.Documents{Notifications: []protocol.Notification{hook}})
		refused(t, "a Notification", err, fault.Forbidden)

		w.putSecret("s", data, "shop")
		must(t, apply(author, elsewhere))
		w.putSecret("s", data)
		must(t, apply(author, elsewhere))
		w.declare("app", module("a"))
		must(t, w.callTasks())
		if message := w.status("app").Message; !strings.Contains(message, "no longer lent") {
			t.Fatalf("after the loan ended, the status is %q", message)
		}
	})
}
