package run

// Evidence is what a worker saw while it planned, beyond the changes. From it the server tells whether
// the plan is more likely a mistake than intended. Evidence contains digests of values, never the values.
type Evidence struct {
	// Outputs are the names that the root module declares. State lacks those whose value is null.
	Outputs []string `json:"outputs,omitempty"`
	// Variables are those that the root module declares.
	Variables map[string]Input `json:"variables,omitempty"`
	// Undeclared are the names that are given a value, though the root module declares no such variable.
	Undeclared []string `json:"undeclared,omitempty"`
	// Reread are the variables to which the first release gave another value.
	Reread []string `json:"reread,omitempty"`

	// Environment and Providers decide which resources the providers can see. Providers is nil if that is not known.
	Environment []Setting `json:"environment,omitempty"`
	Providers   []Setting `json:"providers"`
	// Gone are the resources in state that no longer exist, by provider.
	Gone []Gone `json:"gone,omitempty"`
	// MovedProviders are those that the state has from Terraform's registry, and the plan from OpenTofu's.
	MovedProviders []string `json:"movedProviders,omitempty"`
	// Downloaded are the addresses of the modules that init had to download.
	Downloaded []string `json:"downloaded,omitempty"`
	// Undone are the changes made outside the engine that the plan reverts. Their attributes have only paths.
	Undone []Change `json:"undone,omitempty"`

	// Protected is what the code keeps from being destroyed. In a destroy, that code is Inputs.Newer.
	Protected []Protection `json:"protected,omitempty"`

	// StateFiles lie beside the module and hold resources. ModuleHost is the server that its cloud or
	// remote block names, and ModuleBackend the type of any other backend block that the run did not use.
	StateFiles    []string `json:"stateFiles,omitempty"`
	ModuleHost    string   `json:"moduleHost,omitempty"`
	ModuleBackend string   `json:"moduleBackend,omitempty"`
}

// Input describes the value of a root variable.
type Input struct {
	// Digest is empty if the plan does not show the value.
	Digest string `json:"digest,omitempty"`
	// Defaulted says that nothing gave the variable a value.
	Defaulted bool `json:"defaulted,omitempty"`
}

// Setting is one thing that decides where a provider looks.
type Setting struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Place is true of a pool, account, role or region. Secret is true of a key or token, whose value is rotated.
	Place  bool `json:"place,omitempty"`
	Secret bool `json:"secret,omitempty"`
}

// Gone lists one provider's resources that no longer exist.
type Gone struct {
	Addresses []string `json:"addresses"`
	// All says that the provider has no other resource in the state.
	All bool `json:"all,omitempty"`
}

// Gate is why a plan waits for a person, whatever the workspace's approval says.
type Gate struct {
	Reason  string `json:"reason"`
	Message string `json:"message" doc:"What is amiss, and what applying the plan would do."`
	Remedy  string `json:"remedy" doc:"The way out, other than approving the plan."`
}
