package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

var (
	monorepoRoots     = flag.Int("roots", 200, "root modules in the repository of the benchmarks monorepo and previews")
	monorepoMegabytes = flag.Int("megabytes", 30, "the size of that repository")
)

const (
	webhookSecret = "a-secret-for-the-benchmark"
	// measuredRoot is the root module that is changed and checked. Only it has a provider, so that the rest apply quickly.
	measuredRoot = "root-0"
)

// monorepo measures what a large repository costs one of its roots, against a repository with that root alone.
func monorepo(l *lab) []figure {
	return append(commitCosts(l), memoryGrowth(l))
}

func commitCosts(l *lab) []figure {
	const readmeCommits, pushes, replayRounds, replaysInRound = 5, 15, 4, 100
	large := l.serveRepository(*monorepoRoots, *monorepoMegabytes, *monorepoRoots)
	defer large.stop()
	alone := l.serveRepository(1, 0, 1)
	defer alone.stop()

	runs, stored := large.countRuns(), large.storedMegabytes()
	for range readmeCommits {
		large.changeReadme()
	}
	readmeStored := (large.storedMegabytes() - stored) / readmeCommits
	readmeRuns := large.countRuns() - runs

	// The two take turns, so that whatever else the machine does costs both alike.
	var waits, waitsAlone []float64
	for range pushes {
		waits = append(waits, large.changeRoot())
		waitsAlone = append(waitsAlone, alone.changeRoot())
	}
	rootRuns := large.countRuns() - runs - readmeRuns
	var replay, replayAlone float64
	for range replayRounds {
		replay += large.checkCPU(measuredRoot, replaysInRound) / replayRounds
		replayAlone += alone.checkCPU(measuredRoot, replaysInRound) / replayRounds
	}
	size := fmt.Sprintf("%d roots in %d MB", *monorepoRoots, *monorepoMegabytes)
	return []figure{
		{"Runs for a commit to one root, " + size, rootRuns / pushes, 1, "runs", 1},
		{"Runs for a commit to a README", readmeRuns / readmeCommits, 1, "runs", 0},
		{"Stored by a commit to a README", readmeStored, 1, "MB", 1},
		{"CPU of a replay, against the module alone", replay, replayAlone, "s", 1.2},
		{"From a push to its plan's start, against the module alone", median(waits), median(waitsAlone), "s", 1.5},
	}
}

// memoryGrowth compares the peak memory of a server and its worker, for the same work on two sizes of repository.
func memoryGrowth(l *lab) figure {
	const times, workspaces = 10, 4
	peak := func(scale int) float64 {
		s := l.serveRepository(scale**monorepoRoots, scale**monorepoMegabytes, min(workspaces, *monorepoRoots))
		defer s.stop()
		s.changeReadme()
		s.changeRoot()
		s.checkCPU(measuredRoot, 1)
		used, _ := consumedBy(strconv.Itoa(s.cmd.Process.Pid))
		return used.megabytes
	}
	name := fmt.Sprintf("Peak memory of server and worker, %d MB against %d", times**monorepoMegabytes, *monorepoMegabytes)
	return figure{name, peak(times), peak(1), "MB", 1.5}
}

// repositoryServer is a server whose workspaces have applied the roots of one repository.
type repositoryServer struct {
	server
	repo *gitRepository
	user shell
	// names are those of the workspaces, and of their roots.
	names []string
}

func rootModule(name string, version int) []byte {
	module := fmt.Sprintf("module \"label\" {\n  source = \"../../modules/label\"\n  text = \"%s-%d\"\n}\n", name, version)
	if name == measuredRoot {
		module += "resource \"random_pet\" \"name\" {\n  count = 5\n}\n"
	}
	return []byte(module)
}

const labelModule = "variable \"text\" {}\nresource \"terraform_data\" \"label\" {\n  input = var.text\n}\n"

// putMonorepo adds roots that all call one module, and other files up to a size.
func putMonorepo(put func(string, []byte), roots, megabytes int) {
	put("README.md", []byte("# Infrastructure\n"))
	put("modules/label/main.tf", []byte(labelModule))
	for i := range roots {
		name := fmt.Sprint("root-", i)
		put("roots/"+name+"/main.tf", rootModule(name, 0))
	}
	putFiller(put, megabytes)
}

// serveRepository makes a repository, and applies some of its roots.
func (l *lab) serveRepository(roots, megabytes, workspaces int) *repositoryServer {
	s := &repositoryServer{repo: l.newRepository()}
	s.repo.commit(func(put func(string, []byte)) { putMonorepo(put, roots, megabytes) })
	withWebhook := &lab{dir: l.dir, env: append(slices.Clone(l.env), "FURROW_WEBHOOK_SECRET="+webhookSecret)}
	s.server = withWebhook.startServer("--rate-limit", "0", "--poll-interval", "1h", "--max-upload", "900MiB")
	s.user = l.shell(s.env)
	var documents strings.Builder
	for i := range workspaces {
		name := fmt.Sprint("root-", i)
		s.names = append(s.names, name)
		source := fmt.Sprintf("git::%s//roots/%s?ref=main", s.repo.url(), name)
		documents.WriteString(workspaceDocument(name, fmt.Sprintf("{source: %q, %s}", source, repairOnRequest)))
	}
	s.user.write("workspaces.yaml", documents.String())
	s.user.run("furrow", "apply", "-f", "workspaces.yaml", "--wait", "--timeout", "30m")
	return s
}

// push commits one file, and sends the webhook. It returns when that was sent, and the status in which the measured
// workspace has come to rest.
func (s *repositoryServer) push(name string, content []byte) (time.Time, *protocol.WorkspaceStatus) {
	revision := s.repo.commit(func(put func(string, []byte)) { put(name, content) })
	event := fmt.Sprintf(`{"project": {"git_http_url": %q}}`, s.repo.url())
	request := must(http.NewRequest(http.MethodPost, s.client.URL+"/hooks/git", strings.NewReader(event)))
	request.Header.Set("X-Gitlab-Token", webhookSecret)
	pushed := time.Now()
	answer, err := http.DefaultClient.Do(request)
	check(err)
	check(answer.Body.Close())
	if answer.StatusCode != http.StatusAccepted {
		panic("the webhook was answered with " + answer.Status)
	}
	for time.Since(pushed) < 5*time.Minute {
		// The run's timeline has the times, so asking more often would only get in the server's way.
		time.Sleep(250 * time.Millisecond)
		status := s.status(measuredRoot)
		if status.CurrentRevision == revision && status.Phase == workspace.Ready && !status.Busy {
			return pushed, status
		}
	}
	panic("commit " + revision + " did not take effect")
}

func (s *repositoryServer) changeReadme() {
	s.push("README.md", fmt.Appendf(nil, "# Infrastructure, edition %d\n", s.repo.commits))
}

// changeRoot commits to the measured root, and returns the seconds until a worker began its plan.
func (s *repositoryServer) changeRoot() float64 {
	pushed, status := s.push("roots/"+measuredRoot+"/main.tf", rootModule(measuredRoot, s.repo.commits))
	for _, event := range status.Run.Timeline {
		if event.Status == run.Planning && event.At.After(pushed) {
			return event.At.Sub(pushed).Seconds()
		}
	}
	panic("a commit to the root started no plan")
}

// countRuns waits until all the workspaces are at rest, and returns how many runs they have had.
func (s *repositoryServer) countRuns() (total float64) {
	const mostRuns = 100
	for _, name := range s.names {
		for s.status(name).Busy {
			time.Sleep(250 * time.Millisecond)
		}
		total += float64(len(must(s.client.Runs(context.Background(), name, mostRuns))))
	}
	return total
}

// storedMegabytes returns the size of a backup, which unlike that of the database's files counts no free space.
func (s *repositoryServer) storedMegabytes() float64 {
	file := filepath.Join(s.user.dir, "backup")
	s.user.run("furrow", "backup", "--data", filepath.Join(s.cmd.Dir, "data"), file)
	defer os.Remove(file)
	return float64(must(os.Stat(file)).Size()) / 1e6
}

func (s *repositoryServer) status(name string) *protocol.WorkspaceStatus {
	return must(protocol.Get[protocol.Workspace](context.Background(), s.client, protocol.KindWorkspace, name)).Status
}
