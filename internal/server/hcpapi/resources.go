package hcpapi

import (
	"cmp"
	"net/http"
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
	all, err := a.Instances(r.Context(), caller(r), workspaceRef(r))
	if err != nil {
		return err
	}
	p := pagingOf(r)
	return writePage(w, p, pageOf(p, all), len(all), func(instance state.Instance) resource {
		kind := instance.Type
		if instance.Data {
			kind = "data." + kind
		}
		// HCP names a module without the word before it.
		module := strings.TrimPrefix(strings.ReplaceAll("."+instance.Module, ".module.", "."), ".")
		address := strings.TrimPrefix(module+"."+kind+"."+instance.Name+instance.Key, ".")
		return resource{Type: "resources", ID: "wsr-" + state.Checksum([]byte(r.PathValue("ws")+"/"+address)), Attributes: instanceAttributes{
			Address: address, Name: instance.Name, NameIndex: strings.Trim(instance.Key, `[]"`), Module: cmp.Or(module, "root"), Provider: instance.Provider, ProviderType: kind,
		}}
	})
}
