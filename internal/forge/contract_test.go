package forge_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"furrow/internal/forge"
	"furrow/internal/testenv"
)

// A world is a host with one repository, as the people there use it. Each method returns once the host has caught up.
type world interface {
	client() forge.Forge
	addUser(login string, canWrite bool) forge.User
	// push adds a commit to a branch, or with force replaces the branch's commits, and returns it.
	push(as forge.User, branch string, force bool) string
	// branchAt makes a branch at a commit that was pushed before.
	branchAt(as forge.User, branch, commit string)
	open(as forge.User, branch, title string) int
	// openFromFork opens a pull request from a fork that Furrow cannot see.
	openFromFork(as forge.User, branch string) int
	review(as forge.User, number int, approve bool)
	dismiss(number int, reviewer forge.User)
	say(as forge.User, number int, body string)
	close(number int)
	merge(number int) string
}

func TestEveryForgeKeepsTheContract(t *testing.T) {
	for name, start := range map[string]func(*testing.T) world{
		"fake":       newFakeWorld,
		"gitea":      newGiteaWorld,
		"github":     func(t *testing.T) world { return newGitHub(t, withToken) },
		"github app": func(t *testing.T) world { return newGitHub(t, asApp) },
		"gitlab":     func(t *testing.T) world { return newGitLab(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := start(t)
			s := &story{t: t, world: w, forge: w.client()}
			s.openPullRequests()
			s.rights()
			s.comments()
			s.statuses()
			s.reviews()
			s.pushers()
			s.endings()
			if gitea, ok := w.(*giteaWorld); ok {
				gitea.particulars()
			}
		})
	}
}

// A story is one repository's history, told in steps, since each push costs a real host about a second.
type story struct {
	t     *testing.T
	world world
	forge forge.Forge

	author, helper, reviewer, reader forge.User
	// change has a commit of helper's. stacked has the same commit on another branch. outside is from reader's fork.
	change, stacked, outside int
	first                    string
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantKind(t *testing.T, what string, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("%s: got the error %v, want %v", what, err, kind)
	}
}

func (s *story) pull(number int) forge.PullRequest {
	s.t.Helper()
	pull, err := s.forge.PullRequest(s.t.Context(), number)
	testenv.Must(s.t, err)
	return pull
}

func (s *story) wantOpen(numbers ...int) {
	s.t.Helper()
	listed, err := s.forge.OpenPullRequests(s.t.Context())
	testenv.Must(s.t, err)
	var got []int
	for _, pull := range listed {
		got = append(got, pull.Number)
		alone := s.pull(pull.Number)
		pull.UpdatedAt = alone.UpdatedAt
		equal(s.t, "a listed pull request", pull, alone)
	}
	equal(s.t, "the open pull requests", got, numbers)
}

func (s *story) openPullRequests() {
	w := s.world
	s.author, s.helper = w.addUser("author", true), w.addUser("helper", true)
	s.reviewer, s.reader = w.addUser("reviewer", true), w.addUser("reader", false)
	s.wantOpen()
	s.first = w.push(s.helper, "team/change", false)
	s.change = w.open(s.author, "team/change", "Widen <the> network")
	w.branchAt(s.author, "stacked", s.first)
	s.stacked = w.open(s.author, "stacked", "WIP: more")
	s.outside = w.openFromFork(s.reader, "outside")
	s.wantOpen(s.change, s.stacked, s.outside)

	got := s.pull(s.change)
	number := fmt.Sprint("/", s.change)
	if !strings.HasSuffix(got.URL, number) || !strings.HasSuffix(got.HeadRef, number+"/head") || got.UpdatedAt.IsZero() {
		s.t.Errorf("the URL, ref or time is wrong in %+v", got)
	}
	equal(s.t, "the pull request", got, forge.PullRequest{
		Number: s.change, Title: "Widen <the> network", Author: s.author, State: forge.Open,
		Head: s.first, HeadBranch: "team/change", BaseBranch: "main",
		URL: got.URL, HeadRef: got.HeadRef, HeadRepository: got.HeadRepository, UpdatedAt: got.UpdatedAt,
	})
	equal(s.t, "a draft", s.pull(s.stacked).Draft, true)
	equal(s.t, "a fork", s.pull(s.outside).Fork, true)
	_, err := s.forge.PullRequest(s.t.Context(), 99)
	wantKind(s.t, "a missing pull request", err, forge.ErrNotFound)
}

func (s *story) rights() {
	for who, want := range map[forge.User]bool{
		s.reviewer:                          true,
		s.reader:                            false,
		{}:                                  false,
		{ID: 987, Login: "nobody"}:          false,
		{ID: 987, Login: s.reviewer.Login}:  false,
		{ID: 988, Login: "dependabot[bot]"}: false,
	} {
		got, err := s.forge.CanWrite(s.t.Context(), who)
		testenv.Must(s.t, err)
		equal(s.t, fmt.Sprint("whether ", who, " can write"), got, want)
	}
}

func (s *story) comments() {
	ctx := s.t.Context()
	const marker = "<!-- furrow -->"
	s.world.say(s.reader, s.change, marker)
	s.world.say(s.author, s.change, "Please look.")
	own, err := s.forge.CreateComment(ctx, s.change, marker+"\n/merge\n  /close\r\n`é` 🙂")
	testenv.Must(s.t, err)
	want := func(body string) {
		s.t.Helper()
		listed, err := s.forge.Comments(ctx, s.change)
		testenv.Must(s.t, err)
		for i := range listed {
			equal(s.t, "a comment lacks its time", listed[i].CreatedAt.IsZero(), false)
			listed[i].CreatedAt = own.CreatedAt
			if !listed[i].Own {
				listed[i].ID = 0
			}
		}
		equal(s.t, "the comments", listed, []forge.Comment{
			{Author: s.reader, Body: marker, CreatedAt: own.CreatedAt},
			{Author: s.author, Body: "Please look.", CreatedAt: own.CreatedAt},
			{ID: own.ID, Author: own.Author, Own: true, Body: body, CreatedAt: own.CreatedAt},
		})
	}
	want(marker + "\n/merge\n  /close\r\n`é` 🙂")
	longest := strings.Repeat("x\n/", s.forge.CommentLimit())[:s.forge.CommentLimit()-1] + "x"
	testenv.Must(s.t, s.forge.EditComment(ctx, s.change, own.ID, longest))
	testenv.Must(s.t, s.forge.EditComment(ctx, s.change, own.ID, "Edited."))
	want("Edited.")
	wantKind(s.t, "editing a missing comment", s.forge.EditComment(ctx, s.change, 9999, "x"), forge.ErrNotFound)
}

func (s *story) statuses() {
	ctx := s.t.Context()
	const name = "furrow/acme/infra"
	read := func(pull forge.PullRequest) forge.Status {
		status, err := s.forge.Status(ctx, pull, name)
		testenv.Must(s.t, err)
		return status
	}
	for _, pull := range []forge.PullRequest{s.pull(s.change), s.pull(s.outside)} {
		last := read(pull)
		equal(s.t, "the status before any was set", last, forge.Status{})
		for _, wanted := range []forge.Status{
			{Name: name, State: forge.Pending, Description: "Waiting"},
			{Name: name, State: forge.Pending, Description: "Planning", URL: "https://furrow.example/1"},
			{Name: name, State: forge.Failure, Description: " 🙂\n" + strings.Repeat("é", 300)},
			{Name: name, State: forge.Pending, Description: "Planning again"},
			{Name: name, State: forge.Success, Description: "2 changes", URL: "https://furrow.example/2"},
		} {
			testenv.Must(s.t, s.forge.SetStatus(ctx, pull, wanted))
			got := read(pull)
			if !got.Shows(wanted) || got.At.IsZero() || got.At.Before(last.At) {
				s.t.Errorf("after setting %+v, the status is %+v", wanted, got)
			}
			last = got
		}
		for _, other := range []string{"lint", "test"} {
			testenv.Must(s.t, s.forge.SetStatus(ctx, pull, forge.Status{Name: other, State: forge.Failure}))
		}
		equal(s.t, "the status among others", read(pull), last)
	}
}

func (s *story) wantApprovers(when string, want ...forge.User) {
	s.t.Helper()
	pull := s.pull(s.change)
	reviews, err := s.forge.Reviews(s.t.Context(), pull)
	testenv.Must(s.t, err)
	var got []forge.User
	for _, review := range reviews {
		if review.Approves(pull.Head) {
			got = append(got, review.Reviewer)
			equal(s.t, "an approval lacks its time", review.At.IsZero(), false)
		}
	}
	equal(s.t, "the approvers "+when, got, want)
}

func (s *story) reviews() {
	w := s.world
	s.wantApprovers("at first")
	w.review(s.reviewer, s.change, true)
	w.review(s.helper, s.change, true)
	s.wantApprovers("after two approvals", s.reviewer, s.helper)
	w.review(s.helper, s.change, false)
	s.wantApprovers("after a change of mind", s.reviewer)
	w.push(s.author, "team/change", true)
	s.wantApprovers("after a force-push")
	w.review(s.reviewer, s.change, true)
	s.wantApprovers("of the new head", s.reviewer)
	w.dismiss(s.change, s.reviewer)
	s.wantApprovers("after a dismissal")
	w.review(s.reviewer, s.change, true)
}

// pushersOf waits for the host's record of each push, which Gitea writes in the background.
func (s *story) pushersOf(number int) []forge.User {
	var pushers []forge.User
	var err error
	eventually(s.t, "the record of the pushes", func() bool {
		pushers, err = s.forge.Pushers(s.t.Context(), s.pull(number))
		return !errors.Is(err, forge.ErrCannotTell)
	})
	testenv.Must(s.t, err)
	return forge.Distinct(pushers)
}

func (s *story) pushers() {
	for what, number := range map[string]int{"before a force-push": s.change, "to another branch": s.stacked} {
		equal(s.t, "the pushers, with one who pushed "+what, s.pushersOf(number), []forge.User{s.author, s.helper})
	}
	got, err := s.forge.Pushers(s.t.Context(), s.pull(s.outside))
	if !errors.Is(err, forge.ErrCannotTell) && !slices.Contains(got, s.reader) {
		s.t.Errorf("the pushers of a fork: got %v, %v", got, err)
	}
}

func (s *story) endings() {
	ctx := s.t.Context()
	head := s.pull(s.change).Head
	merge := s.world.merge(s.change)
	later := s.world.merge(s.outside)
	s.world.close(s.stacked)
	s.wantOpen()
	closed := s.pull(s.stacked)
	equal(s.t, "a closed pull request", fmt.Sprint(closed.State, closed.MergeCommit), "closed")

	// The branch moves on, and the pull request does not.
	s.world.push(s.reviewer, "team/change", false)
	merged, err := s.forge.MergedSince(ctx, time.Time{})
	testenv.Must(s.t, err)
	commits := map[int]string{}
	for _, pull := range merged {
		commits[pull.Number] = pull.MergeCommit
	}
	equal(s.t, "the merged pull requests", commits, map[int]string{s.change: merge, s.outside: later})
	pull := s.pull(s.change)
	equal(s.t, "the merged one", []any{pull.State, pull.MergeCommit, pull.Head}, []any{forge.Merged, merge, head})
	s.wantApprovers("after the merge", s.reviewer)
	equal(s.t, "the pushers after the merge", s.pushersOf(s.change), []forge.User{s.author, s.helper})

	for after, want := range map[time.Duration]bool{0: true, time.Hour: false} {
		last := s.pull(s.outside)
		merged, err := s.forge.MergedSince(ctx, last.UpdatedAt.Add(after))
		testenv.Must(s.t, err)
		listed := slices.ContainsFunc(merged, func(p forge.PullRequest) bool { return p.Number == last.Number })
		equal(s.t, fmt.Sprint("whether a merge is listed from ", after, " after it"), listed, want)
	}
	for pair, want := range map[[2]string]bool{
		{later, merge}: true, {merge, merge}: true, {merge, later}: false, {later, s.first}: false,
	} {
		got, err := s.forge.Contains(ctx, pair[0], pair[1])
		testenv.Must(s.t, err)
		equal(s.t, fmt.Sprint("whether one contains the other of ", pair), got, want)
	}
	for _, pair := range [][2]string{{later, strings.Repeat("e", 40)}, {strings.Repeat("e", 40), later}} {
		got, _ := s.forge.Contains(ctx, pair[0], pair[1])
		equal(s.t, "whether a missing commit contains or is contained", got, false)
	}
}
