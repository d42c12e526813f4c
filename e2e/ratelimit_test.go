package e2e

import (
	"net/http"
	"strings"
	"testing"
)

// exhaust makes requests until one is over the rate limit, and returns its answer.
func (s *server) exhaust(token, path string) (answer httpAnswer) {
	s.t.Helper()
	eventually(s.t, "a refusal of "+path, func() bool {
		for range 50 {
			answer = s.rawRequest(token, http.MethodGet, path, "")
			if answer.status == http.StatusTooManyRequests {
				return true
			}
		}
		return false
	})
	return answer
}

func TestRateLimitSlowsClientsAndFailsNone(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t, "--rate-limit=3")
		s.exhaust("unknown", "/api/v1/health").is(
			t, "a stranger", http.StatusTooManyRequests, "rate_limited", "limit of 3 a second for one address",
		)
		s.rawRequest(
			s.client.Token, http.MethodGet, "/api/v1/health", "",
		).is(t, "a token from the same address", http.StatusOK)
		exhaust := func() httpAnswer { return s.exhaust(s.client.Token, "/api/v2/organizations") }
		exhaust().is(t, "the token", http.StatusTooManyRequests, `{"errors":[`, "limit of 3 a second for one token",
			"--rate-limit")

		// With both buckets empty, what is never repeated still gets through. So does a worker, with this very token.
		for _, path := range []string{
			"/healthz", "/readyz", "/.well-known/terraform.json", "/api/v2/ping", "/signed/x/runs/y/logs/plan",
			"/worker/v1/none",
		} {
			for range 10 {
				if answer := s.rawRequest(s.client.Token, http.MethodGet, path, ""); answer.status == http.StatusTooManyRequests {
					t.Fatalf("%s is limited", path)
				}
			}
		}

		c := s.cloudDir(engine, "app", `resource "terraform_data" "a" {}`)
		exhaust()
		c.applyNow().says("1 added")
		exhaust()
		s.ok("furrow", "var", "set", "app", "v", "sent-again")
		exhaust()
		if list := s.ok("furrow", "var", "list", "app").stdout.String(); strings.Count(list, "sent-again") != 1 {
			t.Errorf("the variables are:\n%s", list)
		}
	})
}
