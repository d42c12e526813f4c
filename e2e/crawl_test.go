package e2e

import (
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"os"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/protocol"
)

// crawl gets all that one person can: each route of the APIs with each name and ID that it has met,
// and each page that a link leads to.
type crawl struct {
	*server
	token string
	http  *http.Client
	// answers are by path, refusals too. served holds the paths that were not refused.
	answers map[string]string
	served  []string
	ids     map[string]bool
	links   map[string]bool
}

var (
	anyID       = regexp.MustCompile(`"id": ?"([a-z]+-[^"]+)"`)
	anyLink     = regexp.MustCompile(`(?:href|src|data-[a-z-]+)="(/(?:app|settings)[^"#]*)|(/signed/[^"]+/logs/[a-z]+)`)
	anyAPIRoute = regexp.MustCompile(`(?m)^[a-z,-]+ +GET (~\S*|/api/\S+)`)
	anyWildcard = regexp.MustCompile(`([a-z-]+)/\{([a-z]+)\}`)
)

// idPrefixes spares the requests that give a collection the ID of something else. Any other gets them all.
var idPrefixes = map[string]string{
	"runs": "run-", "plans": "plan-", "applies": "apply-", "workspaces": "ws-", "state-versions": "sv-",
	"state-version-outputs": "wsout-", "vars": "var-", "varsets": "varset-", "configuration-versions": "cv-",
	"task-results": "taskrs-", "projects": "prj-", "teams": "team-", "agent-pools": "apool-",
	"checks": "check-", "queries": "run-", "test-runs": "run-", "users": "user-", "organization-memberships": "ou-",
	"authentication-tokens": "at-", "team-workspaces": "grant-", "team-projects": "grant-", "run-triggers": "rt-",
	"policy-evaluations": "poleval-", "policy-set-outcomes": "psout-",
}

// crawlAs signs a user in, and reads until nothing new turns up. The names are those of documents.
func (s *server) crawlAs(token string, names ...string) *crawl {
	s.t.Helper()
	jar, err := cookiejar.New(nil)
	must(s.t, err)
	c := &crawl{
		server: s, token: token, http: &http.Client{Jar: jar, Transport: &http.Transport{}},
		answers: map[string]string{}, ids: map[string]bool{}, links: map[string]bool{},
	}
	defer c.http.CloseIdleConnections()
	issued := s.rawRequest(token, http.MethodPost, protocol.NativeBase+"/sign-in/links", "{}")
	c.get(regexp.MustCompile(`/login/link[^"]+`).FindString(issued.body))
	for _, name := range names {
		c.links["/app/default/"+name] = true
	}
	table, err := os.ReadFile("../internal/server/testdata/routes.txt")
	must(s.t, err)
	for known := 0; known < len(c.answers); {
		known = len(c.answers)
		for _, row := range anyAPIRoute.FindAllStringSubmatch(string(table), -1) {
			c.fill(strings.Replace(row[1], "~", "/api/v1/organizations/{org}", 1), names)
		}
		for _, link := range slices.Sorted(maps.Keys(c.links)) {
			c.get(link)
		}
	}
	return c
}

// fill gets a route with every value for its wildcards.
func (c *crawl) fill(route string, names []string) {
	wildcard := anyWildcard.FindStringSubmatch(route)
	if wildcard == nil {
		c.get(route)
		return
	}
	var values []string
	switch wildcard[2] {
	case "org", "namespace":
		values = []string{"default"}
	case "phase":
		values = []string{"plan", "apply"}
	case "name":
		values = names
	case "module", "provider", "digest":
		values = []string{"none"}
	default:
		for id := range c.ids {
			if strings.HasPrefix(id, idPrefixes[wildcard[1]]) {
				values = append(values, id)
			}
		}
	}
	for _, value := range values {
		c.fill(strings.Replace(route, wildcard[0], wildcard[1]+"/"+value, 1), names)
	}
}

func (c *crawl) get(path string) {
	_, done := c.answers[path]
	if done {
		return
	}
	r, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.client.URL+path, nil)
	must(c.t, err)
	r.Header.Set("Authorization", "Bearer "+c.token)
	answer, err := c.http.Do(r)
	must(c.t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	must(c.t, err)
	text := string(body)
	c.answers[path] = text
	switch {
	case answer.StatusCode >= http.StatusInternalServerError:
		c.t.Errorf("%s answered %s", path, answer.Status)
	case answer.StatusCode == http.StatusOK:
		c.served = append(c.served, path)
	}
	for _, match := range anyID.FindAllStringSubmatch(text, -1) {
		c.ids[match[1]] = true
	}
	for _, match := range anyLink.FindAllStringSubmatch(text, -1) {
		c.links[html.UnescapeString(match[1]+match[2])] = true
	}
}

// reached requires that a path of each pattern was served, since a crawl that stops short finds nothing.
func (c *crawl) reached(patterns ...string) {
	c.t.Helper()
	for _, pattern := range patterns {
		if !slices.ContainsFunc(c.served, regexp.MustCompile(pattern).MatchString) {
			c.t.Errorf("none of the %d paths that were served matches %s", len(c.served), pattern)
		}
	}
}
