package server

import (
	"crypto/md5"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// doAs is do for another visitor.
func (s *stage) doAs(v *visitor, request string, keep ...string) {
	s.t.Helper()
	other := *s
	other.admin = v
	other.do(request, keep...)
}

// signedRequests returns a request for each kind of signed URL, as they are given to the visitor.
func (s *stage) signedRequests(v *visitor) [][3]string {
	const state = `{"version":4,"serial":7,"lineage":"l"}`
	const tests = "/api/v2/organizations/acme/tests/registry-modules/private/acme/thing/aws/test-runs"
	announced := fmt.Sprintf(`{"data":{"attributes":{"serial":7,"md5":"%x"}}}`, md5.Sum([]byte(state)))
	var all [][3]string
	ask := func(request, method, kind, body string) {
		s.doAs(v, request, "URL", `(/signed/[^/]+/`+kind+`/[^"]+)`)
		all = append(all, [3]string{method, s.values["URL"], body})
	}
	ask(`POST /api/v2/workspaces/$PEER/configuration-versions {"data":{}}`, "PUT", "configurations", s.values["ARCHIVE"])
	ask(`POST /api/v2/workspaces/$PEER/state-versions `+announced, "PUT", "states", state)
	ask(`POST /api/v2/workspaces/$PEER/state-versions `+announced, "PUT", "json-states", "{}")
	for _, of := range []string{
		"/api/v2/plans/$PLAN", "/api/v2/applies/$APPLY", "/api/v2/queries/$QUERY", tests + "/$TEST",
	} {
		ask("GET "+of, "GET", "runs", "")
	}
	return all
}

func TestASignedURLEndsWithItsTokenOrItsRight(t *testing.T) {
	s := newStage(t)
	for name, end := range map[string]string{
		"revoked":  `DELETE /api/v1/tokens/$HOLDER`,
		"disabled": `PATCH /api/v1/users/disabled {"disabled":true}`,
		"removed":  `POST ~/teams/write/members {"remove":["removed"]}`,
		"demoted":  `POST ~/teams/write/members {"remove":["demoted"]}`,
	} {
		s.do(`POST /api/v1/users {"name":"` + name + `"}`)
		s.do(`POST ~/members {"user":"` + name + `","teams":["write"]}`)
		if name == "demoted" {
			s.do(`POST ~/teams/plan/members {"add":["demoted"]}`)
		}
		s.do(`POST /api/v1/tokens?name=`+name+` {}`, "HOLDER", firstID, "SECRET", theToken)
		requests := s.signedRequests(&visitor{token: s.values["SECRET"]})
		rewind := s.snapshot()
		works := func(r [3]string) bool {
			answer := s.send(t.Context(), &visitor{}, r[0], r[1], r[2])
			rewind()
			if answer.Code != http.StatusOK && answer.Code != http.StatusForbidden && answer.Code != http.StatusNotFound {
				t.Errorf("%s answered %d %s", r[1], answer.Code, answer.Body)
			}
			return answer.Code == http.StatusOK
		}
		for _, r := range requests {
			forged := r
			forged[1] = strings.Replace(r[1], s.values["HOLDER"], s.values["TOKEN"], 1)
			if !works(r) || works(forged) {
				t.Errorf("%s must work, and only for the token that it names", r[1])
			}
		}
		s.do(end)
		rewind = s.snapshot()
		for _, r := range requests {
			want := name == "demoted" && r[0] == http.MethodGet
			if works(r) != want {
				t.Errorf("once its holder is %s, whether %s works should be %t", name, r[1], want)
			}
		}
	}
}
