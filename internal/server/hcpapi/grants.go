package hcpapi

import (
	"cmp"
	"net/http"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
)

// grantKind is what HCP's team access is on.
type grantKind string

const (
	onWorkspace grantKind = "workspace"
	onProject   grantKind = "project"
)

// levelDetails spells a level out as HCP's finer permissions.
type levelDetails struct {
	Runs          string `json:"runs"`
	Variables     string `json:"variables"`
	StateVersions string `json:"state-versions"`
	// Mocks stands for reading a plan with its secrets.
	Mocks    string `json:"sentinel-mocks"`
	RunTasks bool   `json:"run-tasks"`
}

func detailsOf(level access.Level) levelDetails {
	if level.Includes(access.LevelWrite) {
		return levelDetails{"apply", "write", "write", "read", level == access.LevelAdmin}
	}
	switch level {
	case access.LevelOutputs:
		return levelDetails{"none", "none", readOutputs, "none", false}
	case access.LevelRead:
		return levelDetails{"read", "read", readOutputs, "none", false}
	}
	return levelDetails{"plan", "read", "read", "none", false}
}

const (
	// custom is HCP's name for access that is spelled out as finer permissions.
	custom      = "custom"
	readOutputs = "read-outputs"
)

func (k grantKind) attributes(level access.Level) any {
	write, admin := level.Includes(access.LevelWrite), level == access.LevelAdmin
	if k == onWorkspace {
		name := string(level)
		if level == access.LevelOutputs {
			name = custom
		}
		return struct {
			Access string `json:"access"`
			levelDetails
			Locking bool `json:"workspace-locking"`
		}{name, detailsOf(level), write}
	}
	type onWorkspaces struct {
		levelDetails
		Locking bool `json:"locking"`
		Create  bool `json:"create"`
		Move    bool `json:"move"`
		Delete  bool `json:"delete"`
	}
	name := string(level)
	own := map[string]string{"settings": "read", "teams": "none", "variable-sets": "read"}
	if admin {
		own = map[string]string{"settings": "delete", "teams": "manage", "variable-sets": "write"}
	} else if level == access.LevelPlan || level == access.LevelOutputs {
		name = custom // HCP has no name for it on a project.
	}
	return struct {
		Access     string            `json:"access"`
		Project    map[string]string `json:"project-access"`
		Workspaces onWorkspaces      `json:"workspace-access"`
	}{name, own, onWorkspaces{detailsOf(level), write, admin, admin, admin}}
}

func (k grantKind) resource(g protocol.Grant) resource {
	return resource{
		Type: "team-" + string(k) + "s", ID: g.ID, Attributes: k.attributes(g.Level),
		Relationships: map[string]relationship{
			"team":    related("teams", g.Team.ID),
			string(k): related(string(k)+"s", g.Scope.ID()),
		},
	}
}

type grantAttributes struct {
	Access access.Level `json:"access"`
	levelDetails
	Locking bool `json:"workspace-locking"`
}

// level returns the level that is asked for, or else the present level. The only custom access that matches a level
// is access to outputs alone. HCP's clients cannot ask for less than reading runs, so that is taken to mean no runs.
func (given grantAttributes) level(now access.Level) (access.Level, error) {
	spelledOut := given.levelDetails != levelDetails{} || given.Locking
	if !spelledOut && given.Access != custom {
		return cmp.Or(given.Access, now), nil
	}
	asked := given.levelDetails
	if asked.Runs == "read" {
		asked.Runs = ""
	}
	asked.Runs = cmp.Or(asked.Runs, "none")
	asked.Variables = cmp.Or(asked.Variables, "none")
	asked.Mocks = cmp.Or(asked.Mocks, "none")
	if cmp.Or(given.Access, custom) != custom || given.Locking || asked != detailsOf(access.LevelOutputs) {
		return "", fault.New(fault.Invalid, "the only custom access is state-versions: read-outputs, with no other "+
			"permission; or give just the access read, plan, write or admin")
	}
	return access.LevelOutputs, nil
}

func (a api) listGrants(k grantKind) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		filter := "filter[" + string(k) + "][id]"
		grants, err := a.Teams.GrantsOn(r.Context(), caller(r), string(k), r.URL.Query().Get(filter))
		if err != nil {
			return err
		}
		if err := onlyFilters(r, filter); err != nil {
			return err
		}
		return writePage(w, pagingOf(r), pageOf(pagingOf(r), grants), len(grants), k.resource)
	}
}

func (a api) createGrant(k grantKind) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		req, err := decode[grantAttributes](r, "team", string(k))
		if err != nil {
			return err
		}
		level, err := req.attributes.level("")
		if err != nil {
			return err
		}
		added, err := a.Teams.AddGrant(r.Context(), caller(r), req.related["team"], string(k), req.related[string(k)], level)
		return answerWith(w, http.StatusCreated, k.resource)(added, err)
	}
}

func (a api) changeGrant(r *http.Request, g protocol.Grant) (protocol.Grant, error) {
	req, err := decode[grantAttributes](r)
	if err != nil {
		return g, err
	}
	level, err := req.attributes.level(g.Level)
	if err != nil {
		return g, err
	}
	return a.Teams.ChangeGrant(r.Context(), caller(r), g.ID, level)
}

// oneGrant reads, changes or revokes a grant, as the method says.
func (a api) oneGrant(k grantKind) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		g, err := a.Teams.ReadGrant(r.Context(), caller(r), r.PathValue("id"))
		switch {
		case err != nil:
			return err
		case g.On != string(k):
			return fault.New(fault.NotFound, "grant %q is on a %s", g.ID, g.On)
		case r.Method == http.MethodDelete:
			_, err = a.Teams.ChangeGrant(r.Context(), caller(r), g.ID, "")
			return answerEmpty(w, err)
		case r.Method == http.MethodPatch:
			g, err = a.changeGrant(r, g)
		}
		return answerWith(w, http.StatusOK, k.resource)(g, err)
	}
}
