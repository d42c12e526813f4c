package hcpapi

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"furrow/internal/core/state"
)

type instanceAttributes struct {
	Address      string `json:"address"`
	Name         string `json:"name"`
	NameIndex    string `json:"name-index,omitempty"`
	Module       string `json:"module"`
	Provider     string `json:"provider"`
	ProviderType string `json:"provider-type"`
}

// listResources serves what is in a workspace's current state.
func (a api) listResources(w http.ResponseWriter, r *http.Request) error {
	all, err := a.Operations.Instances(r.Context(), caller(r), workspaceRef(r))
	if err != nil {
		return err
	}
	described := make([]resource, len(all))
	repeats := map[string]int{}
	for i, instance := range all {
		attributes := describeInstance(instance)
		identity := r.PathValue("ws") + "/" + attributes.Address
		// Instances whose keys are hidden may share an address, and must not share an ID.
		repeats[attributes.Address]++
		if repeats[attributes.Address] > 1 {
			identity += "/" + strconv.Itoa(repeats[attributes.Address])
		}
		described[i] = resource{Type: "resources", ID: "wsr-" + state.Checksum([]byte(identity)), Attributes: attributes}
	}
	p := pagingOf(r)
	return writePage(w, p, pageOf(p, described), len(described), itself)
}

func describeInstance(instance state.Instance) instanceAttributes {
	kind := instance.Type
	if instance.Data {
		kind = "data." + kind
	}
	// HCP names a module without the prefix "module.".
	module := strings.TrimPrefix(strings.ReplaceAll("."+instance.Module, ".module.", "."), ".")
	return instanceAttributes{
		Address: strings.TrimPrefix(module+"."+kind+"."+instance.Name+instance.Key, "."),
		Name:    instance.Name, NameIndex: strings.Trim(instance.Key, `[]"`), Module: cmp.Or(module, "root"),
		Provider: instance.Provider, ProviderType: kind,
	}
}
