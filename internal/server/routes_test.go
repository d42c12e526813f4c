package server

import (
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"furrow/internal/server/store"
)

// ladder is the roles of people, each of which may do all that those before it may.
var ladder = []string{"anonymous", "outsider", "member", "read", "plan", "write", "admin", "org-admin", "owner", "site-admin", "nobody"}

// standIns are the tokens that have the rights of a person.
var standIns = map[string]string{"outsider-token": "outsider", "team-token": "plan", "org-token": "owner"}

// row is a line of testdata/routes.txt.
type row struct {
	least              string
	marks              []string
	route              string
	method, path, body string
}

func readRows(t *testing.T) (rows []row) {
	text, err := os.ReadFile("testdata/routes.txt")
	must(t, err)
	for line := range strings.Lines(strings.ReplaceAll(string(text), "~", "/api/v1/organizations/{org}")) {
		if strings.HasPrefix(line, "#") || strings.TrimSpace(line) == "" {
			continue
		}
		cells := append(strings.Split(line, " | "), "", "")
		who, route, _ := strings.Cut(cells[0], " ")
		marks := strings.Split(who, ",")
		r := row{least: marks[0], marks: marks[1:], route: strings.TrimSpace(route), body: strings.TrimSpace(cells[2])}
		var ok bool
		if r.method, r.path, ok = strings.Cut(r.route, " "); !ok {
			r.method, r.path = http.MethodGet, r.route+"nowhere"
		}
		r.path = strings.NewReplacer("{org}", "acme", "{$}", "").Replace(r.path)
		for value := range strings.FieldsSeq(cells[1]) {
			if before, rest, found := strings.Cut(r.path, "{"); found && value[0] != '?' {
				_, after, _ := strings.Cut(rest, "}")
				r.path = before + value + after
			} else if value != "-" {
				r.path += value
			}
		}
		if !slices.Contains(ladder, r.least) || strings.Contains(r.path, "{") {
			t.Fatalf("this row needs a known role, and a value for each wildcard: %s", line)
		}
		rows = append(rows, r)
	}
	return rows
}

func (r row) admits(role string) bool {
	if person, ok := standIns[role]; ok && r.least != "anonymous" {
		return !slices.Contains(r.marks, "people") && r.admits(person)
	}
	return r.least == "anonymous" || slices.Contains(r.marks, role) || slices.Index(ladder, role) >= slices.Index(ladder, r.least)
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	s, rows := newStage(t), readRows(t)
	routes := s.mux.Routes()
	for _, route := range routes {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.route == route }) {
			t.Errorf("testdata/routes.txt has no row for %s", route)
		}
	}
	for _, r := range rows {
		if !slices.Contains(routes, r.route) {
			t.Errorf("testdata/routes.txt has a row for %s, which is no route", r.route)
			continue
		}
		s.walk(r)
	}
}

// walk makes a row's request as every visitor. Nothing is committed, so each meets the same server.
func (s *stage) walk(r row) {
	path, body := s.expand(r.path), s.expand(r.body)
	var wrong []string
	var example string
	for _, v := range s.visitors {
		w := s.send(store.Rehearse(s.t.Context()), v, r.method, path, body)
		toSignIn := w.Code == http.StatusSeeOther && strings.HasPrefix(w.Header().Get("Location"), "/login")
		refused := toSignIn || slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, w.Code)
		if refused == r.admits(v.role) || w.Code >= http.StatusInternalServerError {
			wrong, example = append(wrong, v.role+" "+strconv.Itoa(w.Code)), w.Body.String()
		}
		seesAll := slices.Contains([]string{"org-admin", "owner", "site-admin", "org-token", "audit"}, v.role)
		if text := w.Body.String(); strings.Contains(text, "hidden-value") || !seesAll && !strings.Contains(path, "hidden-workspace") && strings.Contains(text, "hidden-workspace") {
			s.t.Errorf("%s shows %s what is hidden", r.route, v.role)
		}
	}
	if len(wrong) > 0 {
		s.t.Errorf("%s is for %s %s, but answered %s: %.200s", r.route, r.least, r.marks, strings.Join(wrong, ", "), strings.TrimSpace(example))
	}
}
