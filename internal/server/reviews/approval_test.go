package reviews

import (
	"errors"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/pullrequest"
	"furrow/internal/forge"
	"furrow/internal/forge/forgetest"
)

// scene is a pull request by ann, whose head is "one" until someone pushes.
type scene struct {
	*forgetest.Fake
	now           time.Time
	number        int
	ann, bob, eve forge.User
	previewed     pullrequest.Attempt
}

func (s *scene) report(head string) {
	s.now = s.now.Add(time.Minute)
	s.previewed = pullrequest.Attempt{Head: head, ReportedAt: s.now}
}

func TestWhichApprovalsCount(t *testing.T) {
	for name, c := range map[string]struct {
		happen func(s *scene)
		want   string
	}{
		"a writer's":     {func(s *scene) { s.report("one"); s.Approve(s.number, s.bob) }, "by bob"},
		"none":           {func(s *scene) { s.report("one"); s.RequestChanges(s.number, s.bob) }, "Nobody has approved"},
		"the author's":   {func(s *scene) { s.report("one"); s.Approve(s.number, s.ann) }, "ann opened it or pushed"},
		"a reader's":     {func(s *scene) { s.report("one"); s.Approve(s.number, s.eve) }, "eve has no write access"},
		"an early one":   {func(s *scene) { s.Approve(s.number, s.bob); s.report("one") }, "bob approved before"},
		"with no result": {func(s *scene) { s.previewed.Head = "one"; s.Approve(s.number, s.bob) }, "merged before"},
		"one among others": {func(s *scene) { s.report("one"); s.Approve(s.number, s.eve); s.Approve(s.number, s.bob) },
			"by bob"},
		"a dismissed one": {func(s *scene) {
			s.report("one")
			s.Approve(s.number, s.bob)
			s.Dismiss(s.number, s.bob)
		}, "dismissed"},
		"one that was taken back": {func(s *scene) {
			s.report("one")
			s.Approve(s.number, s.bob)
			s.RequestChanges(s.number, s.bob)
		}, "Nobody has approved"},
		"one of an earlier head": {func(s *scene) {
			s.Approve(s.number, s.bob)
			s.Push(s.number, s.ann, "two")
			s.report("two")
		}, "bob did not approve the last commit"},
		"a pusher's": {func(s *scene) {
			s.Push(s.number, s.bob, "two")
			s.Push(s.number, s.ann, "three")
			s.report("three")
			s.Approve(s.number, s.bob)
		}, "bob opened it or pushed"},
		"one of a head with no preview": {func(s *scene) {
			s.report("one")
			s.Push(s.number, s.ann, "two")
			s.Approve(s.number, s.bob)
		}, "not the one that was merged"},
		"with unknown pushers": {func(s *scene) {
			s.report("one")
			s.Approve(s.number, s.bob)
			s.FailMethod("Pushers", &forge.Error{Kind: forge.ErrCannotTell})
		}, "cannot tell who pushed"},
		"with the forge down": {func(s *scene) {
			s.report("one")
			s.Approve(s.number, s.bob)
			s.FailMethod("CanWrite", &forge.Error{Kind: forge.ErrDown})
		}, ""},
	} {
		s := &scene{now: time.Unix(1e9, 0)}
		s.Fake = forgetest.New(func() time.Time { return s.now })
		s.ann = s.AddUser("ann", true)
		s.bob = s.AddUser("bob", true)
		s.eve = s.AddUser("eve", false)
		s.number = s.Open(forge.PullRequest{Author: s.ann, Head: "one"}).Number
		c.happen(s)
		s.Merge(s.number, "merged")
		pull := &pullrequest.PullRequest{Number: s.number, Facts: pullrequest.Facts{Head: s.previewed.Head}}
		pull.Last = &s.previewed

		found, err := findApproval(t.Context(), s, pull)
		got := found.unapproved
		if found.approvedBy != "" {
			got = "by " + found.approvedBy
		}
		if !strings.Contains(got, c.want) || (c.want == "") != errors.Is(err, forge.ErrDown) || c.want == "" && got != "" {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}
