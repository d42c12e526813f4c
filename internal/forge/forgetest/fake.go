// Package forgetest has a forge in memory, for tests.
package forgetest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"furrow/internal/forge"
)

// Self is the account that a Fake takes Furrow for.
var Self = forge.User{ID: 1_000_000, Login: "furrow"}

// A Fake is a forge.Forge in memory, and is safe for concurrent use. The methods in people.go are what people do there.
type Fake struct {
	now func() time.Time

	mu       sync.Mutex
	pulls    map[int]*pull
	writers  map[int64]bool
	statuses map[string][]forge.Status
	parents  map[string]string
	lastID   int64
	limit    int
	calls    map[string]int
	outage   error
	failures map[string]error
	lost     map[string]bool
}

type pull struct {
	forge.PullRequest
	pushers  []forge.User
	reviews  []forge.Review
	comments []forge.Comment
}

var _ forge.Forge = (*Fake)(nil)

// New returns an empty forge, whose clock is now.
func New(now func() time.Time) *Fake {
	return &Fake{
		now:      now,
		pulls:    map[int]*pull{},
		writers:  map[int64]bool{},
		statuses: map[string][]forge.Status{},
		parents:  map[string]string{},
		limit:    65536,
		calls:    map[string]int{},
		failures: map[string]error{},
		lost:     map[string]bool{},
	}
}

// Fail makes every call return err, until it is called with nil.
func (f *Fake) Fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.outage = err
}

// FailMethod makes calls of one method, such as "Pushers", return err, until it is called with nil.
func (f *Fake) FailMethod(method string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failures[method] = err
}

// LoseAnswer makes the next call of a method, such as "CreateComment", have its effect and yet return forge.ErrDown.
func (f *Fake) LoseAnswer(method string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lost[method] = true
}

// Calls counts the calls of a method, failed ones too.
func (f *Fake) Calls(method string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[method]
}

// SetCommentLimit changes the size above which comments are refused.
func (f *Fake) SetCommentLimit(bytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limit = bytes
}

// call runs one method of the interface under the lock, with the failures that the test has asked for.
func call[T any](ctx context.Context, f *Fake, method string, do func() (T, error)) (T, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[method]++
	var none T
	for _, err := range []error{ctx.Err(), f.outage, f.failures[method]} {
		if err != nil {
			return none, err
		}
	}
	result, err := do()
	if f.lost[method] {
		delete(f.lost, method)
		return none, &forge.Error{Kind: forge.ErrDown, Detail: "the answer was lost"}
	}
	return result, err
}

// callOn is call for a method about one pull request.
func callOn[T any](ctx context.Context, f *Fake, method string, number int, do func(*pull) (T, error)) (T, error) {
	return call(ctx, f, method, func() (T, error) {
		p, ok := f.pulls[number]
		if !ok {
			var none T
			return none, &forge.Error{Kind: forge.ErrNotFound, Detail: fmt.Sprintf("pull request %d", number)}
		}
		return do(p)
	})
}

func (f *Fake) list(wanted func(*pull) bool) []forge.PullRequest {
	var found []forge.PullRequest
	for _, number := range slices.Sorted(maps.Keys(f.pulls)) {
		if wanted(f.pulls[number]) {
			found = append(found, f.pulls[number].PullRequest)
		}
	}
	return found
}

// OpenPullRequests implements forge.Forge.
func (f *Fake) OpenPullRequests(ctx context.Context) ([]forge.PullRequest, error) {
	return call(ctx, f, "OpenPullRequests", func() ([]forge.PullRequest, error) {
		return f.list(func(p *pull) bool { return p.State == forge.Open }), nil
	})
}

// PullRequest implements forge.Forge.
func (f *Fake) PullRequest(ctx context.Context, number int) (forge.PullRequest, error) {
	return callOn(ctx, f, "PullRequest", number, func(p *pull) (forge.PullRequest, error) { return p.PullRequest, nil })
}

// MergedSince implements forge.Forge.
func (f *Fake) MergedSince(ctx context.Context, since time.Time) ([]forge.PullRequest, error) {
	return call(ctx, f, "MergedSince", func() ([]forge.PullRequest, error) {
		return f.list(func(p *pull) bool { return p.State == forge.Merged && !p.UpdatedAt.Before(since) }), nil
	})
}

// Contains implements forge.Forge.
func (f *Fake) Contains(ctx context.Context, commit, ancestor string) (bool, error) {
	return call(ctx, f, "Contains", func() (bool, error) {
		for ; commit != ""; commit = f.parents[commit] {
			if commit == ancestor {
				return true, nil
			}
		}
		return false, nil
	})
}

// Reviews implements forge.Forge.
func (f *Fake) Reviews(ctx context.Context, of forge.PullRequest) ([]forge.Review, error) {
	return callOn(ctx, f, "Reviews", of.Number, func(p *pull) ([]forge.Review, error) {
		return slices.Clone(p.reviews), nil
	})
}

// Pushers implements forge.Forge.
func (f *Fake) Pushers(ctx context.Context, of forge.PullRequest) ([]forge.User, error) {
	return callOn(ctx, f, "Pushers", of.Number, func(p *pull) ([]forge.User, error) {
		return slices.Clone(p.pushers), nil
	})
}

// CanWrite implements forge.Forge.
func (f *Fake) CanWrite(ctx context.Context, user forge.User) (bool, error) {
	return call(ctx, f, "CanWrite", func() (bool, error) { return f.writers[user.ID], nil })
}

// Comments implements forge.Forge.
func (f *Fake) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	return callOn(ctx, f, "Comments", number, func(p *pull) ([]forge.Comment, error) {
		return slices.Clone(p.comments), nil
	})
}

// CreateComment implements forge.Forge.
func (f *Fake) CreateComment(ctx context.Context, number int, body string) (forge.Comment, error) {
	return callOn(ctx, f, "CreateComment", number, func(p *pull) (forge.Comment, error) {
		if err := f.checkSize(body); err != nil {
			return forge.Comment{}, err
		}
		return f.addComment(p, Self, body), nil
	})
}

// EditComment implements forge.Forge.
func (f *Fake) EditComment(ctx context.Context, number int, id int64, body string) error {
	_, err := callOn(ctx, f, "EditComment", number, func(p *pull) (struct{}, error) {
		i := slices.IndexFunc(p.comments, func(c forge.Comment) bool { return c.ID == id })
		if i < 0 {
			return struct{}{}, &forge.Error{Kind: forge.ErrNotFound, Detail: fmt.Sprintf("comment %d", id)}
		}
		if err := f.checkSize(body); err != nil {
			return struct{}{}, err
		}
		p.comments[i].Body = body
		return struct{}{}, nil
	})
	return err
}

func (f *Fake) checkSize(body string) error {
	if len(body) > f.limit {
		return &forge.Error{Kind: forge.ErrRefused, Detail: "the comment is too long"}
	}
	return nil
}

func (f *Fake) addComment(p *pull, author forge.User, body string) forge.Comment {
	f.lastID++
	comment := forge.Comment{ID: f.lastID, Author: author, Own: author == Self, Body: body, CreatedAt: f.now()}
	p.comments = append(p.comments, comment)
	p.UpdatedAt = f.now()
	return comment
}

// CommentLimit implements forge.Forge.
func (f *Fake) CommentLimit() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.limit
}

// Status implements forge.Forge.
func (f *Fake) Status(ctx context.Context, of forge.PullRequest, name string) (forge.Status, error) {
	return call(ctx, f, "Status", func() (forge.Status, error) {
		for _, status := range slices.Backward(f.statuses[of.Head]) {
			if status.Name == name {
				return status, nil
			}
		}
		return forge.Status{}, nil
	})
}

// SetStatus implements forge.Forge.
func (f *Fake) SetStatus(ctx context.Context, of forge.PullRequest, status forge.Status) error {
	_, err := call(ctx, f, "SetStatus", func() (struct{}, error) {
		status.At = f.now()
		f.statuses[of.Head] = append(f.statuses[of.Head], status.Fitted())
		return struct{}{}, nil
	})
	return err
}
