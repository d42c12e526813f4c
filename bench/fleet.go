package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

var (
	fleetSize    = flag.Int("workspaces", 1000, "how many workspaces the fleet has")
	fleetMinutes = flag.Int("minutes", 10, "for how long the fleet is watched, up to 25")
)

const fiveFiles = `
variable "dir" {}
resource "local_file" "f" {
  count    = 5
  filename = "${var.dir}/${terraform.workspace}/${count.index}"
  content  = "file ${count.index}"
}
`

// fleet checks many small workspaces every minute, and plans from the stock CLI meanwhile.
func fleet(l *lab) []figure {
	s := l.startServer()
	defer s.stop()
	cli := l.cloudWorkspace(s, "tofu")
	plan := []string{"tofu", "plan", "-var=round=0"}
	idle, _ := medianCost(cli, 5, plan...)
	l.startFleet(s)

	log.Printf("%s: watching for %d minutes", time.Now().Format(time.TimeOnly), *fleetMinutes)
	start, cpu := time.Now(), s.cpu()
	var busy, sizes []float64
	for end := start.Add(
		time.Duration(*fleetMinutes) * time.Minute,
	); time.Now().Before(end); time.Sleep(20 * time.Second) {
		wall, _ := cli.cost(plan...)
		busy = append(busy, wall)
		sizes = append(sizes, s.megabytes())
	}
	end, cores := time.Now(), (s.cpu()-cpu)/time.Since(start).Seconds()

	var late []float64
	replays := 0
	for _, ws := range s.workspaces() {
		for _, c := range ws.Status.Sync.History {
			if c.Verdict != workspace.Clean {
				panic(fmt.Sprintf("%s was not clean: %+v", ws.Metadata.Name, c))
			}
			if c.Due.After(start) && c.Due.Before(end) {
				late = append(late, c.Began.Sub(c.Due).Seconds())
				if c.Method == workspace.ByReplay {
					replays++
				}
			}
		}
	}
	log.Printf("%d checks in %.0f s, %d by replay, on %.2f cores", len(late), end.Sub(start).Seconds(), replays, cores)
	// A check that never happened is as late as can be.
	for len(late) < *fleetSize**fleetMinutes {
		late = append(late, end.Sub(start).Seconds())
	}
	slices.Sort(late)
	name, fifth := fmt.Sprintf("%d workspaces: ", *fleetSize), max(len(sizes)/5, 1)
	return []figure{
		{name + "99th percentile of a check's delay", late[len(late)*99/100], 5, "s", 1},
		{
			name + "the server's size, last fifth against first", median(sizes[len(sizes)-fifth:]),
			median(sizes[:fifth]), "MB", 1.1,
		},
		{name + "remote `tofu plan`, against idle", median(busy), idle, "s", 1.3},
	}
}

// startFleet converges the workspaces, then schedules their checks, and waits until each has been replayed.
func (l *lab) startFleet(s server) {
	sh := l.shell(s.env)
	var documents strings.Builder
	for i := range *fleetSize {
		fmt.Fprintf(&documents, "---\n{apiVersion: furrow/v1, kind: Workspace, metadata: {name: f%d, labels: {fleet: "+
			"x}}, spec: {module: %q, vars: {dir: %q}, profiles: [p]}}\n", i, fiveFiles, filepath.Join(l.dir, worldDir))
	}
	for _, step := range []struct{ profile, workspaces string }{
		{"{}", documents.String()}, {"{sync: {enabled: true, period: 1m}}", ""},
	} {
		log.Printf("%s: applying the fleet with the profile %s", time.Now().Format(time.TimeOnly), step.profile)
		sh.write(
			"fleet.yaml",
			"{apiVersion: furrow/v1, kind: Profile, metadata: {name: p}, spec: "+step.profile+"}\n"+step.workspaces,
		)
		sh.run("furrow", "apply", "-f", "fleet.yaml", "--wait")
	}
	cold := func(ws protocol.Workspace) bool {
		return ws.Status.Sync == nil || ws.Status.Sync.Method != workspace.ByReplay
	}
	for deadline := time.Now().Add(30 * time.Minute); slices.ContainsFunc(
		s.workspaces(), cold,
	); time.Sleep(5 * time.Second) {
		if time.Now().After(deadline) {
			panic("some workspaces are never checked by replay")
		}
	}
}

func (s server) workspaces() []protocol.Workspace {
	return must(protocol.List[protocol.Workspace](
		context.Background(), s.client, protocol.KindWorkspace, []string{"fleet=x"},
	))
}
