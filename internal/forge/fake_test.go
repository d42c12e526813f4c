package forge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/forge"
	"furrow/internal/forge/forgetest"
)

// fakeWorld keeps the branches, of which the Fake knows nothing.
type fakeWorld struct {
	fake    *forgetest.Fake
	heads   map[string]string
	makers  map[string]forge.User
	numbers map[string]int
	commits int
}

func newFakeWorld(*testing.T) world {
	return &fakeWorld{
		fake:    forgetest.New(time.Now),
		heads:   map[string]string{},
		makers:  map[string]forge.User{},
		numbers: map[string]int{},
	}
}

func (w *fakeWorld) client() forge.Forge { return w.fake }

func (w *fakeWorld) addUser(login string, canWrite bool) forge.User {
	return w.fake.AddUser(login, canWrite)
}

func (w *fakeWorld) push(as forge.User, branch string, _ bool) string {
	w.commits++
	commit := fmt.Sprintf("%040x", w.commits)
	w.heads[branch], w.makers[commit] = commit, as
	if number := w.numbers[branch]; number != 0 {
		w.fake.Push(number, as, commit)
	}
	return commit
}

func (w *fakeWorld) branchAt(_ forge.User, branch, commit string) { w.heads[branch] = commit }

func (w *fakeWorld) open(as forge.User, branch, title string) int {
	head := w.heads[branch]
	request := forge.PullRequest{Author: as, Title: title, Draft: strings.HasPrefix(title, "WIP"), HeadBranch: branch}
	number := w.fake.Open(request).Number
	w.fake.Push(number, w.makers[head], head)
	w.numbers[branch] = number
	return number
}

func (w *fakeWorld) openFromFork(as forge.User, branch string) int {
	return w.fake.Open(forge.PullRequest{Author: as, Head: w.push(as, branch, false), Fork: true}).Number
}

func (w *fakeWorld) review(as forge.User, number int, approve bool) {
	if approve {
		w.fake.Approve(number, as)
	} else {
		w.fake.RequestChanges(number, as)
	}
}

func (w *fakeWorld) dismiss(number int, reviewer forge.User)    { w.fake.Dismiss(number, reviewer) }
func (w *fakeWorld) say(as forge.User, number int, body string) { w.fake.Say(number, as, body) }

func (w *fakeWorld) close(number int) {
	w.fake.Edit(number, func(pull *forge.PullRequest) { pull.State = forge.Closed })
}

func (w *fakeWorld) merge(number int) string {
	parent := w.heads["main"]
	commit := w.push(forge.User{}, "main", false)
	w.fake.SetParent(commit, parent)
	w.fake.Merge(number, commit)
	w.fake.Edit(number, func(pull *forge.PullRequest) { delete(w.numbers, pull.HeadBranch) })
	return commit
}
