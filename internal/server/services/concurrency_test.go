package services_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// A declaration reads the clock at several points. Each round stops it at another, and has the result arrive there.
func TestNewDependentSeesItsUpstreamFinish(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		declarer := w.another()
		for point := 1; ; point++ {
			up, down := fmt.Sprint("up", point), fmt.Sprint("down", point)
			w.plan(up, module(up))
			apply := w.take(protocol.JobApply, up)
			apply.save(stateFile(1, up))

			readings, finished := 0, make(chan error, 1)
			declarer.Now = func() time.Time {
				readings++
				if readings == point {
					go func() { finished <- w.Dispatch.Finish(t.Context(), apply.lease, succeeded) }()
					w.awaitEndOrLock(finished)
				}
				return w.Now()
			}
			// The second workspace gives a point at which the first has read its upstream, and nothing is committed.
			must(t, declarer.tryApply(protocol.Documents{Workspaces: []protocol.Workspace{
				document(down, workspace.Spec{Module: "#", DependsOn: []string{up}}),
				document(down+"-next", workspace.Spec{}),
			}}))
			if readings < point {
				equal(t, "whether there was a point for each workspace", readings >= 2, true)
				return
			}
			must(t, <-finished)
			w.pass(0)
			w.take(protocol.JobPlan, down)
		}
	})
}

// awaitEndOrLock returns once a call has put its result in the channel, or waits for another's lock.
// SQLite has one writer, so there the call can only follow the transaction that is open.
func (w *world) awaitEndOrLock(result chan error) {
	if !store.IsPostgres(w.address) {
		return
	}
	ctx := w.t.Context()
	conn, err := pgx.Connect(ctx, w.address)
	must(w.t, err)
	defer conn.Close(ctx)
	const query = `SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`
	for waiting := 0; waiting == 0 && len(result) == 0; {
		must(w.t, conn.QueryRow(ctx, query).Scan(&waiting))
	}
}

func TestBlockedDeleteSeesItsDependentFollow(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("up", module("up"))
		w.converge("down", workspace.Spec{Module: "#", DependsOn: []string{"up"}})
		for _, step := range [][2]string{{"up", "BlockedByDependent false"}, {"down", "WaitingForDependents true"}} {
			_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, step[0], protocol.DeleteRequest{})
			must(t, err)
			w.pass(0)
			status := w.wantPhase("up", workspace.Deleting)
			equal(t, "why up waits, and whether it is busy", fmt.Sprint(status.Reason, " ", status.Busy), step[1])
		}
	})
}

// graph gives each workspace's upstreams.
type graph map[string][]string

func randomGraph(random *rand.Rand, size int) graph {
	g := graph{}
	for i := range size {
		name := fmt.Sprint("ws", i)
		g[name] = nil
		for _, up := range random.Perm(i)[:min(i, random.IntN(4))] {
			g[name] = append(g[name], fmt.Sprint("ws", up))
		}
	}
	return g
}

func (g graph) spec(name, version string) workspace.Spec {
	spec := workspace.Spec{
		Module:   "#",
		Vars:     map[string]json.RawMessage{"version": quoted(version)},
		VarsFrom: map[string]workspace.Ref{},
	}
	for _, up := range g[name] {
		spec.VarsFrom[up] = workspace.Ref{Workspace: up, Output: "out"}
	}
	return spec
}

// output is what a workspace gives once the whole graph is at the version.
func (g graph) output(name, version string) string {
	vars := map[string]json.RawMessage{"version": quoted(version)}
	for _, up := range g[name] {
		vars[up] = quoted(g.output(up, version))
	}
	return evaluate(vars)
}

// evaluate stands for a module whose output depends on all its variables.
func evaluate(vars map[string]json.RawMessage) string {
	return fmt.Sprint(crc32.ChecksumIEEE(fmt.Appendf(nil, "%s", vars)))
}

// cloud is what the applies have made.
type cloud struct {
	graph  graph
	mu     sync.Mutex
	exists map[string]bool
	serial int64
}

// apply makes or destroys a workspace's resource, and returns its state.
func (c *cloud) apply(j *protocol.RunJob) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serial++
	c.exists[j.WorkspaceName] = !j.Options.Destroy
	for name, upstreams := range c.graph {
		for _, up := range upstreams {
			if c.exists[name] && !c.exists[up] {
				return nil, fmt.Errorf("after the apply of %s, %s exists without %s", j.WorkspaceName, name, up)
			}
		}
	}
	if j.Options.Destroy {
		return state.Renumber(state.Blank("l"), c.serial, "l")
	}
	return stateFile(c.serial, evaluate(j.Inputs.Vars)), nil
}

// work does one job, if one comes.
func (c *cloud) work(ctx context.Context, w *world) error {
	claimed, err := w.Dispatch.Claim(ctx, worker, protocol.ClaimRequest{Protocol: protocol.WorkerProtocol, Worker: "w1"})
	if claimed == nil || err != nil {
		return err
	}
	j := w.hold(claimed)
	if err := w.Dispatch.Start(ctx, j.lease); fault.Is(err, fault.LeaseLost) {
		return nil
	} else if err != nil {
		return err
	}
	if j.Kind == protocol.JobPlan {
		return w.Dispatch.Finish(ctx, j.lease, planned(created))
	}
	raw, err := c.apply(j.Run)
	if err != nil {
		return err
	}
	if err := w.Dispatch.Upload(ctx, j.lease, protocol.State, bytes.NewReader(raw)); err != nil {
		return err
	}
	return w.Dispatch.Finish(ctx, j.lease, run.Result{Outcome: run.Succeeded})
}

// awaitAll waits until every workspace that is left is as wanted.
func (w *world) awaitAll(what string, want func(protocol.Workspace) bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		page, err := w.Views.Workspaces().List(w.t.Context(), admin, org, "", nil)
		must(w.t, err)
		left := slices.DeleteFunc(page.Items, want)
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) || w.t.Failed() {
			for _, ws := range left {
				w.t.Errorf("%s is not %s, but %s: %s", ws.Metadata.Name, what, ws.Status.Phase, ws.Status.Message)
			}
			w.t.FailNow()
		}
	}
}

// The clock stands still, so no timer can make up for a wake-up that is lost.
func TestRandomGraphConvergesAndIsDeleted(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		seed := rand.Uint64()
		t.Log("the graph's seed is", seed)
		random := rand.New(rand.NewPCG(seed, 0))
		g := randomGraph(random, 16)
		made := &cloud{graph: g, exists: map[string]bool{}}

		servers := []*world{w.open(), w.open()}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		for _, s := range servers {
			running.Go(func() { s.Run(ctx) })
			for range 3 {
				running.Go(func() {
					for ctx.Err() == nil {
						if err := made.work(ctx, s); err != nil && ctx.Err() == nil {
							t.Error(err)
						}
					}
				})
			}
		}
		// forAll has four people do something to all the workspaces, in no order.
		forAll := func(do func(s *world, name string) error) {
			names := slices.Sorted(maps.Keys(g))
			random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
			var people []func() error
			for share := range slices.Chunk(names, len(names)/4) {
				s := servers[len(people)%len(servers)]
				people = append(people, func() (err error) {
					for _, name := range share {
						err = errors.Join(err, do(s, name))
					}
					return err
				})
			}
			together(t, people...)
		}
		declare := func(version string) {
			forAll(func(s *world, name string) error { return s.tryDeclare(name, g.spec(name, version)) })
		}

		declare("1")
		declare("2")
		w.awaitAll("converged", func(ws protocol.Workspace) bool {
			return ws.Status.Phase == workspace.Ready && !ws.Status.Busy &&
				string(ws.Status.Outputs["out"]) == string(quoted(g.output(ws.Metadata.Name, "2")))
		})
		declare("3")
		forAll(func(s *world, name string) error {
			_, err := s.Documents.Delete(ctx, admin, org, protocol.KindWorkspace, name, protocol.DeleteRequest{})
			return err
		})
		w.awaitAll("gone", func(protocol.Workspace) bool { return false })
		made.mu.Lock()
		defer made.mu.Unlock()
		for name, exists := range made.exists {
			equal(t, "whether the resource of "+name+" is left", exists, false)
		}
	})
}
