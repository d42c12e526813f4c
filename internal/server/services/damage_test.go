package services_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/search"
	"furrow/internal/core/stage"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/retention"
	"furrow/internal/server/seal"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// sql changes the database behind the server's back.
func (w *world) sql(fn func(*sql.DB) error) {
	w.t.Helper()
	driver := "sqlite"
	if store.IsPostgres(w.address) {
		driver = "pgx"
	}
	db, err := sql.Open(driver, w.address)
	must(w.t, err)
	defer db.Close()
	must(w.t, fn(db))
}

// row is a sealed value: its table, and a condition that selects it.
type row struct{ table, where string }

// flip changes one byte of the first value that the row selects, and returns its label.
func (w *world) flip(random *rand.Rand, r row) (label string) {
	w.t.Helper()
	column, name := "body", "id"
	switch r.table {
	case "blobs":
		column, name = "data", "owner_id || '/' || name"
	case "log_chunks":
		column, name = "data", "run_id || '/' || phase || '@' || start"
	}
	w.sql(func(db *sql.DB) error {
		var sealed []byte
		query := fmt.Sprintf(`SELECT %s, %s FROM %s WHERE %s LIMIT 1`, name, column, r.table, r.where)
		if err := db.QueryRow(query).Scan(&label, &sealed); err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		sealed[random.IntN(len(sealed))] ^= byte(1 + random.IntN(255))
		_, err := db.Exec(fmt.Sprintf(`UPDATE %s SET %s = $1 WHERE %s = $2`, r.table, column, name), sealed, label)
		return err
	})
	return label
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(16, 1)) }

func (w *world) damage() (found []protocol.Damage) {
	w.t.Helper()
	verify, err := w.Mend.Verify(w.t.Context(), admin)
	must(w.t, err)
	must(w.t, verify(func(line protocol.Verification) error {
		if line.Damage != nil {
			found = append(found, *line.Damage)
		}
		return nil
	}))
	return found
}

func (w *world) wantDamage(labels ...string) {
	w.t.Helper()
	var got []string
	for _, d := range w.damage() {
		got = append(got, d.Record)
	}
	equal(w.t, "the damage", fmt.Sprint(got), fmt.Sprint(labels))
}

func (w *world) mend(label string, content []byte) {
	w.t.Helper()
	_, err := w.Mend.Mend(w.t.Context(), admin, protocol.MendRequest{Record: label, Content: content})
	must(w.t, err)
}

// work does every job as a worker would, until there is none. Only a check finds no changes.
func (w *world) work() {
	w.t.Helper()
	for range 50 {
		w.pass(0)
		must(w.t, w.Dispatch.QueueFetches(w.t.Context()))
		w.pass(0)
		j, err := w.tryClaim(true)
		must(w.t, err)
		switch {
		case j == nil:
			return
		case j.Fetch != nil:
			j.start().deliver(strings.Repeat("a1", 20), j.Fetch.Address.URL)
		default:
			j.do()
		}
	}
	w.t.Fatal("the jobs never end")
}

func (j *job) do() {
	j.w.t.Helper()
	ctx := j.w.t.Context()
	err := j.downloadTree(protocol.Configuration)
	if err == nil && j.Run.HasState {
		_, err = j.w.Dispatch.Download(ctx, j.lease, protocol.State)
	}
	if err != nil {
		j.finish(run.Result{Outcome: run.Failed, Message: err.Error()})
		return
	}
	j.start()
	must(j.w.t, j.w.Dispatch.AppendLog(ctx, j.lease, 0, []byte("a line\n")))
	switch {
	case j.Kind == protocol.JobApply:
		j.apply()
	case j.Run.Mode == run.Speculative:
		j.finish(planned())
	default:
		j.finish(planned(created))
	}
}

// goesOn requires that all that serves many workspaces still works.
func (w *world) goesOn() {
	w.t.Helper()
	ctx := w.t.Context()
	check := func(_ any, err error) {
		w.t.Helper()
		must(w.t, err)
	}
	check(w.Views.Workspaces().List(ctx, admin, org, "", nil))
	check(w.Views.Secrets().List(ctx, admin, org, "", nil))
	check(w.Views.Profiles().List(ctx, admin, org, "", nil))
	check(w.Views.PolicySets().List(ctx, admin, org, "", nil))
	check(w.Views.Notifications().List(ctx, admin, org, "", nil))
	check(w.Views.Fleet(ctx, admin, org, search.WorkspaceFilter{}, 0, 50))
	check(w.Views.Graph(ctx, admin, org))
	check(w.Views.SearchWorkspaces(ctx, admin, org, search.WorkspaceQuery{Limit: 50}))
	check(w.Views.OrganizationRuns(ctx, admin, org, search.RunQuery{Limit: 50}))
	check(w.Runs.RunQueue(ctx, admin, org, 0, 50))
	check(w.Pools.Pools(ctx, admin, org))
	check(w.Variables.VariableSets(ctx, admin, org))
	check(w.Organizations.Audit(ctx, admin, org, protocol.AuditQuery{}))
	check(w.Operations.Health(ctx, admin))
	check(w.Pruner.Prune(ctx))
	must(w.t, w.Outbox.Deliver(ctx))
	must(w.t, w.callTasks())
	must(w.t, w.Dispatch.ExpireLeases(ctx, func() bool { return true }))
	w.reclaimSlots(epoch)
	write, err := w.Operations.Backup(ctx, admin)
	must(w.t, err)
	must(w.t, write(io.Discard))
}

// victim is a workspace with one of everything, which has been applied twice and is checked hourly.
type victim struct {
	*world
	name string
	spec workspace.Spec
	set  authz.Ref
}

func (w *world) victim(name string) *victim {
	w.t.Helper()
	v := &victim{world: w, name: name, spec: synced("1h")}
	v.spec.Module = "# " + name
	v.spec.VarsFrom = map[string]workspace.Ref{"password": {Secret: name, Key: "password"}}
	v.putPassword()
	w.declare(name, v.spec)
	w.work()
	v.set = w.makeSet(name, protocol.VariableSetChange{Workspaces: protocol.TargetChange{Add: []string{name}}})
	v.setShared()
	v.setOwn()
	w.work()
	w.wantPhase(name, workspace.Ready)
	return v
}

func (v *victim) putPassword() { v.putSecret(v.name, map[string]string{"password": "dummy-password"}) }
func (v *victim) setShared()   { v.share(v.set, variable.Terraform, "shared", "1") }
func (v *victim) resume()      { v.act(v.name, protocol.Resume) }
func (v *victim) redeclare()   { v.declare(v.name, v.spec) }

func (v *victim) setOwn() {
	own := variable.Variable{Key: "own", Value: "1", Category: variable.Terraform}
	_, err := v.Variables.AddVariable(v.t.Context(), admin, ref(v.name), own, true)
	must(v.t, err)
}

// newest selects the workspace's newest row of a table that has seq.
func (v *victim) newest(table, condition string) string {
	return fmt.Sprintf(`(SELECT id FROM %s WHERE %s AND %s ORDER BY seq DESC LIMIT 1)`, table, v.owns(), condition)
}

func (v *victim) owns() string {
	return `workspace_id = (SELECT id FROM workspaces WHERE name = '` + v.name + `')`
}

func (v *victim) named(table string) row { return row{table, `name = '` + v.name + `'`} }
func (v *victim) lastRun() string        { return v.newest("runs", "NOT is_check") }
func (v *victim) lastState() string      { return v.newest("state_versions", "NOT pending") }

func blobOf(owner, name string) row {
	return row{"blobs", `owner_id = ` + owner + ` AND name = '` + name + `'`}
}

// approveAndWork approves the plan that waits, if one does.
func (v *victim) approveAndWork() {
	v.t.Helper()
	v.work()
	if r := v.status(v.name).Run; r != nil && r.Confirmable {
		must(v.t, v.Runs.ActOnRun(v.t.Context(), admin, r.ID, protocol.Approve))
		v.work()
	}
}

// damageCase damages one value. Its way out is --mend and then whatever else the remedy says.
type damageCase struct {
	name string
	// pick may first make what it picks.
	pick func(*victim) row
	// stops says that the workspace can no longer be checked.
	stops bool
	// instead is a way out other than a plain --mend.
	instead func(v *victim, label string)
	then    func(*victim)
}

func damageCases() []damageCase {
	return []damageCase{
		{name: "workspace", stops: true, pick: func(v *victim) row { return v.named("workspaces") }, then: func(v *victim) {
			v.redeclare()
			v.resume()
			v.work()
			v.wantPhase(v.name, workspace.NeedsApproval)
		}},
		{name: "secret", stops: true, pick: func(v *victim) row { return v.named("documents") },
			instead: func(v *victim, _ string) { v.putPassword() }},
		{name: "deleted-secret", stops: true, pick: func(v *victim) row { return v.named("documents") },
			then: (*victim).putPassword},
		{name: "variable", stops: true, pick: func(v *victim) row {
			return row{"variables", v.owns()}
		}, then: func(v *victim) {
			v.pass(0)
			v.wantNoJob()
			v.setOwn()
			v.resume()
		}},
		{name: "set", stops: true, pick: func(v *victim) row { return v.named("variable_sets") }, then: func(v *victim) {
			v.pass(0)
			v.wantNoJob()
			v.setShared()
			v.resume()
		}},
		{name: "ended-run", pick: func(v *victim) row { return row{"runs", "id = " + v.lastRun()} }},
		{name: "queued-run", stops: true, pick: func(v *victim) row {
			v.declare(v.name, module("queued"))
			return row{"runs", "id = " + v.lastRun()}
		}},
		{name: "inputs", stops: true, pick: func(v *victim) row { return blobOf(v.lastRun(), "inputs") }},
		{name: "changes", pick: func(v *victim) row { return blobOf(v.lastRun(), "changes") }},
		{name: "evidence", pick: func(v *victim) row {
			return blobOf(`(SELECT id FROM workspaces WHERE name = '`+v.name+`')`, "evidence")
		}},
		{name: "version", stops: true, pick: func(v *victim) row { return row{"state_versions", "id = " + v.lastState()} }},
		{name: "summary", pick: func(v *victim) row { return blobOf(v.lastState(), "summary") }},
		{name: "copied-state", stops: true, pick: func(v *victim) row { return blobOf(v.lastState(), "state") },
			instead: (*victim).mendFromCopy},
		{name: "lost-state", stops: true, pick: func(v *victim) row { return blobOf(v.lastState(), "state") },
			instead: (*victim).mendByRollback},
		{name: "archive", stops: true, then: (*victim).redeclare, pick: func(v *victim) row {
			var packed bytes.Buffer
			must(v.t, archive.PackFiles(&packed, map[string][]byte{"main.tf": []byte(v.spec.Module)}))
			return row{"blobs", `name = '` + archive.Digest(packed.Bytes()) + `'`}
		}},
		{name: "source", stops: true, pick: func(v *victim) row {
			v.spec.Module, v.spec.Source = "", "git::https://git.example/a.git"
			v.redeclare()
			v.work()
			return row{"sources", "TRUE"}
		}},
		{name: "log", pick: func(v *victim) row { return row{"log_chunks", "run_id = " + v.lastRun()} }},
		{name: "upload", pick: func(v *victim) row {
			v.upload(v.name, lifecycle.RunRequest{PlanOnly: true})
			v.work()
			return row{"config_versions", v.owns()}
		}},
		{name: "pool", pick: func(v *victim) row {
			_, err := v.Pools.CreatePool(v.t.Context(), admin, org, protocol.PoolChange{Name: new("spare")})
			must(v.t, err)
			return row{"pools", "TRUE"}
		}, then: func(v *victim) {
			change := protocol.PoolChange{AllWorkspaces: new(true)}
			_, err := v.Pools.UpdatePool(v.t.Context(), admin, authz.Ref{Org: org, Name: "spare"}, change)
			must(v.t, err)
		}},
		{name: "audit", pick: func(*victim) row { return row{"audit_events", "org_id <> ''"} }},
		{name: "ticket", pick: func(v *victim) row {
			_, _, err := v.SignIn.RegainAdmin(v.t.Context(), "operator")
			must(v.t, err)
			return row{"tickets", "TRUE"}
		}},
		{name: "delivery", pick: func(v *victim) row {
			v.receiver("hook", false)
			v.declare(v.name, module("told"))
			v.take(protocol.JobPlan, v.name).finish(run.Result{Outcome: run.Failed, Terminal: true})
			return row{"outbox", "seq = 1"}
		}},
	}
}

func (v *victim) mendFromCopy(label string) {
	ctx := v.t.Context()
	_, err := v.States.PullState(ctx, admin, ref(v.name), "")
	refused(v.t, "pulling the state", err, fault.Damaged)
	_, err = v.Mend.Mend(ctx, admin, protocol.MendRequest{Record: label, Content: stateFile(2, "another")})
	refused(v.t, "another state", err, fault.Invalid)
	current, err := v.States.CurrentState(ctx, admin, ref(v.name))
	must(v.t, err)
	v.mend(label, stateFile(current.Serial, current.RunID))
}

func (v *victim) mendByRollback(label string) {
	ctx := v.t.Context()
	_, err := v.Mend.Mend(ctx, admin, protocol.MendRequest{Record: label})
	refused(v.t, "deleting the current state", err, fault.Conflict)
	versions, err := v.States.StateVersions(ctx, admin, ref(v.name), 1, 1)
	must(v.t, err)
	_, err = v.States.Rollback(ctx, admin, ref(v.name), versions.Items[0].ID)
	must(v.t, err)
	v.mend(label, nil)
}

func TestAFlippedByteInAnyTableIsContainedFoundAndMended(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		random := seeded()
		w.Retention = usecase.Retention{Logs: day, Plans: day, States: day, Archives: day}
		// The key's row is read only as a store opens, which it then refuses to do.
		flipped := []string{"encryption_key"}
		for _, c := range damageCases() {
			t.Run(c.name, func(t *testing.T) {
				sub := *w
				sub.t = t
				flipped = append(flipped, sub.suffer(c, random))
			})
			if t.Failed() {
				return
			}
		}
		must(t, w.store.Dump(t.Context(), func(store.Snapshot) error { return nil }, func(b store.Batch) error {
			sealed := slices.ContainsFunc(b.Columns, func(c store.Column) bool { return c.Type == store.Bytes })
			if sealed && !slices.Contains(flipped, b.Table) {
				return fmt.Errorf("no case damages table %s", b.Table)
			}
			return nil
		}))
	})
}

// suffer goes through one case, and returns the table that it damaged.
func (w *world) suffer(c damageCase, random *rand.Rand) string {
	t := w.t
	v := w.victim(c.name)
	target := c.pick(v)
	serial := w.status(v.name).State.Serial
	label := w.flip(random, target)

	found := w.damage()
	w.wantDamage(label)
	equal(t, "whether the remedy names the record", strings.Contains(found[0].Remedy, "--mend "+label), true)

	w.declare("bystander", module("beside "+c.name))
	w.work()
	w.pass(90 * time.Minute)
	w.work()
	w.goesOn()
	w.wantPhase("bystander", workspace.Ready)
	if status := w.status(v.name); c.stops {
		said := status.Message
		if status.Sync != nil && status.Reason != workspace.ReasonDamaged {
			equal(t, "the verdict", status.Sync.Verdict == workspace.Clean, false)
			said = status.Sync.History[0].Message
		}
		equal(t, fmt.Sprintf("whether %q names the damage", said), strings.Contains(said, label), true)
	}
	_, err := w.Views.Overview(t.Context(), admin, ref(v.name))
	must(t, err)

	if c.instead != nil {
		c.instead(v, label)
	} else {
		w.mend(label, nil)
	}
	if c.then != nil {
		c.then(v)
	}
	w.wantDamage()
	w.silence(2 * time.Minute)
	v.approveAndWork()
	v.spec.Source, v.spec.Module = "", "# mended"
	v.redeclare()
	v.approveAndWork()
	status := w.wantPhase(v.name, workspace.Ready)
	equal(t, "whether the state goes on from where it was", status.State.Serial > serial, true)
	_, err = w.Documents.Delete(
		t.Context(), admin, org, protocol.KindWorkspace, v.name, protocol.DeleteRequest{Orphan: true},
	)
	must(t, err)
	return target.table
}

func TestAnApplyThatMeetsDamageKeepsItsStateAndIsNeverRepeated(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		v := w.victim("app")
		v.spec.Module = "# next"
		w.plan("app", v.spec)
		apply := w.take(protocol.JobApply, "app")
		w.flip(seeded(), v.named("documents"))
		equal(t, "whether the apply is interrupted", apply.heartbeat().Interrupt, false)
		apply.save(stateFile(9, "kept"))
		refused(t, "finishing", w.Dispatch.Finish(t.Context(), apply.lease, succeeded), fault.Damaged)
		w.silence(time.Hour)
		equal(t, "the reason", w.status("app").Reason, workspace.ReasonDamaged)

		v.putPassword()
		w.silence(2 * time.Minute)
		equal(t, "the serial", w.wantPhase("app", workspace.Held).State.Serial, 9)
		w.wantNoJob()
	})
}

func TestMendingARunOrAWorkspaceDuringAnApplyHoldsIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		for _, table := range []string{"runs", "workspaces"} {
			v := w.victim(table)
			w.plan(v.name, module("next"))
			w.take(protocol.JobApply, v.name)
			target := map[string]row{"runs": {table, "id = " + v.lastRun()}, "workspaces": v.named(table)}
			w.mend(w.flip(seeded(), target[table]), nil)
			w.pass(0)
			w.wantPhase(v.name, workspace.Held)
			_, err := w.States.Recovery(t.Context(), admin, ref(v.name))
			must(t, err)
			w.wantNoJob()
		}
	})
}

func TestADamagedPolicyIsNeverSkipped(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		rule := protocol.Documents{PolicySets: []protocol.PolicySet{{
			Header: header(protocol.KindPolicySet, "rule"),
			Spec: stage.PolicySet{
				Scope:    stage.Scope{Workspaces: []string{"app"}},
				Modules:  map[string]string{"p.rego": "package p"},
				Policies: []stage.Policy{{Name: "p", Query: "data.p.deny"}},
			},
		}}}
		must(t, w.tryApply(rule))
		w.flip(seeded(), row{"documents", "name = 'rule'"})
		refused(t, "a run", w.tryDeclare("app", module("1")), fault.Damaged)
		w.goesOn()

		must(t, w.tryApply(rule))
		w.declare("app", module("1"))
		equal(t, "the policy sets", len(w.take(protocol.JobPlan, "app").Run.Policies.Sets), 1)
	})
}

func TestNothingIsDestroyedOrDeletedThatADamagedWorkspaceMayNeed(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		w.converge("up", module("up"))
		w.putSecret("db", map[string]string{"password": "dummy-password"})
		for i := range 12 {
			w.converge("app", workspace.Spec{Module: fmt.Sprint("# ", i), VarsFrom: map[string]workspace.Ref{
				"a": {Workspace: "up", Output: "out"}, "b": {Secret: "db", Key: "password"},
			}})
		}
		label := w.flip(seeded(), row{"workspaces", "name = 'app'"})
		w.Retention = usecase.Retention{Logs: day, Plans: day, States: day, Archives: day}
		for range 2 {
			w.pass(2 * day)
			w.prunes(retention.Pruned{})
		}

		_, err := w.Documents.Delete(ctx, admin, org, protocol.KindSecret, "db", protocol.DeleteRequest{})
		refused(t, "deleting its Secret", err, fault.Damaged)
		_, err = w.Documents.Delete(ctx, admin, org, protocol.KindWorkspace, "app", protocol.DeleteRequest{})
		refused(t, "deleting it", err, fault.Damaged)
		_, err = w.States.CurrentStateForCLI(ctx, admin, ref("app"))
		refused(t, "its state", err, fault.Damaged)
		stranger := access.Caller{Kind: access.KindUser, ID: "user-x", Name: "x"}
		_, err = w.Workspaces.Workspace(ctx, stranger, authz.Ref{ID: label})
		refused(t, "a stranger's look", err, fault.NotFound)
		printed, err := w.Views.Workspaces().Get(ctx, admin, org, "app")
		must(t, err)
		_, err = w.Documents.Delete(ctx, admin, org, protocol.KindWorkspace, "up", protocol.DeleteRequest{})
		must(t, err)
		w.pass(time.Hour)
		w.wantNoJob()

		w.mend(label, nil)
		printed.Status = nil
		err = w.tryApply(protocol.Documents{Workspaces: []protocol.Workspace{printed}})
		equal(
			t, fmt.Sprintf("whether %q refuses the placeholder", err),
			strings.Contains(fmt.Sprint(err), "was damaged"), true,
		)
	})
}

func TestRetentionKeepsTheVersionsBeforeADamagedState(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		v := &victim{world: w, name: "app"}
		for i := range 12 {
			w.converge("app", module(fmt.Sprint(i)))
		}
		w.Retention = usecase.Retention{States: day}
		w.pass(2 * day)
		label := w.flip(seeded(), blobOf(v.lastState(), "state"))
		w.prunes(retention.Pruned{})
		v.mendFromCopy(label)
		w.prunes(retention.Pruned{States: 2})
	})
}

func TestAMissingStateFileIsDamageAndNotAnEmptyState(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("app", module("1"))
		w.sql(func(db *sql.DB) error {
			_, err := db.Exec(`DELETE FROM blobs WHERE name = 'state'`)
			return err
		})
		found := w.damage()
		equal(t, "the findings", len(found), 1)
		(&victim{world: w, name: "app"}).mendFromCopy(found[0].Record)
		w.wantDamage()
	})
}

func TestARunTriggerOfADamagedWorkspaceLetsItsSourceFinish(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		down := &victim{world: w, name: "down"}
		w.declare("up", workspace.Spec{})
		w.declare("down", workspace.Spec{})
		down.setOwn()
		_, err := w.Runs.CreateRunTrigger(t.Context(), admin, ref("down"), ref("up"))
		must(t, err)
		w.flip(seeded(), row{"variables", "TRUE"})
		id := w.upload("up", lifecycle.RunRequest{AutoApply: new(true)})
		w.work()
		equal(t, "the source's run", w.run(id).Status, run.Applied)
		equal(t, "the reason", w.status("down").Reason, workspace.ReasonDamaged)
	})
}

func TestEventsWaitForADamagedNotification(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.receiver("hook", false)
		w.flip(seeded(), row{"documents", "name = 'hook'"})
		w.declare("app", module("1"))
		w.take(protocol.JobPlan, "app").finish(run.Result{Outcome: run.Failed, Terminal: true})
		must(t, w.Outbox.Deliver(t.Context()))
		mended := w.receiver("hook", false)
		w.pass(2 * time.Minute)
		must(t, w.Outbox.Deliver(t.Context()))
		equal(t, "what was heard", mended.heard(), "app")
	})
}

func TestARestoreAndARotationGoOnPastDamage(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		whole, partly := w.victim("whole"), w.victim("partly")
		w.flip(seeded(), whole.named("workspaces"))
		w.flip(seeded(), partly.named("documents"))
		must(t, w.store.TreatAsRestored(ctx, w.Now(), w.Now()))
		_, err := w.Operations.PauseIfRestored(ctx)
		must(t, err)
		partly.putPassword()
		equal(t, "whether it is paused", w.status("partly").Paused, true)

		next := seal.NewKey([32]byte{2})
		st, err := store.Open(ctx, w.address, func(bool) (*seal.Ring, error) {
			return seal.NewRing(seal.NewKey([32]byte{1}), next), nil
		})
		must(t, err)
		defer st.Close()
		counts, err := st.Rotate(ctx, next)
		must(t, err)
		equal(t, "the values that were left", counts.Damaged, 1)
	})
}
