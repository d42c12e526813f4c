package forge

import (
	"cmp"
	"fmt"
	"slices"
)

// ByNumber sorts pull requests, and drops those that a shifting page has listed twice.
func ByNumber(pulls []PullRequest) []PullRequest {
	slices.SortStableFunc(pulls, func(a, b PullRequest) int { return cmp.Compare(a.Number, b.Number) })
	return slices.CompactFunc(pulls, func(a, b PullRequest) bool { return a.Number == b.Number })
}

// LastVerdicts keeps each person's last review, oldest first. Of reviews in the same second, the later in the list is
// the later one. The reviews of deleted accounts are dropped.
func LastVerdicts(reviews []Review) []Review {
	slices.SortStableFunc(reviews, func(a, b Review) int { return a.At.Compare(b.At) })
	var last []Review
	for _, review := range reviews {
		last = slices.DeleteFunc(last, func(earlier Review) bool { return earlier.Reviewer.ID == review.Reviewer.ID })
		if review.Reviewer.ID > 0 {
			last = append(last, review)
		}
	}
	return last
}

// Distinct returns each account once, by rising ID. It drops the zero User, and the stand-ins that hosts show for
// deleted accounts.
func Distinct(users []User) []User {
	users = slices.DeleteFunc(users, func(user User) bool { return user.ID <= 0 })
	slices.SortStableFunc(users, func(a, b User) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(users, func(a, b User) bool { return a.ID == b.ID })
}

// A Push is a host's record that someone moved a branch. Before is empty for the push that made the branch.
type Push struct {
	Pusher        User
	Before, After string
}

// TracePushes follows a branch from head back to where it was made, and returns who moved it on the way. Force-pushes
// are followed too, since a rebase keeps the work of those who pushed before it. The pushes may be in any order.
//
// Hosts hide or drop some records, so the error is ErrCannotTell unless every step has a record that names its pusher.
func TracePushes(pushes []Push, head string) ([]User, error) {
	arrivals := map[string][]Push{}
	for _, push := range pushes {
		arrivals[push.After] = append(arrivals[push.After], push)
	}
	var pushers []User
	made := false
	seen := map[string]bool{head: true}
	for waiting := []string{head}; len(waiting) > 0; waiting = waiting[1:] {
		commit := waiting[0]
		if len(arrivals[commit]) == 0 {
			return nil, unaccounted(commit)
		}
		for _, push := range arrivals[commit] {
			if push.Pusher.ID == 0 {
				return nil, unaccounted(commit)
			}
			pushers = append(pushers, push.Pusher)
			if push.Before == "" {
				made = true
			} else if !seen[push.Before] {
				seen[push.Before] = true
				waiting = append(waiting, push.Before)
			}
		}
	}
	if !made {
		return nil, &Error{Kind: ErrCannotTell, Detail: "it shows no record of who made the branch"}
	}
	return pushers, nil
}

func unaccounted(commit string) error {
	return &Error{Kind: ErrCannotTell, Detail: fmt.Sprintf("it shows no record of who pushed commit %.12s", commit)}
}

// HiddenBranch is the error for a pull request whose branch is in a fork that is deleted, or that Furrow may not see.
func HiddenBranch() error {
	return &Error{Kind: ErrCannotTell, Detail: "the pull request's branch is not in a repository that the token opens"}
}
