package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

var (
	previewSlots  = flag.Int("slots", 4, "the worker's slots in the benchmark previews, and the plain CLIs run at once")
	previewRounds = flag.Int("rounds", 3, "how often the benchmark previews opens each pull request")
)

const (
	// cloudRoot is one more root, with the 20 AWS resources of the benchmark aws20.
	cloudRoot = "cloud"
	// sharedModule is called by a quarter of the roots.
	sharedModule = "modules/shared/main.tf"
	callsShared  = "module \"shared\" {\n  source = \"../../modules/shared\"\n}\n"
)

// previews times pull requests on a real Gitea, from the webhook until the comment has the result.
func previews(l *lab) []figure {
	l, stopMoto := l.withMoto()
	defer stopMoto()
	p := l.servePullRequests()
	defer p.stop()

	// The first pull request has the worker fetch into an empty cache, which later ones do not pay for.
	p.compare("roots/"+measuredRoot+"/change.tf", []string{measuredRoot}, 1)
	size := fmt.Sprintf("%d roots", *monorepoRoots)
	cloud, cloudPlain := p.compare("roots/"+cloudRoot+"/change.tf", []string{cloudRoot}, *previewRounds)
	small, smallPlain := p.compare("roots/"+measuredRoot+"/change.tf", []string{measuredRoot}, *previewRounds)
	shared, sharedPlain := p.compare(sharedModule, p.callers, *previewRounds)
	onePlan := sharedPlain * float64(min(*previewSlots, len(p.callers))) / float64(len(p.callers))
	return []figure{
		{"Comment on a pull request for one of " + size + ", with 20 AWS resources", cloud, cloudPlain, "s", 1.5},
		{"The same for a root with 6 trivial resources", small, smallPlain, "s", 1.5},
		{fmt.Sprintf("Comment on a module that %d roots call", len(p.callers)), shared, sharedPlain, "s", 1},
		{"A run's wait for slots during that preview, against one plan", p.waitDuringPreview(), onePlan, "s", 1},
	}
}

// pullRequestServer is a server that follows a large repository on Gitea.
type pullRequestServer struct {
	server
	lab   *lab
	repo  *gitRepository
	forge *watchedForge
	// callers are the roots that call sharedModule.
	callers []string
}

func (l *lab) servePullRequests() *pullRequestServer {
	p := &pullRequestServer{lab: l, repo: l.newRepository()}
	documents := workspaceDocument(cloudRoot, "{source: ../roots/"+cloudRoot+"}")
	for i := range *monorepoRoots {
		name := fmt.Sprint("root-", i)
		documents += workspaceDocument(name, "{source: ../roots/"+name+"}")
		if i%4 == 1 {
			p.callers = append(p.callers, name)
		}
	}
	p.repo.commit(func(put func(string, []byte)) {
		putMonorepo(put, *monorepoRoots, *monorepoMegabytes)
		put("furrow/workspaces.yaml", []byte(documents))
		put("roots/"+cloudRoot+"/main.tf", must(os.ReadFile(filepath.Join("e2e", "testdata", "aws20", "main.tf"))))
		put("roots/"+cloudRoot+"/terraform.tfvars", []byte("name = \"shop\"\n"))
		put(sharedModule, changedFile(0))
		for _, name := range p.callers {
			put("roots/"+name+"/shared.tf", []byte(callsShared))
		}
	})
	p.server = l.startServer("--rate-limit", "0", "--poll-interval", "1h", "--max-upload", "900MiB",
		"--workers", strconv.Itoa(*previewSlots))
	p.forge = l.startForge(p.client.URL)
	p.forge.push(p.repo, "main")
	user := l.shell(p.env)
	user.write("repository.yaml", p.forge.documents())
	user.run("furrow", "apply", "-f", "repository.yaml", "--wait", "--timeout", "30m")
	return p
}

func (p *pullRequestServer) stop() {
	p.server.stop()
	p.forge.stop()
}

func changedFile(version int) []byte {
	return fmt.Appendf(nil, "resource \"terraform_data\" \"change\" {\n  input = %d\n}\n", version)
}

// propose pushes a new branch that changes one file.
func (p *pullRequestServer) propose(file string) (branch string) {
	branch = fmt.Sprint("change-", p.repo.commits)
	p.repo.commitTo(branch, func(put func(string, []byte)) { put(file, changedFile(p.repo.commits)) })
	p.forge.push(p.repo, branch)
	return branch
}

// compare returns the median seconds until a pull request that changes the file has its comment, and those that the
// plain CLI takes to plan the affected roots. The two take turns.
func (p *pullRequestServer) compare(file string, affected []string, rounds int) (comment, plain float64) {
	var comments, plains []float64
	for range rounds {
		branch := p.propose(file)
		pull := p.forge.open(branch)
		comments = append(comments, pull.awaitResult().Seconds())
		pull.requireComment(affected)
		pull.close()
		plains = append(plains, p.plainPlans(branch, affected))
	}
	return median(comments), median(plains)
}

// plainPlans times init and plan of the roots, as many at once as there are slots. The checkout and each root's state
// are in place beforehand, and are not timed.
func (p *pullRequestServer) plainPlans(branch string, roots []string) float64 {
	checkout := p.lab.shell(p.lab.env)
	defer os.RemoveAll(checkout.dir)
	checkout.run("git", "clone", "--quiet", "--branch", branch, p.repo.dir, ".")
	waiting := make(chan shell, len(roots))
	for _, name := range roots {
		root := shell{filepath.Join(checkout.dir, "roots", name), checkout.env}
		root.write("terraform.tfstate", string(must(p.client.PullState(context.Background(), name, ""))))
		waiting <- root
	}
	close(waiting)
	return seconds(func() {
		var slots sync.WaitGroup
		for range *previewSlots {
			slots.Go(func() {
				for root := range waiting {
					root.run("tofu", "init", "-input=false")
					if plan := root.run("tofu", "plan", "-input=false"); !strings.Contains(plan, "terraform_data.change") {
						panic("the plain plan lacks the change:\n" + plan)
					}
				}
			})
		}
		slots.Wait()
	})
}

// waitDuringPreview asks for a run while the plans of a large preview are queued, and returns the seconds that its plan
// and its apply spent in the queue.
func (p *pullRequestServer) waitDuringPreview() float64 {
	ctx := context.Background()
	pull := p.forge.open(p.propose(sharedModule))
	p.awaitPlanning(pull)
	id := must(p.client.RequestRun(ctx, measuredRoot, protocol.RunOptions{})).Status.Request.RunID
	pull.awaitResult()
	pull.close()
	requested := must(p.client.Run(ctx, id))
	for ; !requested.Done; requested = must(p.client.Run(ctx, id)) {
		time.Sleep(250 * time.Millisecond)
	}
	if requested.Status != run.Applied {
		panic(fmt.Sprintf("the run is %s: %s", requested.Status, requested.Message))
	}
	var queued time.Duration
	for i, event := range requested.Timeline {
		if event.Status == run.PlanQueued || event.Status == run.ApplyQueued {
			queued += requested.Timeline[i+1].At.Sub(event.At)
		}
	}
	return queued.Seconds()
}

// awaitPlanning waits until the pull request's preview has queued its plans.
func (p *pullRequestServer) awaitPlanning(pull watchedPullRequest) {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
		newest := must(p.client.Previews(context.Background(), 1))[0]
		switch {
		case int64(newest.PullRequest.Number) != pull.number:
		case newest.State == preview.Planning:
			return
		case !newest.EndedAt.IsZero():
			panic("the preview ended before a run could be asked for; use more -roots")
		}
	}
	panic("the pull request got no preview")
}
