package state

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Instance is a resource instance, in its parts.
type Instance struct {
	// Module is the address of its module, or "" for the root. Key is as in an address, brackets included.
	Module, Type, Name, Key string
	Data                    bool
	// Provider is the provider's source address, without its registry.
	Provider string
}

// Instances lists the resource instances in a state file. An encrypted one shows none.
func Instances(raw []byte) ([]Instance, error) {
	var f file
	if err := json.Unmarshal(raw, &f); err != nil {
		return nil, fmt.Errorf("decode the state: %w", err)
	}
	var all []Instance
	for _, r := range f.Resources {
		// It is written as in module.a.provider["HOST/NAMESPACE/NAME"].alias.
		_, provider, _ := strings.Cut(r.Provider, `provider["`)
		provider, _, _ = strings.Cut(provider, `"`)
		_, provider, _ = strings.Cut(provider, "/")
		for _, instance := range r.Instances {
			all = append(all, Instance{
				Module:   r.Module,
				Type:     r.Type,
				Name:     r.Name,
				Key:      keySuffix(instance.Key),
				Data:     r.Mode == "data",
				Provider: provider,
			})
		}
	}
	return all, nil
}
