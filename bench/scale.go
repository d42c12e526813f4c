package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"furrow/internal/protocol"
)

var (
	scaleSize     = flag.Int("size", 100_000, "how many workspaces scale has")
	scaleBaseline = flag.Int("baseline-size", 10_000,
		"with how many workspaces scale compares the cost of a check; 0 for none")
	scalePeriod = flag.Duration("period", 5*time.Minute, "how often scale checks each workspace")
	scaleWindow = flag.Duration("window", 200*time.Second,
		"for how long scale measures with readers; it does for half as long without")
	scaleOutage = flag.Duration("outage", 15*time.Second,
		"for how long scale then stops the servers, to see how fast they catch up; 0 for not at all")
	scaleServers = flag.Int("servers", 1, "how many servers scale starts")
)

const (
	// checksPerPlan is the default of an hourly full plan, on a five-minute period.
	checksPerPlan = 12
	warmUp        = 10 * time.Second
	// mostDelay is the target for handing out a check.
	mostDelay = 5 * time.Second
)

// scale checks a great many workspaces on PostgreSQL, with simulated workers, while people read them.
func scale(l *lab) []figure {
	var baseline float64
	if *scaleBaseline > 0 {
		l.withInstallation(*scaleBaseline, func(in *installation) { baseline = in.costOfCheck() })
	}
	var figures []figure
	name := fmt.Sprintf("%d workspaces: ", *scaleSize)
	l.withInstallation(*scaleSize, func(in *installation) {
		start := time.Now()
		cost := in.costOfCheck()
		get, list := in.read()
		end := time.Now()
		time.Sleep(mostDelay)
		figures = []figure{
			{name + "99th percentile of a check's delay", in.delay(start, end), mostDelay.Seconds(), "s", 1},
			{name + "99th percentile of a get", get, 100, "ms", 1},
			{name + "99th percentile of a list", list, 100, "ms", 1},
		}
		if baseline > 0 {
			figures = append(figures, figure{
				fmt.Sprintf("%sCPU of a check, against %d", name, *scaleBaseline), cost, baseline, "ms", 1,
			})
		}
		if *scaleOutage > 0 {
			in.catchUp()
		}
	})
	return figures
}

// installation is a database, its servers and their workers, all at work.
type installation struct {
	db      postgres
	servers []server
	crew    *crew
	ids     []string
}

func (l *lab) withInstallation(size int, measure func(*installation)) {
	in := &installation{db: l.startPostgres()}
	defer in.db.stop()
	keyFile := filepath.Join(in.db.dir, "key")
	check(os.WriteFile(keyFile, fmt.Appendf(nil, "%064x\n", rand.Uint64()), 0o600))
	flags := []string{
		"--database", in.db.url, "--key-file", keyFile, "--workers", "0", "--full-plan-interval",
		(checksPerPlan * *scalePeriod).String(),
	}
	func() {
		s := l.startServer(flags...)
		defer s.stop()
		l.convergeOriginal(s)
	}()
	var epoch time.Time
	took := seconds(func() { in.ids, epoch = seed(in.db, keyFile, size) })
	log.Printf(
		"%s: seeded %d workspaces in %.0f s, as %.0f MB; the first is due in %.0f s",
		time.Now().Format(time.TimeOnly), size, took,
		in.db.number(`SELECT CAST(pg_database_size(current_database()) AS float8)`)/1e6, time.Until(epoch).Seconds(),
	)
	for range *scaleServers {
		s := l.startServer(flags...)
		defer s.stop()
		in.servers = append(in.servers, s)
	}
	in.crew = startCrew(in.servers)
	defer in.crew.dismiss()
	time.Sleep(max(time.Until(epoch), 0) + warmUp)
	measure(in)
	if failed := in.crew.failures.Load(); failed > 0 {
		panic(fmt.Sprintf("%d simulated jobs failed", failed))
	}
	if n := in.db.number(`SELECT CAST(COUNT(*) AS float8) FROM workspaces WHERE phase <> 'Ready'`); n > 0 {
		panic(fmt.Sprintf("%.0f workspaces are no longer Ready", n))
	}
}

// usage is counters at a moment. CPU is in seconds.
type usage struct {
	at                                          time.Time
	checks, plans, servers, database, load, wal float64
}

func (in *installation) usage() usage {
	var self syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &self))
	u := usage{
		at:       time.Now(),
		checks:   in.crew.checks(),
		plans:    float64(in.crew.plans.Load()),
		database: familyCPU(in.db.cmd.Process.Pid),
		load:     float64(self.Utime.Nano()+self.Stime.Nano()) / 1e9,
		wal:      in.db.walBytes(),
	}
	for _, s := range in.servers {
		u.servers += s.cpu()
	}
	return u
}

// report logs what has been used since then, and returns the checks, and the CPU of each in milliseconds.
func (in *installation) report(what string, then usage) (checks, cost float64) {
	now := in.usage()
	took, checks := now.at.Sub(then.at).Seconds(), now.checks-then.checks
	servers := now.servers - then.servers
	database := now.database - then.database
	load := now.load - then.load
	log.Printf("%s: %.0f checks a second for %.0f s, %.1f%% by plan, on %.2f cores; "+
		"each took %.2f ms of the servers, %.2f of PostgreSQL, %.2f of this program, and %.1f kB of WAL; "+
		"a server has %.0f MB",
		what, checks/took, took, 100*(now.plans-then.plans)/checks, (servers+database+load)/took,
		1000*servers/checks, 1000*database/checks, 1000*load/checks, (now.wal-then.wal)/checks/1000,
		in.servers[0].megabytes())
	return checks, 1000 * (servers + database) / checks
}

// costOfCheck has no readers, whose cost would weigh more on the fewer checks of a smaller installation.
func (in *installation) costOfCheck() float64 {
	in.db.resetStatements()
	then := in.usage()
	time.Sleep(*scaleWindow / 2)
	checks, cost := in.report("checks alone", then)
	in.db.logStatements(checks)
	return cost
}

// read returns the 99th percentiles of the native API, in milliseconds, and logs those of the other faces.
func (in *installation) read() (get, list float64) {
	client := in.servers[0].client
	browser := &http.Client{Jar: must(cookiejar.New(nil))}
	fetch := func(path string) {
		req := must(http.NewRequest(http.MethodGet, client.URL+path, nil))
		req.Header.Set("Authorization", "Bearer "+client.Token)
		resp, err := browser.Do(req)
		check(err)
		defer resp.Body.Close()
		must(io.Copy(io.Discard, resp.Body))
		if resp.StatusCode != http.StatusOK || resp.Request.URL.Path == "/login" {
			panic(fmt.Sprintf("GET %s: %s from %s", path, resp.Status, resp.Request.URL))
		}
	}
	fetch(must(client.CreateSignInLink(context.Background(), protocol.LinkRequest{})).Path)
	const workspaces = "/organizations/" + protocol.DefaultOrganization + "/workspaces"
	anyName := func() string { return cloneName(rand.N(len(in.ids))) }
	readers := []struct {
		name  string
		every time.Duration
		path  func() string
		took  []float64
	}{
		{name: "get", every: 50 * time.Millisecond, path: func() string {
			return protocol.NativeBase + workspaces + "/" + anyName()
		}},
		{name: "list", every: 500 * time.Millisecond, path: func() string {
			return protocol.NativeBase + workspaces + "?after=" + anyName()
		}},
		{name: "HCP list", every: 5 * time.Second, path: func() string { return "/api/v2" + workspaces }},
		{name: "fleet page", every: 10 * time.Second, path: func() string { return "/app/" + protocol.DefaultOrganization }},
	}
	in.db.resetStatements()
	then := in.usage()
	var reading sync.WaitGroup
	for i := range readers {
		r := &readers[i]
		r.took = make([]float64, max(*scaleWindow/r.every, 1))
		for n := range r.took {
			// A slow answer delays no later request, and so cannot hide how slow that would be.
			reading.Go(func() {
				time.Sleep(time.Duration(n)*r.every + rand.N(r.every))
				r.took[n] = 1000 * seconds(func() { fetch(r.path()) })
			})
		}
	}
	reading.Wait()
	checks, _ := in.report("with readers", then)
	in.db.logStatements(checks)
	for _, r := range readers {
		log.Printf("%s: %d requests, median %.1f ms, 99th percentile %.1f ms",
			r.name, len(r.took), median(r.took), percentile99(r.took))
	}
	return percentile99(readers[0].took), percentile99(readers[1].took)
}

func percentile99(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)*99/100]
}

// delay returns the 99th percentile of the seconds from a check's being due to a worker's having it.
// What was due comes from the schedule, so a check that never happened counts, as endlessly late.
func (in *installation) delay(start, end time.Time) float64 {
	in.crew.mu.Lock()
	defer in.crew.mu.Unlock()
	var late []float64
	schedule := scaleSync()
	for _, id := range in.ids {
		for due := schedule.Next(id, start); due.Before(end); due = schedule.Next(id, due) {
			delay, handed := math.Inf(1), in.crew.handed[id]
			if i := slices.IndexFunc(handed, func(at time.Time) bool { return !at.Before(due) }); i >= 0 {
				delay = handed[i].Sub(due).Seconds()
			}
			late = append(late, delay)
		}
	}
	log.Printf("delay: %d checks were due, median %.2f s, longest %.2f s", len(late), median(late), slices.Max(late))
	return percentile99(late)
}

// catchUp finds the highest rate, as that at which the servers work off the checks of an outage.
func (in *installation) catchUp() {
	signal := func(sig syscall.Signal) {
		for _, s := range in.servers {
			check(s.cmd.Process.Signal(sig))
		}
	}
	signal(syscall.SIGSTOP)
	time.Sleep(*scaleOutage)
	then := in.usage()
	signal(syscall.SIGCONT)
	const behind = `SELECT CAST(EXTRACT(epoch FROM now()) - LEAST((SELECT MIN(due_at) FROM workspaces), ` +
		`(SELECT MIN(queued_at) FROM jobs WHERE status = 'queued')) / 1000 AS float8)`
	for time.Sleep(time.Second); time.Since(then.at) < *scaleWindow; time.Sleep(time.Second) {
		if in.db.number(behind) < 3 &&
			in.db.number(`SELECT CAST(COUNT(*) AS float8) FROM jobs WHERE status = 'queued'`) < crewSize*crewSlots/2 {
			break
		}
	}
	in.report("catching up", then)
}
