package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
)

// What a simulated worker is like, and the workspaces that it pretends to check.
const (
	crewSize, crewSlots  = 32, 32
	replayTime, planTime = 200 * time.Millisecond, 2 * time.Second
	resources            = 20
	traceSize            = 4 << 10
)

// crew is workers that make the requests of real ones, and sleep where those would work.
type crew struct {
	stop    context.CancelFunc
	running sync.WaitGroup
	// plans and replays count the checks that have ended, and failures the jobs that could not.
	plans, replays, failures atomic.Int64

	mu sync.Mutex
	// handed holds when each workspace's checks were handed out, by its ID.
	handed map[string][]time.Time

	state, planJSON, trace, log []byte
}

func workerName(i int) string { return fmt.Sprintf("worker-%d", i%crewSize) }

// startCrew shares the workers out among the servers.
func startCrew(servers []server) *crew {
	ctx, stop := context.WithCancel(context.Background())
	c := &crew{stop: stop, handed: map[string][]time.Time{}, trace: make([]byte, traceSize)}
	rand.Read(c.trace)
	var items []string
	for i := range resources {
		items = append(
			items,
			fmt.Sprintf(`{"mode":"managed","type":"x","name":"r%d","instances":[{"attributes":{"id":%q,"text":%q}}]}`,
				i, rand.Text(), strings.Repeat("setting ", 60)),
		)
		c.log = fmt.Appendf(c.log, "x.r%d: Refreshing state... [id=%s]\n", i, rand.Text())
	}
	c.state = fmt.Appendf(nil,
		`{"version":4,"serial":1,"lineage":"l","outputs":{"id":{"value":"x","type":"string"}},"resources":[%s]}`,
		strings.Join(items, ","))
	c.planJSON = fmt.Appendf(nil, `{"format_version":"1.2","prior_state":%s,"planned_values":%[1]s}`, c.state)
	token := must(servers[0].client.CreateWorkerToken(ctx)).Token
	for i := range crewSize {
		client := &protocol.Client{
			URL:   servers[i%len(servers)].client.URL,
			Token: token,
			HTTP:  &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: crewSlots}},
		}
		c.running.Go(func() { c.work(ctx, client, workerName(i)) })
	}
	return c
}

func (c *crew) dismiss() {
	c.stop()
	c.running.Wait()
}

func (c *crew) checks() float64 { return float64(c.plans.Load() + c.replays.Load()) }

// work asks for one job at a time, while it has a free slot. It outlives an outage, as a real worker does.
func (c *crew) work(ctx context.Context, client *protocol.Client, name string) {
	slots := make(chan struct{}, crewSlots)
	for ctx.Err() == nil {
		slots <- struct{}{}
		job, err := client.Claim(ctx, protocol.ClaimRequest{Worker: name, Slots: crewSlots, Checks: true})
		if job == nil {
			<-slots
			if err != nil {
				sleep.For(ctx, 200*time.Millisecond)
			}
			continue
		}
		c.running.Go(func() {
			defer func() { <-slots }()
			if err := c.do(ctx, client.Lease(job), job); err != nil && ctx.Err() == nil && c.failures.Add(1) == 1 {
				log.Printf("a simulated %s failed: %v", job.Kind, err)
			}
		})
	}
}

func (c *crew) note(workspaceID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handed[workspaceID] = append(c.handed[workspaceID], time.Now())
}

func (c *crew) do(ctx context.Context, lease protocol.Lease, job *protocol.Job) error {
	if job.Kind != protocol.JobReplay {
		return c.doRun(ctx, lease, job)
	}
	c.note(job.Replay.WorkspaceID)
	if job.Replay.Trace == nil {
		if _, err := lease.Download(ctx, protocol.Trace); err != nil {
			return err
		}
	}
	sleep.For(ctx, replayTime)
	defer c.replays.Add(1)
	return lease.Finish(ctx, run.Result{Outcome: run.Succeeded})
}

func (c *crew) doRun(ctx context.Context, lease protocol.Lease, job *protocol.Job) error {
	beating, stop := context.WithCancel(ctx)
	defer stop()
	c.running.Go(func() {
		for beating.Err() == nil {
			_, _ = lease.Heartbeat(beating, protocol.Orders{}) // A lost lease fails the job's next request.
			sleep.For(beating, time.Second)
		}
	})
	result := run.Result{
		Outcome: run.Succeeded,
		Engine:  engine.Choice{Binary: "tofu", Version: "1.11.5"},
		Plan:    &run.Plan{},
	}
	var inputs []protocol.Artifact
	products := map[protocol.Artifact][]byte{protocol.PlanJSON: c.planJSON}
	switch {
	case job.Kind == protocol.JobApply:
		inputs = []protocol.Artifact{protocol.PlanArchive}
		products = map[protocol.Artifact][]byte{protocol.State: c.state}
		result.Plan = nil
	case job.Run.Trace:
		c.note(job.Run.WorkspaceID)
		defer c.plans.Add(1)
		inputs = append(inputs, protocol.State)
		products[protocol.Trace] = c.trace
	default:
		products[protocol.PlanArchive] = c.trace
		result.Plan = &run.Plan{
			HasChanges: true,
			Counts:     run.Counts{Add: 1},
			Changes:    []run.Change{{Address: "x.r0", Action: run.Create}},
		}
	}
	// Most of the code is in a worker's cache, so only its top directory is asked for.
	top := []tree.Digest{job.Trees[protocol.Configuration]}
	err := lease.GetObjects(ctx, protocol.Configuration, top, func(tree.Digest, io.Reader) error { return nil })
	if err != nil {
		return err
	}
	for _, name := range inputs {
		if _, err := lease.Download(ctx, name); err != nil {
			return err
		}
	}
	if err := lease.Start(ctx); err != nil {
		return err
	}
	for _, half := range [][2]int{{0, len(c.log) / 2}, {len(c.log) / 2, len(c.log)}} {
		sleep.For(ctx, planTime/2)
		if err := lease.AppendLog(ctx, int64(half[0]), c.log[half[0]:half[1]]); err != nil {
			return err
		}
	}
	for name, data := range products {
		if err := lease.Upload(ctx, name, data); err != nil {
			return err
		}
	}
	return lease.Finish(ctx, result)
}
