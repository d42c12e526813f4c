package hcpapi

import "furrow/internal/server/httpx"

// workspaceRoutes are those for finding, tagging, sharing and deleting workspaces, and for what surrounds their runs.
func (a api) workspaceRoutes() map[string]httpx.Handler {
	return map[string]httpx.Handler{
		"DELETE /organizations/{org}/workspaces/{name}":                   a.deleteWorkspace(true),
		"DELETE /workspaces/{ws}":                                         a.deleteWorkspace(true),
		"POST /organizations/{org}/workspaces/{name}/actions/safe-delete": a.deleteWorkspace(false),
		"POST /workspaces/{ws}/actions/safe-delete":                       a.deleteWorkspace(false),

		"GET /workspaces/{ws}/relationships/tags":     a.listWorkspaceTags,
		"POST /workspaces/{ws}/relationships/tags":    a.changeWorkspaceTags,
		"DELETE /workspaces/{ws}/relationships/tags":  a.changeWorkspaceTags,
		"GET /workspaces/{ws}/tag-bindings":           a.listBindings(ownBindings),
		"PATCH /workspaces/{ws}/tag-bindings":         a.addBindings,
		"GET /workspaces/{ws}/effective-tag-bindings": a.listBindings(effectiveBindings),
		"GET /organizations/{org}/tags":               a.listOrganizationTags,
		"DELETE /organizations/{org}/tags":            a.deleteOrganizationTags,
		"POST /tags/{tag}/relationships/workspaces":   a.tagWorkspaces,

		"GET /workspaces/{ws}/relationships/remote-state-consumers":    a.listConsumers,
		"POST /workspaces/{ws}/relationships/remote-state-consumers":   a.changeConsumers,
		"PATCH /workspaces/{ws}/relationships/remote-state-consumers":  a.changeConsumers,
		"DELETE /workspaces/{ws}/relationships/remote-state-consumers": a.changeConsumers,
		"GET /workspaces/{ws}/resources":                               a.listResources,

		"GET /workspaces/{ws}/configuration-versions":       a.listConfigVersions,
		"GET /configuration-versions/{id}/download":         a.downloadConfig,
		"POST /configuration-versions/{id}/actions/archive": a.archiveConfig,

		"GET /organizations/{org}/runs":     a.listRuns,
		"GET /organizations/{org}/capacity": a.capacity,
		"GET /run-events/{id}":              a.getRunEvent,
		"GET /runs/{id}/comments":           a.listComments,
		"POST /runs/{id}/comments":          a.createComment,
		"GET /comments/{id}":                a.getComment,
	}
}
