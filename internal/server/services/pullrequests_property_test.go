package services_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/pullrequest"
	"furrow/internal/core/repository"
	"furrow/internal/forge"
)

var pullSeeds = flag.Int("pull-seeds", 1, "how many random histories of pull requests to play, on each database")

// storm is a random history of pull requests, at a forge and on servers that fail in every way.
type storm struct {
	*gitHost
	random *rand.Rand
	second *world
	// allowed has the heads that may be planned, and late the webhooks that have not been delivered.
	allowed map[string]bool
	late    []int
	edits   int
}

var stormRoots = []string{"alpha", "beta", "gamma"}

func TestPullRequestsLoseNothingAndPostNothingTwice(t *testing.T) {
	t.Parallel()
	for seed := range *pullSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			eachWorld(t, func(t *testing.T, w *world) {
				s := &storm{gitHost: w.hostRoots(following, stormRoots...), allowed: map[string]bool{}}
				s.random = rand.New(rand.NewPCG(uint64(seed), uint64(len(t.Name()))))
				s.second = w.another()
				s.serveFrom(s.second)
				s.serveFrom(w)
				for range 60 {
					s.actAtForge()
					s.disturb()
					s.work()
					s.checkAlways()
				}
				s.calm()
				s.checkAtRest()
			})
		})
	}
}

func (s *storm) someChange() fileSet {
	s.edits++
	root := stormRoots[s.random.IntN(len(stormRoots))]
	switch s.random.IntN(8) {
	case 0:
		return fileSet{fmt.Sprintf("notes-%d.md", s.edits): "news"}
	case 1:
		return fileSet{root + "/main.tf": fmt.Sprint("fail ", s.edits)}
	case 2, 3:
		return rootDocument(root, fmt.Sprintf("vars: {v: %d}", s.edits))
	}
	return fileSet{root + "/main.tf": fmt.Sprint("# ", s.edits)}
}

func (s *storm) fails(head string) bool {
	return strings.Contains(strings.Join(slices.Collect(maps.Values(s.proposals[head].changes)), ""), "fail")
}

// actAtForge has a person do something. Its webhook may be lost, repeated or late.
func (s *storm) actAtForge() {
	number := s.random.IntN(len(s.heads)+1) + 1
	if number > len(s.heads) || s.forge.Peek(number).State == forge.Merged {
		fork := s.random.IntN(3) == 0
		number = s.openAs(s.writer, fork, s.someChange())
		s.allowed[s.heads[number]] = !fork
	} else {
		s.actOn(s.forge.Peek(number))
	}
	for range s.random.IntN(3) {
		s.late = append(s.late, number)
	}
	s.random.Shuffle(len(s.late), func(i, j int) { s.late[i], s.late[j] = s.late[j], s.late[i] })
	for len(s.late) > 0 && s.random.IntN(4) > 0 {
		s.tell(s.late[0])
		s.late = s.late[1:]
	}
}

func (s *storm) actOn(pull forge.PullRequest) {
	n := pull.Number
	switch choice := s.random.IntN(10); {
	case pull.State == forge.Closed:
		s.forge.Edit(n, func(p *forge.PullRequest) { p.State = forge.Open })
	case pull.BaseBranch != "main":
		s.forge.Edit(n, func(p *forge.PullRequest) { p.BaseBranch = "main" })
	case choice < 3:
		s.allowed[s.push(n, s.writer, s.someChange())] = !pull.Fork
	case choice == 3:
		s.forge.Edit(n, func(p *forge.PullRequest) { p.State = forge.Closed })
	case choice == 4:
		s.forge.Edit(n, func(p *forge.PullRequest) { p.BaseBranch = "release" })
	case choice == 5:
		for _, comment := range s.forge.OwnComments(n) {
			s.forge.DeleteComment(n, comment.ID)
		}
	case !s.allowed[pull.Head] && choice < 8:
		s.forge.Say(n, s.stranger, pullrequest.AllowCommand(pull.Head))
	case !s.allowed[pull.Head]:
		s.forge.Say(n, s.writer, pullrequest.AllowCommand(pull.Head))
		s.allowed[pull.Head] = true
	case s.conflict(s.tip, pull.Head) == "" && !s.fails(pull.Head):
		s.merge(n)
	}
}

func (s *storm) disturb() {
	switch s.random.IntN(16) {
	case 0:
		s.forge.Fail(&forge.Error{Kind: forge.ErrDown})
	case 1:
		s.forge.Fail(&forge.Error{Kind: forge.ErrRateLimited, RetryAt: s.Now().Add(time.Minute)})
	case 2, 3, 4:
		s.forge.LoseAnswer([]string{"CreateComment", "EditComment", "SetStatus"}[s.random.IntN(3)])
	case 5:
		s.dieAtAWrite()
	default:
		s.forge.Fail(nil)
	}
}

// fatal is a forge whose client's server dies as soon as a write has had its effect.
type fatal struct {
	forge.Forge
	die func()
}

func (f fatal) CreateComment(ctx context.Context, number int, body string) (forge.Comment, error) {
	defer f.die()
	return f.Forge.CreateComment(ctx, number, body)
}

func (f fatal) SetStatus(ctx context.Context, pull forge.PullRequest, status forge.Status) error {
	defer f.die()
	return f.Forge.SetStatus(ctx, pull, status)
}

func (s *storm) dieAtAWrite() {
	doomed := s.another()
	doomed.URL = s.URL
	doomed.PullRequests.Connect = func(repository.Spec, map[string]string, func() time.Time) (forge.Forge, error) {
		return fatal{s.forge, sync.OnceFunc(func() { doomed.store.Close() })}, nil
	}
	// A server without its database fails at every step, and records nothing more.
	_ = doomed.PullRequests.WorkDue(s.t.Context())
	doomed.store.Close()
}

// work lets a little time pass, has two servers take turns at once, and does a few jobs.
func (s *storm) work() {
	s.elapsed.Add(int64(time.Duration(s.random.IntN(25)) * time.Second))
	together(s.t,
		func() error { return s.PullRequests.WorkDue(s.t.Context()) },
		func() error { return s.second.PullRequests.WorkDue(s.t.Context()) })
	for range s.random.IntN(7) {
		if j := s.nextJob(); j != nil {
			s.do(j)
		}
	}
}

func (s *storm) calm() {
	s.forge.Fail(nil)
	for _, d := range []time.Duration{5 * time.Minute, time.Hour, 5 * time.Minute, 5 * time.Minute, 5 * time.Minute} {
		s.wait(d)
	}
}

func (s *storm) checkAlways() {
	s.t.Helper()
	for number := range s.heads {
		if comments := s.forge.OwnComments(number); len(comments) > 1 {
			s.t.Fatalf("#%d has %d comments", number, len(comments))
		}
	}
	for _, head := range s.merges {
		equal(s.t, "whether a head that was fetched had been allowed", s.allowed[head], true)
	}
	for head := range s.proposals {
		statuses := s.forge.Statuses(head)
		for i, status := range statuses {
			if i > 0 && statuses[i-1].Shows(status) {
				s.t.Fatalf("commit %s got the same status twice: %+v", head, status)
			}
			if status.State == forge.Success && (!s.allowed[head] || s.fails(head)) {
				s.t.Fatalf("commit %s has passed, and must not: %+v", head, status)
			}
		}
	}
}

func (s *storm) checkAtRest() {
	s.t.Helper()
	s.checkAlways()
	open := 0
	for number, head := range s.heads {
		pull := s.forge.Peek(number)
		file := slices.Collect(maps.Keys(s.proposals[head].changes))[0]
		root, _, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(file, "furrow/"), ".yaml"), "/")
		if pull.State == forge.Open {
			open++
		}
		switch {
		case pull.State == forge.Merged && s.statusOf(number).State == forge.Success && slices.Contains(stormRoots, root):
			comment := s.wantShown(number, forge.Success, root)
			equal(s.t, "whether a merge's result is shown in "+comment, strings.Contains(comment, "applied"), true)
		case pull.State != forge.Open || pull.BaseBranch != "main":
		case !s.allowed[head]:
			s.wantShown(number, forge.Pending, pullrequest.AllowCommand(head))
		case s.conflict(s.tip, head) != "":
			s.wantShown(number, forge.Failure, "conflicts in "+file)
		case s.fails(head):
			s.wantShown(number, forge.Failure, root, head[:7])
		case slices.Contains(stormRoots, root):
			s.wantShown(number, forge.Success, root, head[:7])
		default:
			equal(s.t, "the status when nothing is affected", s.statusOf(number).State, forge.Success)
		}
	}
	status := s.wantRepository("")
	equal(s.t, "the forge's error", status.ForgeError, "")
	equal(s.t, fmt.Sprintf("the number of %+v", status.PullRequests), len(status.PullRequests), open)
	writes := s.forgeWrites()
	for number := range s.heads {
		s.tell(number)
	}
	s.wait(2 * time.Hour)
	equal(s.t, "the writes when nothing has happened", s.forgeWrites()-writes, 0)
	equal(s.t, "the sources that are left", s.backedUpSources(), 1)
}
