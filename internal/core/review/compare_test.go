package review_test

import (
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/review"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
)

func TestPlansThatLookTheSameDifferByWhatTheyWereMadeFrom(t *testing.T) {
	lock := func(version, hash string) string {
		return fmt.Sprintf("provider \"example/x\" {\n version = %q\n hashes = [%q]\n}\n", version, hash)
	}
	base := func() (s review.Side) {
		s.Resolved.LockFile = lock("1.0.0", "h1:a")
		s.Resolved.Modules = []run.Module{{Key: "vpc", Commit: "a", Content: "files"}}
		return s
	}
	for _, c := range []struct {
		edit    func(*review.Side)
		changed []tree.Change
		want    string
	}{
		{edit: func(s *review.Side) { s.Code.Archive = "one that differs in files which are not read" }},
		{edit: func(s *review.Side) { s.Resolved.LockFile = lock("1.0.0", "h1:b") }},
		{edit: func(s *review.Side) { s.Resolved.Modules[0].Commit = "b" }},
		{edit: func(s *review.Side) { s.Resolved.Modules = append(s.Resolved.Modules, run.Module{Key: "local"}) }},
		{edit: func(*review.Side) {}, changed: []tree.Change{{Path: "app/setup.sh"}}, want: "files differ: app/setup.sh."},
		{edit: func(s *review.Side) { s.Code.Subdir = "other" }, want: "the root module's directory"},
		{edit: func(s *review.Side) { s.Code.Files = map[string]string{"a.tf": "#"} }, want: "spec.files"},
		{edit: func(s *review.Side) { s.Spec.Profiles = []string{"prod"} }, want: "spec differ: profiles."},
		{edit: func(s *review.Side) { s.Resolved.Modules[0].Content = "others" }, want: "modules differ: vpc."},
		{edit: func(s *review.Side) { s.Resolved.LockFile = lock("1.1.0", "h1:a") }, want: "versions: example/x."},
		{edit: func(s *review.Side) { s.Resolved.LockFile = "{" }, want: "lock file"},
		{edit: func(s *review.Side) { s.Engine.Version = "1.11.6" }, want: "1.11.6"},
		{edit: func(s *review.Side) {
			s.Plan = review.Plan{}
			for i := range review.MaxDifferences + 5 {
				s.Plan[fmt.Sprint(i)] = review.Change{Address: "x.a", Action: run.Create}
			}
		}, want: "There are 5 more."},
	} {
		actual := base()
		c.edit(&actual)
		got := strings.Join(review.Compare(base(), actual, c.changed), " ")
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("the differences of %+v are %q, want %q", actual, got, c.want)
		}
	}
}
