package unknown

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/backend"
	"furrow/internal/core/run"
)

// The data sources that read another state.
const (
	remoteStateType = "terraform_remote_state"
	tfeOutputsType  = "tfe_outputs"
)

// defaultRemoteHost is where the remote backend leads if it names no host.
const defaultRemoteHost = "app.terraform.io"

// Locator works out which state a data source reads.
type Locator struct {
	// Organization is the run's own, and Hostnames are all the names of its server, in lower case.
	Organization string
	Hostnames    []string
	// Env is the run's own environment.
	Env map[string]string
}

// stateArguments are those that say what either data source reads.
type stateArguments struct {
	Backend      string          `json:"backend"`
	Config       json.RawMessage `json:"config"`
	Organization string          `json:"organization"`
	Workspace    string          `json:"workspace"`
}

// locate reports false for a state that no workspace of the organization can own.
func (l Locator) locate(kind string, arguments json.RawMessage) (run.RemoteState, bool) {
	var given stateArguments
	if json.Unmarshal(arguments, &given) != nil {
		return run.RemoteState{}, false
	}
	switch {
	case kind == tfeOutputsType:
		return l.hosted(cmp.Or(given.Organization, l.Organization), given.Workspace)
	case given.Backend == "remote" || given.Backend == "cloud":
		return l.locateRemote(given)
	case !backend.IsOwn(given.Backend):
		return run.RemoteState{}, false
	}
	if len(given.Config) == 0 || string(given.Config) == "null" {
		given.Config = json.RawMessage("{}")
	}
	target, err := backend.Recorded(given.Backend, given.Config, given.Workspace, l.Env)
	return run.RemoteState{StateKey: run.StateKey{Place: target.Claim()}, Location: target.Location}, err == nil
}

func (l Locator) locateRemote(given stateArguments) (run.RemoteState, bool) {
	var config struct {
		Hostname     string `json:"hostname"`
		Organization string `json:"organization"`
		Workspaces   struct {
			Name   string `json:"name"`
			Prefix string `json:"prefix"`
		} `json:"workspaces"`
	}
	if json.Unmarshal(given.Config, &config) != nil {
		return run.RemoteState{}, false
	}
	if !slices.Contains(l.Hostnames, strings.ToLower(cmp.Or(config.Hostname, defaultRemoteHost))) {
		return run.RemoteState{}, false
	}
	prefix := config.Workspaces.Prefix
	prefixed := prefix + strings.TrimPrefix(given.Workspace, prefix)
	return l.hosted(config.Organization, cmp.Or(config.Workspaces.Name, prefixed))
}

func (l Locator) hosted(organization, name string) (run.RemoteState, bool) {
	ours := strings.EqualFold(organization, l.Organization) && name != ""
	return run.RemoteState{StateKey: run.StateKey{Workspace: name}}, ours
}

// RemoteStates returns the states that a plan read, from the output of `show -json`. The list is never nil.
func (l Locator) RemoteStates(shown []byte) ([]run.RemoteState, error) {
	reads, err := stateReads(shown)
	states := []run.RemoteState{}
	for _, read := range reads {
		if located, ok := l.locate(read.Type, read.arguments()); ok {
			located.Address = read.Address
			states = append(states, located)
		}
	}
	return states, err
}

// MentionsState reports whether an engine's output speaks of a data source that reads a state.
func MentionsState(output []byte) bool {
	return bytes.Contains(output, []byte("data."+remoteStateType+".")) ||
		bytes.Contains(output, []byte("data."+tfeOutputsType+"."))
}

// stateRead is an instance of either data source in a plan's prior state.
type stateRead struct {
	Address string                     `json:"address"`
	Mode    string                     `json:"mode"`
	Type    string                     `json:"type"`
	Values  map[string]json.RawMessage `json:"values"`
}

type stateModule struct {
	Resources []stateRead   `json:"resources"`
	Children  []stateModule `json:"child_modules"`
}

func stateReads(shown []byte) ([]stateRead, error) {
	if !MentionsState(shown) {
		return nil, nil
	}
	var plan struct {
		Prior struct {
			Values struct {
				Root stateModule `json:"root_module"`
			} `json:"values"`
		} `json:"prior_state"`
	}
	if err := json.Unmarshal(shown, &plan); err != nil {
		return nil, fmt.Errorf("read the plan's remote states: %w", err)
	}
	return plan.Prior.Values.Root.reads(), nil
}

func (m stateModule) reads() (reads []stateRead) {
	for _, r := range m.Resources {
		if r.Mode == "data" && argumentNames[r.Type] != nil {
			reads = append(reads, r)
		}
	}
	for _, child := range m.Children {
		reads = append(reads, child.reads()...)
	}
	return reads
}

// argumentNames are the attributes that tell one instance's state from another's. The id of tfe_outputs adds nothing,
// but is unknown while the read is put off.
var argumentNames = map[string][]string{
	remoteStateType: {"backend", "config", "workspace"},
	tfeOutputsType:  {"id", "organization", "workspace"},
}

func (r stateRead) arguments() json.RawMessage {
	arguments := map[string]json.RawMessage{}
	for _, name := range argumentNames[r.Type] {
		arguments[name] = r.Values[name]
	}
	return encodeJSON(arguments)
}
