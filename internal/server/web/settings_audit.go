package web

import (
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

// wholeServer is the scope of the audit log that has sign-ins and users too.
const wholeServer = "server"

func (s settings) audit() (pane, error) {
	asked := s.URL.Query()
	word := func(name string) string { return strings.TrimSpace(asked.Get(name)) }
	query := protocol.AuditQuery{
		Actor:  word("actor"),
		Action: word("action"),
		Target: word("target"),
		After:  word("after"),
	}
	for name, bound := range map[string]*time.Time{"from": &query.Since, "to": &query.Until} {
		var err error
		*bound, err = time.Parse(time.DateOnly, word(name))
		if err != nil && word(name) != "" {
			return pane{}, fault.New(fault.Invalid, "%s must be a date such as 2026-01-31", name)
		}
	}
	if !query.Until.IsZero() {
		query.Until = query.Until.Add(day)
	}
	org := s.org.Name
	if word("scope") == wholeServer {
		org = ""
	}
	events, err := s.service.Organizations.Audit(s.Context(), s.caller, org, query)
	return pane{"Audit log", auditPane(s, events, query != protocol.AuditQuery{})}, err
}

// narrowed returns the log's address with one more filter.
func (s settings) narrowed(name, value string) string {
	return withQuery(s.URL.RequestURI(), name, value, "after", "")
}

func (s settings) auditScopes() []tab {
	whole := s.URL.Query().Get("scope") == wholeServer
	return []tab{
		{Label: s.org.Name, URL: s.narrowed("scope", ""), Current: !whole},
		{Label: "Whole server, with sign-ins", URL: s.narrowed("scope", wholeServer), Current: whole},
	}
}

func isRefusal(e access.Event) bool { return strings.HasSuffix(e.Action, ".refuse") }
