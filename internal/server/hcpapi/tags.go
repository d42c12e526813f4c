package hcpapi

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"furrow/internal/core/fault"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
	"furrow/internal/server/httpx"
	"furrow/internal/server/views"
)

// Tags and tag bindings are two views of a workspace's labels: a tag is a key, whatever its value.

// tagID needs no table: a tag exists for as long as a workspace has it.
func tagID(name string) string { return "tag-" + base64.RawURLEncoding.EncodeToString([]byte(name)) }

func tagName(id string) (string, error) {
	encoded, ok := strings.CutPrefix(id, "tag-")
	name, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || len(name) == 0 || !utf8.Valid(name) || slices.Contains(name, 0) {
		return "", fault.New(fault.NotFound, "tag %q not found", id)
	}
	return string(name), nil
}

type tagAttributes struct {
	Name          string `json:"name"`
	InstanceCount int    `json:"instance-count,omitempty"`
}

type bindingAttributes struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// tagNames reads a list in which each tag has a name or an ID.
func tagNames(items []listItem[tagAttributes], err error) (names []string, _ error) {
	for _, item := range items {
		name := item.Attributes.Name
		if name == "" && item.ID != "" && err == nil {
			name, err = tagName(item.ID)
		}
		names = append(names, name)
	}
	return names, err
}

// binding returns the change that adds bindings. Terraform sends its list of plain tags as bindings
// with no value, so one of those leaves a value as it is.
func binding(items []listItem[bindingAttributes]) workspace.TagChange {
	change := workspace.TagChange{Bind: map[string]string{}}
	for _, item := range items {
		if b := item.Attributes; b.Value == "" {
			change.Add = append(change.Add, b.Key)
		} else {
			change.Bind[b.Key] = b.Value
		}
	}
	return change
}

// tagChangeOf reads the relationships of a workspace, in which tag-bindings replaces what it has.
func tagChangeOf(lists map[string]json.RawMessage) (workspace.TagChange, error) {
	names, errNames := tagNames(itemsOf[tagAttributes](lists["tags"]))
	bindings, err := itemsOf[bindingAttributes](lists["tag-bindings"])
	change := binding(bindings)
	_, change.Clear = lists["tag-bindings"]
	change.Add = append(change.Add, names...)
	if errNames != nil {
		return change, errNames
	}
	return change, err
}

func tagsOf(ws views.Workspace) []string {
	return append([]string{}, slices.Sorted(maps.Keys(ws.Labels))...)
}

func (a api) listWorkspaceTags(w http.ResponseWriter, r *http.Request) error {
	ws, err := a.Workspaces.Workspace(r.Context(), caller(r), workspaceRef(r))
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(tagsOf(ws), func(name string) bool {
		return !strings.Contains(name, r.URL.Query().Get("name"))
	})
	p := pagingOf(r)
	return writePage(w, p, pageOf(p, names), len(names), func(name string) resource {
		return resource{Type: "tags", ID: tagID(name), Attributes: tagAttributes{Name: name}}
	})
}

// changeWorkspaceTags adds tags, or for a DELETE removes them.
func (a api) changeWorkspaceTags(w http.ResponseWriter, r *http.Request) error {
	names, err := tagNames(decodeItems[tagAttributes](r))
	if err != nil {
		return err
	}
	change := workspace.TagChange{Add: names}
	if r.Method == http.MethodDelete {
		change = workspace.TagChange{Remove: names}
	}
	_, err = a.Workspaces.Retag(r.Context(), caller(r), workspaceRef(r), change)
	return answerEmpty(w, err)
}

// The two kinds of binding are the same here, since a project has no tags to hand down.
const (
	ownBindings       = "tag-bindings"
	effectiveBindings = "effective-tag-bindings"
)

func bindingResources(kind string, ws views.Workspace) (all []resource) {
	for _, key := range tagsOf(ws) {
		all = append(all, resource{
			Type:       kind,
			ID:         ws.ID + "-" + tagID(key),
			Attributes: bindingAttributes{key, ws.Labels[key]},
		})
	}
	return all
}

func itself(r resource) resource { return r }

func (a api) listBindings(kind string) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ws, err := a.Workspaces.Workspace(r.Context(), caller(r), workspaceRef(r))
		if err != nil {
			return err
		}
		return writeAll(w, bindingResources(kind, ws), itself)
	}
}

func (a api) addBindings(w http.ResponseWriter, r *http.Request) error {
	items, err := decodeItems[bindingAttributes](r)
	if err != nil {
		return err
	}
	ws, err := a.Workspaces.Retag(r.Context(), caller(r), workspaceRef(r), binding(items))
	if err != nil {
		return err
	}
	return writeAll(w, bindingResources(ownBindings, ws), itself)
}

func (a api) listOrganizationTags(w http.ResponseWriter, r *http.Request) error {
	const notOn = "filter[exclude][taggable][id]"
	if err := onlyFilters(r, notOn); err != nil {
		return err
	}
	org := r.PathValue("org")
	query := r.URL.Query()
	p := pagingOf(r)
	found, err := a.Workspaces.Tags(r.Context(), caller(r), org, search.TagQuery{
		Text:   query.Get("q"),
		NotOn:  query.Get(notOn),
		Offset: p.offset(),
		Limit:  p.size,
	})
	if err != nil {
		return err
	}
	return writePage(w, p, found.Items, found.Total, func(tag search.Tag) resource {
		return resource{
			Type: "tags", ID: tagID(tag.Name), Attributes: tagAttributes{tag.Name, tag.Workspaces},
			Relationships: map[string]relationship{"organization": related("organizations", org)},
		}
	})
}

func (a api) deleteOrganizationTags(w http.ResponseWriter, r *http.Request) error {
	names, err := tagNames(decodeItems[tagAttributes](r))
	if err != nil {
		return err
	}
	return answerEmpty(w, a.Workspaces.DeleteTags(r.Context(), caller(r), r.PathValue("org"), names))
}

func (a api) tagWorkspaces(w http.ResponseWriter, r *http.Request) error {
	name, errName := tagName(r.PathValue("tag"))
	ids, err := decodeIdentifiers(r)
	if errName != nil {
		return errName
	}
	if err != nil {
		return err
	}
	return answerEmpty(w, a.Workspaces.TagWorkspaces(r.Context(), caller(r), name, ids))
}
