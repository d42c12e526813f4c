package hcpapi

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
	"furrow/internal/server/policies"
)

func (a api) policyRoutes() map[string]httpx.Handler {
	return map[string]httpx.Handler{
		"GET /organizations/{org}/policies":  a.listRules(policies.KindPolicy, policyResource),
		"POST /organizations/{org}/policies": a.savePolicy,
		"GET /policies/{id}":                 a.getRule(policies.KindPolicy, policyResource),
		"PATCH /policies/{id}":               a.savePolicy,
		"DELETE /policies/{id}":              a.deleteRule(policies.KindPolicy),
		"PUT /policies/{id}/upload":          a.uploadPolicy,
		"GET /policies/{id}/download":        a.downloadPolicy,

		"GET /organizations/{org}/policy-sets":          a.listRules(protocol.KindPolicySet, policySetResource),
		"POST /organizations/{org}/policy-sets":         a.savePolicySet,
		"GET /policy-sets/{id}":                         a.getRule(protocol.KindPolicySet, policySetResource),
		"PATCH /policy-sets/{id}":                       a.savePolicySet,
		"DELETE /policy-sets/{id}":                      a.deleteRule(protocol.KindPolicySet),
		"POST /policy-sets/{id}/relationships/{name}":   a.relatePolicySet,
		"DELETE /policy-sets/{id}/relationships/{name}": a.relatePolicySet,
	}
}

// ruleRef names the organization of a rule to be made, or the rule to be changed.
func ruleRef(r *http.Request) (ref authz.Ref, status int) {
	if r.Method == http.MethodPost {
		return authz.Ref{Org: r.PathValue("org")}, http.StatusCreated
	}
	return byID(r), http.StatusOK
}

func (a api) listRules(kind protocol.Kind, describe func(policies.Rule) resource) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		rules, err := a.Policies.Rules(r.Context(), caller(r), r.PathValue("org"), kind)
		if err != nil {
			return err
		}
		if err := onlyFilters(r, "search[name]", "filter[kind]"); err != nil {
			return err
		}
		rules = slices.DeleteFunc(rules, func(rule policies.Rule) bool {
			return !strings.Contains(rule.Name, r.URL.Query().Get("search[name]")) || !matchesFilter(r, "filter[kind]", "opa")
		})
		return writePage(w, pagingOf(r), pageOf(pagingOf(r), rules), len(rules), describe)
	}
}

func (a api) getRule(kind protocol.Kind, describe func(policies.Rule) resource) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return answerWith(w, http.StatusOK, describe)(a.Policies.Rule(r.Context(), caller(r), kind, r.PathValue("id")))
	}
}

func (a api) deleteRule(kind protocol.Kind) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return answerEmpty(w, a.Policies.DeleteRule(r.Context(), caller(r), kind, r.PathValue("id")))
	}
}

// onlyOPA refuses Sentinel, which is also what HCP Terraform makes when no kind is given.
func onlyOPA(r *http.Request, kind string) error {
	if kind == "opa" || kind == "" && r.Method != http.MethodPost {
		return nil
	}
	return fault.New(fault.Invalid, `kind must be "opa", and its default is "sentinel". %s`, stage.SentinelRefusal)
}

type enforcement struct {
	Path *string         `json:"path"`
	Mode run.Enforcement `json:"mode"`
}

type policyAttributes struct {
	Name        *string          `json:"name"`
	Kind        string           `json:"kind"`
	Description *string          `json:"description"`
	Query       *string          `json:"query"`
	Level       *run.Enforcement `json:"enforcement-level"`
	// Enforce is the older way to give the level.
	Enforce []enforcement `json:"enforce"`
}

func policyResource(rule policies.Rule) resource {
	p := rule.Policy
	return resource{
		Type:          "policies",
		ID:            rule.ID,
		Relationships: map[string]relationship{"organization": related("organizations", rule.Org)},
		Attributes: policyAttributes{
			&p.Name, "opa", &p.Description, &p.Query, new(p.Level()),
			[]enforcement{{new(p.Name + ".rego"), p.Level()}},
		},
	}
}

func (a api) savePolicy(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[policyAttributes](r)
	given := req.attributes
	if err != nil {
		return err
	}
	if err := onlyOPA(r, given.Kind); err != nil {
		return err
	}
	if len(given.Enforce) > 1 || len(given.Enforce) == 1 && given.Level != nil {
		return fault.New(fault.Invalid, "a policy has one level; give it as enforcement-level")
	} else if len(given.Enforce) == 1 {
		given.Level = &given.Enforce[0].Mode
	}
	ref, status := ruleRef(r)
	return answerWith(w, status, policyResource)(a.Policies.SavePolicy(r.Context(), caller(r), ref, policies.PolicyChange{
		Name: given.Name, Description: given.Description, Query: given.Query, Enforcement: given.Level,
	}))
}

func (a api) uploadPolicy(_ http.ResponseWriter, r *http.Request) error {
	source, err := httpx.ReadDocument(r.Body)
	if err != nil || !utf8.Valid(source) {
		if err != nil {
			return err
		}
		return fault.New(fault.Invalid, "a policy must be Rego, in UTF-8")
	}
	_, err = a.Policies.SavePolicy(r.Context(), caller(r), byID(r), policies.PolicyChange{Source: new(string(source))})
	return err
}

func (a api) downloadPolicy(w http.ResponseWriter, r *http.Request) error {
	rule, err := a.Policies.Rule(r.Context(), caller(r), policies.KindPolicy, r.PathValue("id"))
	if err != nil || rule.Policy.Source == "" {
		if err != nil {
			return err
		}
		return fault.New(fault.NotFound, "policy %s has not been uploaded yet", rule.Name)
	}
	httpx.WriteBytes(w, "application/octet-stream", []byte(rule.Policy.Source))
	return nil
}

type policySetAttributes struct {
	Name        *string `json:"name"`
	Kind        string  `json:"kind"`
	Description *string `json:"description"`
	Global      *bool   `json:"global"`
	Overridable *bool   `json:"overridable"`
	// AgentEnabled is always true, since workers evaluate OPA policies.
	AgentEnabled bool `json:"agent-enabled"`
}

func policySetResource(rule policies.Rule) resource {
	set := rule.PolicySet
	m := ptr.Deref(rule.Managed, stage.Managed{})
	return resource{
		Type: "policy-sets", ID: rule.ID,
		Attributes: struct {
			policySetAttributes
			Policies   int    `json:"policy-count"`
			Workspaces int    `json:"workspace-count"`
			Projects   int    `json:"project-count"`
			CreatedAt  string `json:"created-at"`
		}{
			policySetAttributes{&rule.Name, "opa", &set.Description, &set.Scope.All, &set.Overridable, true},
			len(set.Policies), len(m.WorkspaceIDs), len(rule.ProjectIDs), timestamp(rule.CreatedAt),
		},
		Relationships: map[string]relationship{
			"organization":         related("organizations", rule.Org),
			"policies":             relatedAll("policies", m.PolicyIDs...),
			"workspaces":           relatedAll("workspaces", m.WorkspaceIDs...),
			"workspace-exclusions": relatedAll("workspaces", m.ExceptIDs...),
			"projects":             relatedAll("projects", rule.ProjectIDs...),
		},
	}
}

// setLists returns the parts of a change, by the names of their relationships.
func setLists(change *policies.PolicySetChange) map[string]*policies.IDChange {
	return map[string]*policies.IDChange{
		"policies":             &change.Policies,
		"workspaces":           &change.Workspaces,
		"workspace-exclusions": &change.Except,
		"projects":             &change.Projects,
	}
}

func (a api) savePolicySet(w http.ResponseWriter, r *http.Request) error {
	ref, status := ruleRef(r)
	var lists []string
	if ref.ID == "" {
		lists = []string{"policies[]", "workspaces[]", "workspace-exclusions[]", "projects[]"}
	}
	req, err := decode[policySetAttributes](r, lists...)
	given := req.attributes
	if err != nil {
		return err
	}
	if err := onlyOPA(r, given.Kind); err != nil {
		return err
	}
	change := policies.PolicySetChange{
		Name:        given.Name,
		Description: given.Description,
		Global:      given.Global,
		Overridable: given.Overridable,
	}
	for name, list := range setLists(&change) {
		items, err := itemsOf[struct{}](req.lists[name])
		if err != nil {
			return err
		}
		for _, item := range items {
			list.Add = append(list.Add, item.ID)
		}
	}
	return answerWith(w, status, policySetResource)(a.Policies.SavePolicySet(r.Context(), caller(r), ref, change))
}

func (a api) relatePolicySet(w http.ResponseWriter, r *http.Request) error {
	var change policies.PolicySetChange
	list := setLists(&change)[r.PathValue("name")]
	if list == nil {
		return unsupported(r.PathValue("name"))
	}
	ids, err := decodeIdentifiers(r)
	if err != nil {
		return err
	}
	list.Add = ids
	if r.Method == http.MethodDelete {
		list.Add = nil
		list.Remove = ids
	}
	_, err = a.Policies.SavePolicySet(r.Context(), caller(r), byID(r), change)
	return answerEmpty(w, err)
}
