package services_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestAMendedWorkspaceKeepsItsUIDAndItsStatesPlace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declareBucket()
		for _, name := range []string{"linked", "released"} {
			w.declare(name, inBucket(""))
			w.take(protocol.JobPlan, name).finish(planned(created))
			w.take(protocol.JobApply, name).finish(run.Result{Outcome: run.Succeeded, State: ownState(1, "a")})
			before := w.storedWorkspace(name)
			if name == "released" {
				w.sql(func(db *sql.DB) error {
					_, err := db.Exec(`DELETE FROM links WHERE kind = 'uid'`)
					return err
				})
			}
			w.mend(w.flip(seeded(), row{"workspaces", "name = '" + name + "'"}), nil)
			w.declare(name, inBucket(""))
			w.act(name, protocol.Resume)
			equal(t, "the UID", w.storedWorkspace(name).UID, before.UID)
			equal(t, "the output", string(w.status(name).Outputs["o"]), `"a"`)
			equal(t, "the place", w.take(protocol.JobPlan, name).Run.Inputs.Backend.Location, before.State.Pinned.Location)
		}

		w.declare("unapplied", workspace.Spec{})
		uid := w.storedWorkspace("unapplied").UID
		w.mend(w.flip(seeded(), row{"workspaces", "name = 'unapplied'"}), nil)
		equal(t, "the UID with no run to tell it", w.storedWorkspace("unapplied").UID, uid)
	})
}

func TestAMendedWorkspaceHasItsOutputsForItsDependents(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("base", workspace.Spec{})
		w.push("base", 1, "vpc-1")
		w.converge("web", usingOut("base", ""))
		label := w.flip(seeded(), row{"workspaces", "name = 'base'"})
		says(t, w.wantPhase("web", workspace.Failed).Message, "workspace base", true)
		_, err := w.Runs.Plan(t.Context(), admin, ref("web"))
		refusedWith(t, "a plan", err, "workspace base")
		w.wantDamage(label)
		w.pass(0)
		equal(t, "the reason that lists show", w.storedWorkspace("web").Status.Reason, workspace.ReasonDamaged)

		w.mend(label, nil)
		w.act("base", protocol.Resume)
		w.pass(0)
		status := w.wantPhase("base", workspace.Ready)
		equal(t, "the output", string(status.Outputs["out"]), `"vpc-1"`)
		equal(t, "the resources", status.State.Resources, 1)
		equal(t, "what its dependent waits for", w.wantPhase("web", workspace.Ready).BlockedBy, "")
		w.wantNoJob()
	})
}

func TestAnOnlyStateIsMendedFromAReencodedCopy(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		v := &victim{world: w, name: "app"}
		w.declare("app", workspace.Spec{})
		w.push("app", 1, "a")
		label := w.flip(seeded(), blobOf(v.lastState(), "state"))
		says(t, w.damage()[0].Remedy, "state rollback", false)
		says(t, w.wantPhase("app", workspace.Failed).Message, "state of workspace app", true)
		_, err := w.Mend.Mend(ctx, admin, protocol.MendRequest{Record: label})
		refusedWith(t, "mending with no copy", err, "--orphan")
		for _, wrong := range [][]byte{stateFile(2, "a"), stateFile(1, "edited")} {
			_, err = w.Mend.Mend(ctx, admin, protocol.MendRequest{Record: label, Content: wrong})
			refused(t, "another state", err, fault.Invalid)
		}

		var reencoded bytes.Buffer
		must(t, json.Indent(&reencoded, stateFile(1, "a"), "", "  "))
		w.mend(label, reencoded.Bytes())
		w.wantDamage()
		w.pass(0)
		w.wantPhase("app", workspace.Ready)
		pulled, err := w.States.PullState(ctx, admin, ref("app"), "")
		must(t, err)
		equal(t, "the state", string(pulled), reencoded.String())

		w.push("app", 2, "b")
		w.flip(seeded(), blobOf(v.lastState(), "state"))
		says(t, w.damage()[0].Remedy, "state rollback app "+strings.TrimSuffix(label, "/state"), true)
		deleted, err := w.Documents.Delete(
			ctx, admin, org, protocol.KindWorkspace, "app", protocol.DeleteRequest{Orphan: true},
		)
		must(t, err)
		says(t, fmt.Sprint(deleted.Warnings), "state pull", false)
		says(t, fmt.Sprint(deleted.Warnings), "damaged", true)
	})
}

func TestADamagedDocumentIsHiddenLikeAMissingOne(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		member := w.teamCaller("shop", access.LevelAdmin, "shop")
		_, missing := w.Views.Secrets().Get(t.Context(), member, org, "db")
		w.putSecret("db", map[string]string{"password": "dummy-password"})
		w.flip(seeded(), row{"documents", "name = 'db'"})
		_, err := w.Views.Secrets().Get(t.Context(), member, org, "db")
		refusedWith(t, "a member's look", err, missing.Error())
		_, err = w.Views.Secrets().Get(t.Context(), admin, org, "db")
		refused(t, "an admin's look", err, fault.Damaged)
	})
}

func TestAWriteOutsideAnyRunIsShownAndAudited(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", workspace.Spec{})
		w.upload("app", autoApply)
		w.take(protocol.JobPlan, "app").finish(run.Result{Outcome: run.Failed, Message: "no"})
		says(t, w.status("app").Message, "changed nothing", true)
		w.push("app", 4, "made elsewhere")
		says(t, w.status("app").Message, "changed nothing", false)
		says(t, w.status("app").Message, "ada has written the state (serial 4)", true)
		events, err := w.Organizations.Audit(t.Context(), admin, org, protocol.AuditQuery{Action: "state.write"})
		must(t, err)
		says(t, events.Items[0].Detail, "no policy judged it", true)

		w.upload("app", autoApply)
		w.take(protocol.JobPlan, "app").finish(run.Result{Outcome: run.Failed, Message: "no"})
		says(t, w.status("app").Message, "has written", false)
	})
}
