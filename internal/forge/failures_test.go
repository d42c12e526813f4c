package forge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"furrow/internal/core/repository"
	"furrow/internal/forge"
	"furrow/internal/forge/rest"
	"furrow/internal/testenv"
)

const token = "a-token-that-must-not-leak"

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A stub is a host that gives every request to one handler, with a client of it.
type stub struct {
	forge.Forge
	requests atomic.Int64
	now      time.Time
}

func eachClient(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *stub)) {
	t.Helper()
	for _, kind := range []repository.Forge{repository.GitHub, repository.GitLab, repository.Gitea} {
		t.Run(string(kind), func(t *testing.T) {
			s := &stub{now: start}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				s.requests.Add(1)
				handler(w, r)
			}))
			defer server.Close()
			spec := repository.Spec{URL: server.URL + "/acme/infra", Forge: kind}
			s.Forge = connectTo(t, spec, map[string]string{"token": token}, func() time.Time { return s.now })
			test(t, s)
		})
	}
}

// answer echoes the credentials in its message, as some hosts do.
func answer(status int, message string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"message":"%s [%s]"}`, message, r.Header.Get("Authorization"))
	}
}

func TestAFailedWriteIsTypedAndSentOnce(t *testing.T) {
	// The host's clock is a day behind the server's.
	hostNow := start.AddDate(0, 0, -1)
	date, reset := hostNow.Format(http.TimeFormat), fmt.Sprint(hostNow.Add(10*time.Minute).Unix())
	page := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>", token) }
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		kind    error
		wait    time.Duration
	}{
		"a wrong token":                       {answer(401, "Bad credentials"), forge.ErrRefused, 0},
		"a lacking right":                     {answer(403, "Forbidden", "X-RateLimit-Remaining", "9"), forge.ErrRefused, 0},
		"a missing thing":                     {answer(404, "Not Found"), forge.ErrNotFound, 0},
		"a bad field":                         {answer(422, "Validation Failed"), forge.ErrRefused, 0},
		"an outage":                           {answer(502, "Bad Gateway"), forge.ErrDown, 0},
		"a lost answer":                       {hangUp, forge.ErrDown, 0},
		"a sign-in page":                      {page, forge.ErrDown, 0},
		"a redirect that would drop the body": {answer(301, "Moved", "Location", "/elsewhere"), forge.ErrRefused, 0},
		"GitHub's primary limit": {
			answer(403, "", "Date", date, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset),
			forge.ErrRateLimited, 10 * time.Minute,
		},
		"GitHub's secondary limit": {
			answer(403, "You have exceeded a secondary rate limit", "X-RateLimit-Remaining", "9", "X-RateLimit-Reset", reset),
			forge.ErrRateLimited, time.Minute,
		},
		"GitLab's limit": {
			answer(429, "", "Date", date, "RateLimit-Remaining", "0", "RateLimit-Reset", reset),
			forge.ErrRateLimited, 10 * time.Minute,
		},
		"seconds to wait": {answer(403, "", "Retry-After", "7"), forge.ErrRateLimited, 7 * time.Second},
		"a time to wait for": {
			answer(503, "", "Date", date, "Retry-After", hostNow.Add(2*time.Minute).Format(http.TimeFormat)),
			forge.ErrRateLimited, 2 * time.Minute,
		},
		"an absurd wait":  {answer(429, "", "Retry-After", "999999999"), forge.ErrRateLimited, time.Hour},
		"a negative wait": {answer(429, "", "Retry-After", "-5"), forge.ErrRateLimited, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			eachClient(t, c.handler, func(t *testing.T, s *stub) {
				_, err := s.CreateComment(t.Context(), 1, "Hello.")
				wantKind(t, "the write", err, c.kind)
				equal(t, "the requests", s.requests.Load(), 1)
				equal(t, "whether the error has the token", strings.Contains(fmt.Sprintf("%v %#v", err, err), token), false)
				retryAt, limited := forge.RetryAt(err)
				equal(t, "whether it is a limit", limited, c.wait != 0)
				if !limited {
					return
				}
				equal(t, "the wait", retryAt.Sub(start), c.wait)
				_, err = s.PullRequest(t.Context(), 1)
				wantKind(t, "a read during the limit", err, forge.ErrRateLimited)
				equal(t, "the requests during the limit", s.requests.Load(), 1)
				s.now = retryAt
				_, _ = s.PullRequest(t.Context(), 1)
				equal(t, "the requests after the limit", s.requests.Load(), 2)
			})
		})
	}
}

func TestTheTokenFollowsNoRedirectToAnotherHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another port got %s %s", r.Method, r.URL)
	}))
	defer other.Close()
	eachClient(t, answer(307, "Moved", "Location", other.URL), func(t *testing.T, s *stub) {
		_, err := s.OpenPullRequests(t.Context())
		wantKind(t, "a redirect", err, forge.ErrRefused)
	})
	linked := func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("page") != "2" {
			w.Header().Set("Link", "<"+other.URL+`/?page=2>; rel="next"`)
		}
		fmt.Fprint(w, "[]")
	}
	eachClient(t, linked, func(t *testing.T, s *stub) {
		_, err := s.OpenPullRequests(t.Context())
		testenv.Must(t, err)
	})
}

func TestARenamedRepositoryIsFollowed(t *testing.T) {
	eachClient(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/renamed" {
			http.Redirect(w, r, "/renamed", http.StatusTemporaryRedirect)
		} else if r.ContentLength > 0 && strings.HasSuffix(r.Header.Get("Authorization"), token) {
			fmt.Fprint(w, `{"id":5}`)
		}
	}, func(t *testing.T, s *stub) {
		comment, err := s.CreateComment(t.Context(), 1, "Hello.")
		testenv.Must(t, err)
		equal(t, "the comment", comment.ID, 5)
	})
}

func TestAnEndlessAnswerOrListIsAnError(t *testing.T) {
	eachClient(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	}, func(t *testing.T, s *stub) {
		_, err := s.PullRequest(t.Context(), 1)
		equal(t, "whether the error names the limit", strings.Contains(fmt.Sprint(err), "over 32 MiB"), true)
	})
	eachClient(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `</?page=2>; rel="next"`)
		w.Header().Set("X-Next-Page", "2")
		fmt.Fprint(w, "[{}]")
	}, func(t *testing.T, s *stub) {
		listed, err := s.OpenPullRequests(t.Context())
		wantKind(t, "the list", err, forge.ErrCannotTell)
		equal(t, "the pull requests and pages", []int{len(listed), int(s.requests.Load())}, []int{0, rest.MaxPages})
	})
}

func TestAContextEndsACall(t *testing.T) {
	eachClient(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, func(t *testing.T, s *stub) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		_, err := s.PullRequest(ctx, 1)
		wantKind(t, "the call", err, context.DeadlineExceeded)
	})
}

func TestAnEmptyAnswerGrantsNothing(t *testing.T) {
	for _, body := range []string{"", "null", "{}", "[]", "[null]", "[{}]"} {
		handler := func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Total-Count", "1")
			fmt.Fprint(w, body)
		}
		eachClient(t, handler, func(t *testing.T, s *stub) {
			ctx := t.Context()
			pull := forge.PullRequest{Number: 1, Head: "abc", HeadBranch: "change", HeadRepository: "acme/infra"}
			_, pullErr := s.PullRequest(ctx, 1)
			_, pushersErr := s.Pushers(ctx, pull)
			_, commentsErr := s.Comments(ctx, 1)
			canWrite, _ := s.CanWrite(ctx, forge.User{ID: 1, Login: "someone"})
			reviews, _ := s.Reviews(ctx, pull)
			merged, _ := s.MergedSince(ctx, time.Time{})
			_, _ = s.OpenPullRequests(ctx) // It must not panic.
			status, _ := s.Status(ctx, pull, "furrow")
			failed := pullErr != nil && pushersErr != nil && commentsErr != nil
			if !failed || canWrite || len(reviews)+len(merged) > 0 || status.State == forge.Success {
				err := errors.Join(pullErr, pushersErr, commentsErr)
				t.Errorf("%q gave %v, %v, %v, %v and %v", body, canWrite, reviews, merged, status, err)
			}
		})
	}
}
