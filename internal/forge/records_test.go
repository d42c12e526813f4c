package forge_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"furrow/internal/forge"
	"furrow/internal/testenv"
)

func TestPushesAreTracedInAnyOrderAndNeverAcrossAGap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var pushes []forge.Push
		var want []forge.User
		head := ""
		for i := range 1 + random.IntN(8) {
			pusher := forge.User{ID: 1 + random.Int64N(5)}
			pushes = append(pushes, forge.Push{Pusher: pusher, Before: head, After: fmt.Sprint("c", i)})
			want, head = append(want, pusher), fmt.Sprint("c", i)
		}
		random.Shuffle(len(pushes), func(i, j int) { pushes[i], pushes[j] = pushes[j], pushes[i] })
		earlierBranchOfThatName := forge.Push{Pusher: forge.User{ID: 9}, After: "other"}
		got, err := forge.TracePushes(append(slices.Clone(pushes), pushes[0], earlierBranchOfThatName), head)
		testenv.Must(t, err)
		equal(t, "the pushers", forge.Distinct(got), forge.Distinct(want))
		_, err = forge.TracePushes(append(pushes[1:], earlierBranchOfThatName), head)
		wantKind(t, "a gap", err, forge.ErrCannotTell)
	}
	someone := forge.User{ID: 1}
	thereAndBack := []forge.Push{{Pusher: someone, Before: "a", After: "b"}, {Pusher: someone, Before: "b", After: "a"}}
	_, err := forge.TracePushes(thereAndBack, "a")
	wantKind(t, "a branch that nobody made", err, forge.ErrCannotTell)
}

// The contract test has Gitea's real events.
var events = []struct {
	header, name, payload string
	number                int
}{
	{"X-GitHub-Event", "pull_request", `{"action":"synchronize","number":7,"pull_request":{"id":70,"number":7}}`, 7},
	{"X-GitHub-Event", "pull_request_review", `{"action":"dismissed","review":{"id":3},"pull_request":{"number":7}}`, 7},
	{"X-GitHub-Event", "issue_comment", `{"issue":{"number":7,"pull_request":{"url":"u"}},"comment":{"id":3}}`, 7},
	{"X-GitHub-Event", "issue_comment", `{"issue":{"number":7},"comment":{"id":3}}`, 0},
	{"X-GitHub-Event", "push", `{"ref":"refs/heads/main"}`, 0},
	{"X-GitHub-Event", "pull_request", `{"pull_request":{"number":-1}}`, 0},
	{"X-GitHub-Event", "pull_request", `{"pull_request":`, 0},
	{"X-Gitea-Event", "issue_comment", `{"issue":{"number":7,"pull_request":null}}`, 0},
	{"X-Gitlab-Event", "Merge Request Hook", `{"object_attributes":{"id":70,"iid":7,"action":"approved"}}`, 7},
	{"X-Gitlab-Event", "Note Hook", `{"object_attributes":{"id":3},"merge_request":{"id":70,"iid":7}}`, 7},
	{"X-Gitlab-Event", "Note Hook", `{"object_attributes":{"id":3},"issue":{"id":70,"iid":7}}`, 0},
	{"X-Gitlab-Event", "Issue Hook", `{"object_attributes":{"id":70,"iid":7}}`, 0},
}

func parseEvent(header, name, payload string) (forge.Event, bool) {
	headers := http.Header{}
	headers.Set(header, name)
	return forge.ParseEvent(headers, []byte(payload))
}

func TestAnEventComesDownToItsPullRequest(t *testing.T) {
	for _, c := range events {
		event, ok := parseEvent(c.header, c.name, c.payload)
		equal(t, c.name+" "+c.payload, fmt.Sprint(event.Number, ok), fmt.Sprint(c.number, c.number != 0))
	}
}

func FuzzParseEvent(f *testing.F) {
	for _, c := range events {
		f.Add(c.header, c.name, c.payload)
	}
	f.Fuzz(func(t *testing.T, header, name, payload string) {
		event, ok := parseEvent(header, name, payload)
		equal(t, "whether the event has a number", event.Number > 0, ok)
	})
}
