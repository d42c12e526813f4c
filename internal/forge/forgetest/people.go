package forgetest

import (
	"cmp"
	"fmt"
	"slices"

	"furrow/internal/forge"
)

// AddUser makes an account, which may or may not push to the repository.
func (f *Fake) AddUser(login string, canWrite bool) forge.User {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastID++
	f.writers[f.lastID] = canWrite
	return forge.User{ID: f.lastID, Login: login}
}

// SetCanWrite gives or takes the right to push.
func (f *Fake) SetCanWrite(user forge.User, canWrite bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writers[user.ID] = canWrite
}

// Open opens a pull request, which needs only an Author and a Head, and returns it with the rest filled in.
func (f *Fake) Open(request forge.PullRequest) forge.PullRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	request.Number = len(f.pulls) + 1
	request.State = forge.Open
	request.URL = fmt.Sprintf("https://git.example/acme/infra/pulls/%d", request.Number)
	request.HeadRef = fmt.Sprintf("refs/pull/%d/head", request.Number)
	request.HeadBranch = cmp.Or(request.HeadBranch, fmt.Sprintf("change-%d", request.Number))
	request.BaseBranch = cmp.Or(request.BaseBranch, "main")
	request.UpdatedAt = f.now()
	f.pulls[request.Number] = &pull{PullRequest: request, pushers: []forge.User{request.Author}}
	return request
}

func (f *Fake) change(number int, edit func(*pull)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit(f.pulls[number])
	f.pulls[number].UpdatedAt = f.now()
}

// Edit changes a pull request's own fields: to close it, reopen it or give it another base, for example.
func (f *Fake) Edit(number int, edit func(*forge.PullRequest)) {
	f.change(number, func(p *pull) { edit(&p.PullRequest) })
}

// Push gives a pull request a new head.
func (f *Fake) Push(number int, pusher forge.User, head string) {
	f.change(number, func(p *pull) {
		p.Head = head
		if !slices.Contains(p.pushers, pusher) {
			p.pushers = append(p.pushers, pusher)
		}
	})
}

// SetParent puts parent, and its history, into the history of commit. Nothing else gives a commit a history.
func (f *Fake) SetParent(commit, parent string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.parents[commit] = parent
}

// Merge merges a pull request as that commit.
func (f *Fake) Merge(number int, mergeCommit string) {
	f.change(number, func(p *pull) { p.State, p.MergeCommit = forge.Merged, mergeCommit })
}

// Approve approves the present head.
func (f *Fake) Approve(number int, reviewer forge.User) { f.review(number, reviewer, true) }

// RequestChanges asks for changes to the present head.
func (f *Fake) RequestChanges(number int, reviewer forge.User) { f.review(number, reviewer, false) }

func (f *Fake) review(number int, reviewer forge.User, approved bool) {
	f.change(number, func(p *pull) {
		p.reviews = slices.DeleteFunc(p.reviews, func(r forge.Review) bool { return r.Reviewer == reviewer })
		p.reviews = append(p.reviews, forge.Review{Reviewer: reviewer, Approved: approved, Commit: p.Head, At: f.now()})
	})
}

// Dismiss dismisses a person's review.
func (f *Fake) Dismiss(number int, reviewer forge.User) {
	f.change(number, func(p *pull) {
		for i := range p.reviews {
			if p.reviews[i].Reviewer == reviewer {
				p.reviews[i].Dismissed = true
			}
		}
	})
}

// Say adds a person's comment.
func (f *Fake) Say(number int, author forge.User, body string) {
	f.change(number, func(p *pull) { f.addComment(p, author, body) })
}

// DeleteComment deletes anyone's comment.
func (f *Fake) DeleteComment(number int, id int64) {
	f.change(number, func(p *pull) {
		p.comments = slices.DeleteFunc(p.comments, func(c forge.Comment) bool { return c.ID == id })
	})
}

// OwnComments returns what Furrow has written on a pull request. It counts as no call, and works during an outage.
func (f *Fake) OwnComments(number int) []forge.Comment {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.pulls[number].comments), func(c forge.Comment) bool { return !c.Own })
}

// Statuses returns every status that was ever set on a commit, oldest first.
func (f *Fake) Statuses(commit string) []forge.Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.statuses[commit])
}
