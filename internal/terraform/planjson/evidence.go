package planjson

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
)

// Findings are what a plan shows of its inputs, and of what has happened outside the engine.
type Findings struct {
	// Variables are the values of the root variables, secrets included.
	Variables map[string]json.RawMessage
	// ChildProviders holds the arguments of each provider block in a called module, by the block's key.
	ChildProviders map[string]json.RawMessage
	MovedProviders []string
	Gone           []run.Gone
	Undone         []run.Change
}

type evidenceChange struct {
	Address         string `json:"address"`
	PreviousAddress string `json:"previous_address"`
	Mode            string `json:"mode"`
	Provider        string `json:"provider_name"`
	Deposed         string `json:"deposed"`
	Change          struct {
		Actions      []string        `json:"actions"`
		Before       json.RawMessage `json:"before"`
		After        json.RawMessage `json:"after"`
		AfterUnknown json.RawMessage `json:"after_unknown"`
	} `json:"change"`
}

type evidenceModule struct {
	Resources []evidenceChange `json:"resources"`
	Children  []evidenceModule `json:"child_modules"`
}

func (m evidenceModule) each(visit func(evidenceChange)) {
	for _, r := range m.Resources {
		if r.Mode == "managed" {
			visit(r)
		}
	}
	for _, child := range m.Children {
		child.each(visit)
	}
}

type evidencePlan struct {
	Variables map[string]struct {
		Value json.RawMessage `json:"value"`
	} `json:"variables"`
	Changes []evidenceChange `json:"resource_changes"`
	Drift   []evidenceChange `json:"resource_drift"`
	// Refreshed is the state once the providers have been asked.
	Refreshed struct {
		Values struct {
			Root evidenceModule `json:"root_module"`
		} `json:"values"`
	} `json:"prior_state"`
	Configuration struct {
		Providers map[string]struct {
			FullName    string          `json:"full_name"`
			Module      string          `json:"module_address"`
			Expressions json.RawMessage `json:"expressions"`
		} `json:"provider_config"`
	} `json:"configuration"`
}

// Examine reads the output of `show -json`. stored are the resources of the state that the plan started from, if it can
// be read.
func Examine(showJSON []byte, stored []state.Resource, m *mask.Masker) (Findings, error) {
	var p evidencePlan
	if err := json.Unmarshal(showJSON, &p); err != nil {
		return Findings{}, fmt.Errorf("read the plan's JSON: %w", err)
	}
	found := Findings{Variables: map[string]json.RawMessage{}, ChildProviders: map[string]json.RawMessage{}}
	for name, v := range p.Variables {
		found.Variables[name] = v.Value
	}
	for key, provider := range p.Configuration.Providers {
		if provider.Module != "" && len(provider.Expressions) > 0 {
			found.ChildProviders[key] = provider.Expressions
		}
	}
	found.MovedProviders = p.movedProviders(stored)
	found.Gone = p.gone(stored, m)
	found.Undone = p.undone(m)
	return found, nil
}

// movedProviders names the providers that OpenTofu takes from its own registry, although the state has them from
// Terraform's.
func (p evidencePlan) movedProviders(stored []state.Resource) []string {
	used := map[string]bool{}
	for _, provider := range p.Configuration.Providers {
		used[provider.FullName] = true
	}
	moved := map[string]bool{}
	for _, r := range stored {
		if r.FromTerraform && used["registry.opentofu.org/"+r.Provider] && !used["registry.terraform.io/"+r.Provider] {
			moved[r.Provider] = true
		}
	}
	return slices.Sorted(maps.Keys(moved))
}

// gone compares the stored state with the refreshed one, since a destroy plan reports no drift.
func (p evidencePlan) gone(stored []state.Resource, m *mask.Masker) []run.Gone {
	exists, providersLeft := map[string]bool{}, map[string]bool{}
	p.Refreshed.Values.Root.each(func(r evidenceChange) {
		exists[r.Address] = true
		providersLeft[r.Provider] = true
	})
	for _, r := range p.Changes {
		if exists[r.Address] && r.PreviousAddress != "" {
			exists[r.PreviousAddress] = true
		}
	}
	byProvider := map[string][]string{}
	for _, r := range stored {
		if !r.Data && !exists[r.Address] {
			byProvider[r.Provider] = append(byProvider[r.Provider], m.Text(r.Address))
		}
	}
	// An encrypted state lists no resources.
	for _, r := range p.Drift {
		if len(stored) == 0 && r.Mode == "managed" && slices.Contains(r.Change.Actions, "delete") {
			byProvider[r.Provider] = append(byProvider[r.Provider], m.Text(r.Address))
		}
	}
	// OpenTofu moves a provider to its own registry when it reads Terraform's state, so hosts are not compared.
	typesLeft := map[string]bool{}
	for provider := range providersLeft {
		typesLeft[state.ProviderName(provider)] = true
	}
	var gone []run.Gone
	for _, provider := range slices.Sorted(maps.Keys(byProvider)) {
		gone = append(gone, run.Gone{Addresses: byProvider[provider], All: !typesLeft[state.ProviderName(provider)]})
	}
	return gone
}
