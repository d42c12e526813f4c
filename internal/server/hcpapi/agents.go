package hcpapi

import (
	"net/http"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/core/ptr"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
	"furrow/internal/server/pools"
	"furrow/internal/server/views"
)

// agentRoutes serve worker pools under HCP's name for them. Their tokens are for `furrow worker`.
func (a api) agentRoutes() map[string]httpx.Handler {
	return map[string]httpx.Handler{
		"GET /organizations/{org}/agent-pools":         a.listPools,
		"POST /organizations/{org}/agent-pools":        a.createPool,
		"GET /agent-pools/{id}":                        a.getPool,
		"PATCH /agent-pools/{id}":                      a.updatePool,
		"DELETE /agent-pools/{id}":                     a.deletePool,
		"GET /agent-pools/{id}/authentication-tokens":  a.listPoolTokens,
		"POST /agent-pools/{id}/authentication-tokens": a.createPoolToken,
	}
}

func poolResource(p pools.Pool) resource {
	return resource{
		Type: "agent-pools", ID: p.ID,
		Attributes: struct {
			Name               string `json:"name"`
			CreatedAt          string `json:"created-at"`
			OrganizationScoped bool   `json:"organization-scoped"`
			AgentCount         int    `json:"agent-count"`
		}{p.Name, timestamp(p.CreatedAt), p.AllWorkspaces, p.Workers},
		Relationships: map[string]relationship{
			"organization":        related("organizations", p.Org),
			"workspaces":          relatedAll("workspaces", p.UserIDs...),
			"allowed-workspaces":  relatedAll("workspaces", p.WorkspaceIDs...),
			"allowed-projects":    relatedAll("projects", p.ProjectIDs...),
			"excluded-workspaces": relatedAll("workspaces", p.ExcludedIDs...),
		},
	}
}

// poolUsers returns the workspaces of the pools, if the request asks to include them.
func (a api) poolUsers(r *http.Request, pools ...pools.Pool) (included []resource, err error) {
	for _, name := range commaList(r, "include") {
		if name != "workspaces" {
			return nil, unsupported("include=" + name)
		}
	}
	for _, p := range pools {
		for i := 0; i < len(p.UserIDs) && asksFor(r, "workspaces"); i++ {
			ws, err := a.Workspaces.Workspace(r.Context(), caller(r), authz.Ref{ID: p.UserIDs[i]})
			if err != nil {
				return nil, err
			}
			included = append(included, workspaceResource(r, ws))
		}
	}
	return included, nil
}

func (a api) listPools(w http.ResponseWriter, r *http.Request) error {
	const byWorkspace, byProject = "filter[allowed_workspaces][name]", "filter[allowed_projects][name]"
	query := r.URL.Query()
	poolList, err := a.Pools.Pools(r.Context(), caller(r), r.PathValue("org"))
	field, descending := strings.CutPrefix(query.Get("sort"), "-")
	if err != nil {
		return err
	}
	if err := onlyFilters(r, byWorkspace, byProject); err != nil {
		return err
	}
	if err := fault.OneOf(field, "name", "created-at"); err != nil {
		return err
	}
	poolList = slices.DeleteFunc(poolList, func(p pools.Pool) bool {
		admits := func(filter string, names []string) bool {
			return !query.Has(filter) || p.AllWorkspaces || slices.Contains(names, query.Get(filter))
		}
		// The default pool is what HCP calls remote execution.
		return p.ID == "" || !matchesQuery(r, p.Name) || !admits(byWorkspace, p.Workspaces) ||
			!admits(byProject, p.Projects) || slices.Contains(p.Excluded, query.Get(byWorkspace))
	})
	if field == "created-at" {
		slices.SortStableFunc(poolList, func(a, b pools.Pool) int { return a.CreatedAt.Compare(b.CreatedAt) })
	}
	if descending {
		slices.Reverse(poolList)
	}
	page := pageOf(pagingOf(r), poolList)
	included, err := a.poolUsers(r, page...)
	if err != nil {
		return err
	}
	return writePage(w, pagingOf(r), page, len(poolList), poolResource, included...)
}

func (a api) getPool(w http.ResponseWriter, r *http.Request) error {
	p, err := a.Pools.Pool(r.Context(), caller(r), byID(r))
	if err != nil {
		return err
	}
	included, err := a.poolUsers(r, p)
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusOK, poolResource(p), included...)
}

func decodePool(r *http.Request) (protocol.PoolChange, error) {
	req, err := decode[struct {
		Name               *string `json:"name"`
		OrganizationScoped *bool   `json:"organization-scoped"`
	}](r, "allowed-workspaces[]", "allowed-projects[]", "excluded-workspaces[]")
	list := func(name string) *[]string {
		data, given := req.lists[name]
		if !given {
			return nil
		}
		items, listErr := itemsOf[struct{}](data)
		ids := make([]string, len(items))
		for i, item := range items {
			ids[i] = item.ID
		}
		if err == nil {
			err = listErr
		}
		return &ids
	}
	change := protocol.PoolChange{Name: req.attributes.Name, AllWorkspaces: req.attributes.OrganizationScoped}
	change.Workspaces = list("allowed-workspaces")
	change.Projects = list("allowed-projects")
	change.Excluded = list("excluded-workspaces")
	return change, err
}

func (a api) createPool(w http.ResponseWriter, r *http.Request) error {
	change, err := decodePool(r)
	if err != nil {
		return err
	}
	// Unlike the native API, HCP's opens a pool to the whole organization unless it is told not to.
	change.AllWorkspaces = new(ptr.Deref(change.AllWorkspaces, true))
	return answerWith(w, http.StatusCreated, poolResource)(a.Pools.CreatePool(
		r.Context(), caller(r), r.PathValue("org"), change,
	))
}

func (a api) updatePool(w http.ResponseWriter, r *http.Request) error {
	change, err := decodePool(r)
	if err != nil {
		return err
	}
	return answerWith(w, http.StatusOK, poolResource)(a.Pools.UpdatePool(r.Context(), caller(r), byID(r), change))
}

func (a api) deletePool(w http.ResponseWriter, r *http.Request) error {
	return answerEmpty(w, a.Pools.DeletePool(r.Context(), caller(r), byID(r)))
}

func poolTokenResource(t protocol.PoolToken) resource {
	return tokenResource(protocol.APIToken{
		ID:          t.ID,
		Description: t.Description,
		CreatedBy:   t.CreatedBy,
		CreatedByID: t.CreatedByID,
		CreatedAt:   t.CreatedAt,
		LastUsedAt:  t.LastUsedAt,
		Token:       t.Token,
	})
}

func (a api) listPoolTokens(w http.ResponseWriter, r *http.Request) error {
	tokens, err := a.Pools.PoolTokens(r.Context(), caller(r), byID(r))
	if err != nil {
		return err
	}
	return writeAll(w, tokens, poolTokenResource)
}

func (a api) createPoolToken(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[protocol.PoolTokenRequest](r)
	if err != nil {
		return err
	}
	return answerWith(w, http.StatusCreated, poolTokenResource)(a.Pools.CreatePoolToken(
		r.Context(), caller(r), byID(r), req.attributes,
	))
}

// orPoolToken serves a worker's token at the path that all tokens share, and leaves any other to next.
func (a api) orPoolToken(next httpx.Handler) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		token, ref, err := a.Pools.PoolToken(r.Context(), caller(r), r.PathValue("id"))
		switch {
		case fault.Is(err, fault.NotFound):
			return next(w, r)
		case err == nil && r.Method == http.MethodDelete:
			return answerEmpty(w, a.Pools.RevokePoolToken(r.Context(), caller(r), ref, token.ID))
		}
		return answerWith(w, http.StatusOK, poolTokenResource)(token, err)
	}
}

// agentPool names the workspace's pool, or the pool that its settings ask for but that it cannot use.
func agentPool(ws views.Workspace) relationship {
	if ws.Spec.Pool == "" {
		return related("agent-pools", ws.Settings.PoolID)
	}
	if ws.PoolID == pool.Nobody {
		return relationship{}
	}
	return related("agent-pools", ws.PoolID)
}
