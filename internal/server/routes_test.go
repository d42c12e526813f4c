package server

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// ladder is the roles of people, each of which may do all that those before it may.
var ladder = []string{
	"anonymous", "outsider", "member", "outputs", "read", "plan", "write", "admin", "org-admin", "owner", "site-admin",
	"nobody",
}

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
		r.method, r.path, ok = strings.Cut(r.route, " ")
		if !ok {
			r.method, r.path = http.MethodGet, r.route+"nowhere"
		}
		org := "acme"
		if slices.Contains(r.marks, "vacant") {
			org = "vacant"
		}
		r.path = strings.NewReplacer("{org}", org, "{$}", "").Replace(r.path)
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
	return r.least == "anonymous" || slices.Contains(r.marks, role) ||
		slices.Index(ladder, role) >= slices.Index(ladder, r.least)
}

// proves reports whether the row lets someone in, or says that none could.
func (r row) proves() bool { return r.least != "nobody" || len(r.marks) > 0 }

func TestEveryRouteWithEveryRole(t *testing.T) {
	s, rows := newStage(t), readRows(t)
	for _, v := range s.visitors {
		// A token's first use is recorded, and would otherwise have to be undone after every request.
		s.send(t.Context(), v, http.MethodGet, "/api/v2/account/details", "")
	}
	rewind := s.snapshot()
	routes := s.mux.Routes()
	for _, route := range routes {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.route == route && r.proves() }) {
			t.Errorf("testdata/routes.txt has no row that lets anyone use %s", route)
		}
	}
	for _, r := range rows {
		if !slices.Contains(routes, r.route) {
			t.Errorf("testdata/routes.txt has a row for %s, which is no route", r.route)
			continue
		}
		s.walk(r, rewind)
	}
}

// verdict is what became of a request. One that failed shows neither that its sender has the right nor that they lack
// it.
type verdict string

const (
	served  verdict = "served"
	refused verdict = "refused"
	failed  verdict = "failed"
)

// A form that fails leads to a page as one that succeeds does, and has its complaint in a cookie.
var complaint = regexp.MustCompile(`furrow_flash=bad\.([\w-]+)`)

func judge(w *httptest.ResponseRecorder) (verdict, string) {
	words := strings.TrimSpace(w.Body.String())
	match := complaint.FindStringSubmatch(strings.Join(w.Header().Values("Set-Cookie"), " "))
	switch {
	case strings.HasPrefix(w.Header().Get("Set-Cookie"), "furrow_session=;"):
		// Signing out leads to the page to which a stranger is sent.
		return served, words
	case w.Code == http.StatusUnauthorized, w.Code == http.StatusForbidden, w.Code == http.StatusNotFound,
		strings.HasPrefix(w.Header().Get("Location"), "/login"):
		return refused, words
	case match != nil:
		message, _ := base64.RawURLEncoding.DecodeString(match[1]) // It only explains a failure.
		return failed, string(message)
	case w.Code >= http.StatusBadRequest:
		return failed, words
	}
	return served, words
}

// walk makes a row's request as every visitor. The database is rewound after each, so all meet the same server.
func (s *stage) walk(r row, rewind func()) {
	var wrong []string
	var example string
	for _, v := range s.visitors {
		want := refused
		if r.admits(v.role) {
			want = served
		}
		s.setScene(r, v)
		path := s.expand(r.path)
		w := s.send(s.t.Context(), v, r.method, path, s.expand(r.body))
		rewind()
		got, words := judge(w)
		if got != want {
			wrong = append(wrong, fmt.Sprintf("%s %s (%d)", v.role, got, w.Code))
			example = words
		}
		seesAll := slices.Contains([]string{"org-admin", "owner", "site-admin", "org-token", "audit"}, v.role)
		namesHidden := strings.Contains(words, "hidden-workspace") && !strings.Contains(path+r.body, "hidden-workspace")
		if strings.Contains(words, "hidden-value") || namesHidden && !seesAll {
			s.t.Errorf("%s shows %s what is hidden", r.route, v.role)
		}
	}
	if len(wrong) > 0 {
		s.t.Errorf("%s %s is for %s %s, but: %s: %.200s",
			r.method, r.path, r.least, r.marks, strings.Join(wrong, ", "), example)
	}
}
