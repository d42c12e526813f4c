// Package state reads the engines' state files and holds the rules for storing versions of them.
package state

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"furrow/internal/core/fault"
)

// Summary is what Furrow needs to know about a state file.
type Summary struct {
	Serial        int64  `json:"serial"`
	Lineage       string `json:"lineage"`
	EngineVersion string `json:"engineVersion,omitempty"`
	// Encrypted is true for OpenTofu's own encryption, which hides outputs and resources.
	Encrypted bool       `json:"encrypted,omitempty"`
	Outputs   Outputs    `json:"outputs,omitempty"`
	Resources []Resource `json:"resources,omitempty"`
	// Assertions are the check blocks that failed at the last apply.
	Assertions []Assertion `json:"assertions,omitempty"`
}

// Outputs are a root module's outputs by name.
type Outputs map[string]Output

// Output keeps its value as raw JSON, so that types and large numbers survive.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Type      json.RawMessage `json:"type,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

// Resource is one resource instance.
type Resource struct {
	Address string `json:"address"`
	// Block is the address without instance keys, the form that DependsOn uses.
	Block     string   `json:"block"`
	Data      bool     `json:"data,omitempty"`
	DependsOn []string `json:"dependsOn,omitempty"`
	// Provider is as in hashicorp/aws. Only a state that has just been parsed has it.
	Provider string `json:"-"`
	// FromTerraform says that the provider is from Terraform's registry. Like Provider, it is not stored.
	FromTerraform bool `json:"-"`
}

// Empty reports whether the state certainly has nothing to destroy.
func (s Summary) Empty() bool { return !s.Encrypted && s.Managed() == 0 }

// Managed counts the resource instances that are not data sources.
func (s Summary) Managed() int {
	n := 0
	for _, r := range s.Resources {
		if !r.Data {
			n++
		}
	}
	return n
}

type file struct {
	Version       int           `json:"version"`
	Serial        int64         `json:"serial"`
	Lineage       string        `json:"lineage"`
	EngineVersion string        `json:"terraform_version"`
	Encryption    string        `json:"encryption_version"`
	Outputs       Outputs       `json:"outputs"`
	Checks        []checkResult `json:"check_results"`
	Resources     []struct {
		Module    string `json:"module"`
		Mode      string `json:"mode"`
		Type      string `json:"type"`
		Name      string `json:"name"`
		Provider  string `json:"provider"`
		Instances []struct {
			Key          json.RawMessage `json:"index_key"`
			Dependencies []string        `json:"dependencies"`
		} `json:"instances"`
	} `json:"resources"`
}

var instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

// Parse summarises a state file, and refuses one that is cut short or is not a state.
func Parse(raw []byte) (Summary, error) {
	var f file
	if err := json.Unmarshal(raw, &f); err != nil {
		return Summary{}, fault.New(fault.Invalid, "this is not a state file: %v", err)
	}
	if f.Encryption == "" && f.Version != 4 {
		return Summary{}, fault.New(fault.Invalid,
			"state format version %d is not supported; write it as version 4 with any engine since Terraform 0.12", f.Version)
	}
	if f.Lineage == standInLineage {
		return Summary{}, fault.New(fault.Invalid, "this file only stands in for a state that Furrow does not hold; "+
			"pull the state from the backend that the file names")
	}
	if f.Lineage == outputsOnlyLineage {
		return Summary{}, fault.New(fault.Invalid, "this file is not a state: it has only the outputs that a run "+
			"was given for terraform_remote_state; `furrow state pull` gives the state")
	}
	s := Summary{
		Serial:        f.Serial,
		Lineage:       f.Lineage,
		EngineVersion: f.EngineVersion,
		Encrypted:     f.Encryption != "",
		Outputs:       f.Outputs,
	}
	s.Assertions = failedAssertions(f.Checks)
	for _, r := range f.Resources {
		address := r.Type + "." + r.Name
		if r.Mode == "data" {
			address = "data." + address
		}
		if r.Module != "" {
			address = r.Module + "." + address
		}
		block := instanceKey.ReplaceAllString(address, "")
		for _, instance := range r.Instances {
			s.Resources = append(s.Resources, Resource{
				Address: address + keySuffix(instance.Key), Block: block, Data: r.Mode == "data", DependsOn: instance.Dependencies,
				Provider: ProviderName(r.Provider), FromTerraform: strings.Contains(r.Provider, `"registry.terraform.io/`),
			})
		}
	}
	return s, nil
}

var providerName = regexp.MustCompile(`([\w-]+/[\w-]+)("\][\w.\[\]"-]*)?$`)

// ProviderName returns the namespace and type in a provider's address, as a state or a plan spells it.
func ProviderName(address string) string {
	if match := providerName.FindStringSubmatch(address); match != nil {
		return match[1]
	}
	return address
}

// SameContent reports whether two state files have the same resources and outputs.
func SameContent(a, b []byte) bool {
	// Only the providers know the shape of a resource.
	var contents [2]struct {
		Outputs, Resources any
		Encrypted          string `json:"encrypted_data"`
	}
	if json.Unmarshal(a, &contents[0]) != nil || json.Unmarshal(b, &contents[1]) != nil {
		return false
	}
	return reflect.DeepEqual(contents[0], contents[1])
}

func keySuffix(key json.RawMessage) string {
	if len(key) == 0 {
		return ""
	}
	var text string
	if json.Unmarshal(key, &text) == nil {
		return "[" + quoteHCL(text) + "]"
	}
	return "[" + string(key) + "]"
}

// Blank returns a state file with nothing in it.
func Blank(lineage string) []byte {
	quoted, _ := json.Marshal(lineage) // A string always encodes.
	return fmt.Appendf(nil, `{"version":4,"serial":0,"lineage":%s,"outputs":{},"resources":[]}`, quoted)
}

// Renumber returns a state file with another serial and lineage.
func Renumber(raw []byte, serial int64, lineage string) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(raw, &fields); err != nil {
		return nil, fmt.Errorf("decode the state: %w", err)
	}
	fields["serial"] = fmt.Append(nil, serial)
	fields["lineage"], _ = json.Marshal(lineage) // A string always encodes.
	renumbered, err := json.MarshalIndent(fields, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode the renumbered state: %w", err)
	}
	return renumbered, nil
}
