package services_test

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/repository"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

const infraURL = "https://git.example/acme/infra.git"

func repositoryDocuments(spec repository.Spec) protocol.Documents {
	return protocol.Documents{
		Repositories: []protocol.Repository{{Header: header(protocol.KindRepository, "infra"), Spec: spec}},
	}
}

// branch is a repository that a world follows. Its worker hands in whatever the test has last committed.
type branch struct {
	*world
	files   map[string]string
	commits int
}

func declaration(kind, name, spec string) string {
	return fmt.Sprintf("apiVersion: furrow/v1\nkind: %s\nmetadata: {name: %s}\nspec: %s\n---\n", kind, name, spec)
}

func declares(name, fields string) map[string]string {
	return map[string]string{"furrow/" + name + ".yaml": declaration("Workspace", name, "{source: ../app, "+fields+"}")}
}

// followBranch follows a repository that has a module in app, and the given files.
func (w *world) followBranch(spec repository.Spec, files map[string]string) *branch {
	w.t.Helper()
	spec.URL = infraURL
	spec.Documents = "furrow/"
	must(w.t, w.tryApply(repositoryDocuments(spec)))
	b := &branch{world: w, files: map[string]string{"app/main.tf": "# 1"}}
	b.turn(0)
	b.commit(files)
	return b
}

func (w *world) turn(after time.Duration) {
	w.t.Helper()
	w.elapsed.Add(int64(after))
	must(w.t, w.Repositories.FollowDue(w.t.Context()))
	w.pass(0)
}

func (b *branch) revision() string { return fmt.Sprintf("%040d", b.commits) }

// commit changes some files, and lets the server find that. An empty text removes its file.
func (b *branch) commit(files map[string]string) {
	b.t.Helper()
	maps.Copy(b.files, files)
	maps.DeleteFunc(b.files, func(_, text string) bool { return text == "" })
	b.commits++
	_, err := b.Dispatch.Pushed(b.t.Context(), []string{infraURL})
	must(b.t, err)
	b.takeFetch().deliverFiles(b.revision(), b.files)
	b.turn(0)
}

func (w *world) wantRepository(reason workspace.Reason, texts ...string) *repository.Status {
	w.t.Helper()
	doc, err := w.Views.Repositories().Get(w.t.Context(), admin, org, "infra")
	must(w.t, err)
	if doc.Status.Reason != reason || doc.Status.Busy {
		w.t.Fatalf("the Repository is %s (%s), and not at rest with %q: %s",
			doc.Status.Phase, doc.Status.Reason, reason, doc.Status.Message)
	}
	w.wantTexts(doc.Status.Message, texts)
	return doc.Status
}

func (w *world) plansAndApplies(name string) run.Inputs {
	w.t.Helper()
	plan := w.take(protocol.JobPlan, name)
	plan.finish(planned(created))
	w.take(protocol.JobApply, name).apply()
	w.pass(0)
	return plan.Run.Inputs
}

func TestACommitsCodeAndDocumentsTakeEffectTogetherOrNotAtAll(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		b := w.followBranch(repository.Spec{}, declares("a", "vars: {v: 1}"))
		equal(t, "the applied commit", w.wantRepository("").Applied.Revision, b.revision())
		first := w.plansAndApplies("a")
		equal(t, "the directory", first.Subdir, "app")
		generation := w.print("a").Metadata.Generation

		b.commit(map[string]string{"app/main.tf": "# 2"})
		equal(t, "the revision after a commit of code", w.plansAndApplies("a").Revision, b.revision())
		equal(t, "the generation", w.print("a").Metadata.Generation, generation)
		good := b.revision()

		for _, broken := range []struct{ text, says string }{
			{declaration("Workspace", "a", "{sorce: ../app}"), "furrow/a.yaml:4: spec.sorce: unknown field"},
			{declaration("Workspace", "a", "{source: ../../app}"), "furrow/a.yaml:4: spec.source: ../../app"},
			{declaration("Profile", "p", "{}"), "furrow/a.yaml:1: Repository infra has no team"},
			{"# nothing\n", "no documents to apply"},
			{"", "furrow: the commit has no such directory"},
		} {
			b.commit(map[string]string{"app/main.tf": "# 3", "furrow/a.yaml": broken.text})
			status := w.wantRepository(repository.ReasonBrokenCommit, broken.says)
			equal(t, "the applied commit", status.Applied.Revision, good)
			equal(t, "the commit seen", status.Seen.Revision, b.revision())
			w.wantTexts(w.wantPhase("a", workspace.Ready).Message, []string{"Repository infra has not applied commit"})
			progress, err := w.Views.Progress(t.Context(), admin, org, protocol.ProgressRequest{Names: []string{"a"}})
			must(t, err)
			w.wantTexts(progress.Workspaces[0].Behind, []string{"`furrow get repository infra`"})
			w.wantNoJob()
		}

		b.commit(declares("a", "vars: {v: 2}"))
		mended := w.plansAndApplies("a")
		equal(t, "the message once the branch is applied", w.status("a").Message, "")
		equal(t, "the revision", mended.Revision, b.revision())
		equal(t, "the variable", string(mended.Vars["v"]), "2")
		equal(t, "the applies in the audit log", w.audited("repository.apply"), 3)
		equal(t, "the refusals in the audit log", w.audited("repository.refuse"), 5)

		answer, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindRepository, "infra", protocol.DeleteRequest{})
		must(t, err)
		w.wantTexts(strings.Join(answer.Warnings, "\n"), []string{"nothing is destroyed"})
		w.turn(time.Hour)
		must(t, w.Dispatch.QueueFetches(t.Context()))
		w.wantPhase("a", workspace.Ready)
		w.wantNoJob()
		equal(t, "the sources that are left", w.backedUpSources(), 0)
	})
}

func TestASourceThatSpellsOutTheFollowedBranchIsTheSameCommit(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := "{source: 'git@git.example:acme/infra//app?ref=main'}"
		b := w.followBranch(repository.Spec{Branch: "main"},
			map[string]string{"furrow/a.yaml": declaration("Workspace", "a", spec)})
		in := w.plansAndApplies("a")
		equal(t, "the code", in.Revision+"/"+in.Subdir, b.revision()+"/app")
		equal(t, "the sources", w.backedUpSources(), 1)
	})
}

func TestARefusedCommitIsAppliedOnceItsCauseIsMended(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.newProject("shop")
		w.lendDefault(admin, "shop")
		files := declares("a", "varsFrom: {v: {secret: db, key: k}}")
		maps.Copy(files, declares("b", "varsFrom: {v: {workspace: a, output: out}}"))
		b := w.followBranch(repository.Spec{Project: "shop"}, files)
		w.wantRepository(repository.ReasonRefused, "furrow/a.yaml:1: ", "no Secret db is lent")
		w.putSecret("db", map[string]string{"k": "v"}, "shop")
		w.turn(0)
		w.wantRepository("")
		w.plansAndApplies("a")
		equal(t, "the project", w.print("a").Spec.Project, "shop")
		w.plansAndApplies("b")

		w.newProject("bank")
		b.commit(declares("c", "project: bank"))
		w.wantRepository(repository.ReasonRefused, "furrow/c.yaml:4: spec.project")
	})
}

func TestARepositoryHasTheRightsThatItsTeamHasNow(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.teamCaller("platform", access.LevelRead, "shop")
		spec := repository.Spec{URL: infraURL, Documents: "furrow/", Team: "platform"}
		orgAdmin := w.teamCaller("admins", access.LevelRead, "shop")
		orgAdmin.Levels[orgAdmin.Member[0]] = access.LevelAdmin
		refused(t, "lending another team's rights", w.applyAs(orgAdmin, repositoryDocuments(spec)), fault.Forbidden)
		grant := func(level access.Level) {
			_, err := w.Teams.SetGrant(t.Context(), admin, org,
				protocol.GrantRequest{Team: "platform", Level: level, Project: "shop"})
			must(t, err)
			w.turn(time.Minute / 2)
		}

		b := w.followBranch(spec, declares("a", "project: shop"))
		w.wantRepository(repository.ReasonRefused, "furrow/a.yaml:1: ", "needs admin access")
		grant(access.LevelAdmin)
		w.plansAndApplies("a")
		must(t, w.applyAs(orgAdmin, repositoryDocuments(spec)))
		spec.Branch = "mine"
		refused(t, "another branch", w.applyAs(orgAdmin, repositoryDocuments(spec)), fault.Forbidden)

		grant(access.LevelRead)
		b.commit(map[string]string{"app/main.tf": "# 2"})
		w.wantRepository(repository.ReasonRefused, "needs write access")
		w.wantNoJob()
	})
}

func TestACommitCannotChangeOrPruneItsOwnRepository(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := repository.Spec{URL: infraURL, Documents: "furrow/", Team: "owners"}
		_, err := w.Documents.Apply(t.Context(), admin, org,
			protocol.ApplyRequest{Documents: repositoryDocuments(spec), Set: spec.ApplySet()})
		must(t, err)
		own := func(fields string) string {
			return declaration("Repository", "infra", "{url: '"+infraURL+"', documents: furrow/, team: owners"+fields+"}")
		}
		b := w.followBranch(spec,
			map[string]string{"furrow/r.yaml": own(""), "furrow/p.yaml": declaration("Profile", "p", "{}")})
		w.wantRepository("")
		b.commit(map[string]string{"furrow/r.yaml": own(", unattendedPrunes: true")})
		w.wantRepository(repository.ReasonBrokenCommit, "furrow/r.yaml:1: a commit cannot change")
		b.commit(map[string]string{"furrow/r.yaml": "", "furrow/p.yaml": declaration("Profile", "q", "{}")})
		equal(t, "the applied commit", w.wantRepository("").Applied.Revision, b.revision())
		_, err = w.Views.Profiles().Get(t.Context(), admin, org, "p")
		refused(t, "the pruned Profile", err, fault.NotFound)
	})
}

func TestAFollowedPruneWaitsUnlessTheRepositoryOptsOut(t *testing.T) {
	for _, unattended := range []bool{false, true} {
		t.Run(fmt.Sprint(unattended), func(t *testing.T) {
			eachWorld(t, func(t *testing.T, w *world) {
				files := declares("a", "approval: auto")
				files["furrow/idle.yaml"] = declaration("Workspace", "idle", "{}")
				b := w.followBranch(repository.Spec{UnattendedPrunes: unattended}, files)
				applied := w.plansAndApplies("a")
				b.commit(map[string]string{"furrow/a.yaml": "", "app/main.tf": ""})
				plan := w.take(protocol.JobPlan, "a")
				equal(t, "the code of the destroy", plan.Run.Inputs.Archive, applied.Archive)
				result := planned(run.Change{Address: "x.a", Action: run.Delete})
				result.Plan.Counts = run.Counts{Destroy: 1}
				plan.finish(result)
				if unattended {
					w.take(protocol.JobApply, "a")
					return
				}
				w.wantNoJob()
				w.wantTexts(w.status("a").Message, []string{"no longer declares this workspace"})
			})
		})
	}
}

func TestACommitThatDropsAnObserverStopsNoOtherWorkspace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		files := declares("a", "policy: observe")
		files["furrow/idle.yaml"] = declaration("Workspace", "idle", "{}")
		b := w.followBranch(repository.Spec{}, files)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		b.commit(map[string]string{"furrow/a.yaml": ""})
		equal(t, "the applied commit", w.wantRepository("").Applied.Revision, b.revision())
		w.wantNoJob()
		w.wantReason("a", "Drifted", "Under policy observe")
	})
}

func TestACommitThatLoosensApprovalApprovesNothing(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		b := w.followBranch(repository.Spec{}, declares("a", "approval: manual"))
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.wantPhase("a", workspace.NeedsApproval)
		b.commit(declares("a", "approval: auto"))
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.wantReason("a", "GuardWeakened", "A commit took away approval manual")
		w.wantNoJob()
	})
}

func TestSwitchingFromAnUploadToFollowingAppliesNoChangeUnasked(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		packed, digest := packFiles(t, map[string]string{"main.tf": "# 1"})
		must(t, w.Archives.Put(t.Context(), admin, org, digest, bytes.NewReader(packed)))
		uploaded := workspace.Spec{Source: "../app", Upload: &workspace.Upload{Digest: digest}}
		fromCheckout := func(spec workspace.Spec) error {
			_, err := w.Documents.Apply(t.Context(), admin, org, protocol.ApplyRequest{
				Documents: protocol.Documents{Workspaces: []protocol.Workspace{document("a", spec)}},
				Set:       "git.example/acme/infra.git/furrow",
			})
			return err
		}
		must(t, fromCheckout(uploaded))
		w.plansAndApplies("a")

		b := w.followBranch(repository.Spec{}, declares("a", ""))
		w.wantRepository("")
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.wantReason("a", "NowFollowed")

		printed := w.print("a").Spec
		must(t, fromCheckout(printed))
		printed.Upload.Subdir = "elsewhere"
		refused(t, "choosing the commit's code by hand", fromCheckout(printed), fault.Invalid)

		must(t, fromCheckout(uploaded))
		b.commit(map[string]string{"app/main.tf": "# 2"})
		equal(t, "the revision after the next commit", w.plansAndApplies("a").Revision, b.revision())
	})
}

func TestARepositorysTokenGoesOnlyToItsProjectsAndStartsNoRun(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.newProject("bank")
		w.lendDefault(admin, "bank")
		const source = "git@git.example:Acme/infra"
		commit, files := strings.Repeat("a", 40), map[string]string{"main.tf": "#"}
		w.declare("app", workspace.Spec{Source: source})
		w.takeFetch().deliverFiles(commit, files)
		w.plansAndApplies("app")

		w.putSecret("forge", map[string]string{"token": "one"})
		must(t, w.tryApply(repositoryDocuments(repository.Spec{URL: infraURL, Secret: "forge", Forge: repository.GitLab})))
		w.turn(time.Second)
		w.wantRepository("")
		w.putSecret("forge", map[string]string{"token": "two"})
		fetch := w.takeFetch()
		got := fetch.Fetch
		equal(t, "the fetch", got.Address.URL+" "+got.Git.Username+":"+got.Git.Password, infraURL+" oauth2:two")
		fetch.finish(run.Result{Outcome: run.Succeeded, Revision: commit})
		w.pass(0)
		w.wantPhase("app", workspace.Ready)
		w.wantNoJob()

		w.declare("calls-modules", module("m"))
		equal(t, "the token for modules", w.plansAndApplies("calls-modules").GitCredentials[0].Credentials.Password, "two")

		w.declare("other", workspace.Spec{Source: "git::" + infraURL, Project: "bank"})
		fetch = w.takeFetch()
		equal(t, "the token in another project's fetch", fetch.Fetch.Git.Password, "")
		fetch.deliverFiles(commit, files)
		equal(t, "the credentials in another project's run", len(w.plansAndApplies("other").GitCredentials), 0)

		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindSecret, "forge", protocol.DeleteRequest{})
		refused(t, "deleting its Secret", err, fault.Conflict)
	})
}
