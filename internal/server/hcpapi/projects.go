package hcpapi

import (
	"net/http"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
)

type projectAttributes struct {
	Name          string          `json:"name"`
	Description   string          `json:"description"`
	CreatedAt     string          `json:"created-at"`
	ExecutionMode string          `json:"default-execution-mode"`
	Permissions   map[string]bool `json:"permissions"`
}

func projectResource(r *http.Request) func(protocol.Project) resource {
	return func(p protocol.Project) resource {
		admin := caller(r).Can(access.Admin, p.Scope)
		return resource{
			Type: "projects", ID: p.ID,
			Attributes: projectAttributes{
				Name: p.Name, Description: p.Description, CreatedAt: timestamp(p.CreatedAt), ExecutionMode: "remote",
				Permissions: map[string]bool{"can-update": admin, "can-destroy": admin &&
					!p.Default, "can-create-workspace": admin},
			},
			Relationships: map[string]relationship{"organization": related("organizations", p.Organization)},
		}
	}
}

func (a api) listProjects(w http.ResponseWriter, r *http.Request) error {
	projects, err := a.Organizations.Projects(r.Context(), caller(r), r.PathValue("org"))
	if err != nil {
		return err
	}
	if err := onlyFilters(r, "filter[names]"); err != nil {
		return err
	}
	projects = slices.DeleteFunc(projects, func(p protocol.Project) bool {
		return !matchesFilter(r, "filter[names]", p.Name) || !matchesQuery(r, p.Name)
	})
	return writePage(w, pagingOf(r), pageOf(pagingOf(r), projects), len(projects), projectResource(r))
}

func (a api) getProject(w http.ResponseWriter, r *http.Request) error {
	return answerWith(w, http.StatusOK, projectResource(r))(a.Organizations.Project(r.Context(), caller(r), byID(r)))
}

func decodeProject(r *http.Request) (protocol.ProjectChange, error) {
	req, err := decode[struct {
		protocol.ProjectChange
		ExecutionMode string `json:"default-execution-mode"`
	}](r)
	if err != nil {
		return req.attributes.ProjectChange, err
	}
	return req.attributes.ProjectChange, onlyRemote(req.attributes.ExecutionMode)
}

func (a api) createProject(w http.ResponseWriter, r *http.Request) error {
	change, err := decodeProject(r)
	if err != nil {
		return err
	}
	return answerWith(w, http.StatusCreated, projectResource(r))(a.Organizations.CreateProject(
		r.Context(), caller(r), r.PathValue("org"), change,
	))
}

func (a api) updateProject(w http.ResponseWriter, r *http.Request) error {
	change, err := decodeProject(r)
	if err != nil {
		return err
	}
	return answerWith(w, http.StatusOK, projectResource(r))(a.Organizations.UpdateProject(
		r.Context(), caller(r), byID(r), change,
	))
}

func (a api) deleteProject(w http.ResponseWriter, r *http.Request) error {
	return answerEmpty(w, a.Organizations.DeleteProject(r.Context(), caller(r), byID(r)))
}
