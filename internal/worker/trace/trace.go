// Package trace is the record of what a plan asked its providers and what they answered,
// with all else that is needed to ask again. A trace holds secrets.
package trace

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// Trace is what one successful, untargeted, refreshing plan leaves.
type Trace struct {
	// Work is the absolute path of the work directory in which the plan was made.
	Work string
	// Root is the root module's directory, relative to the tree: "." for its top.
	Root string
	// Patch turns a checkout of the plan's code into the tree as it was after init, but without the providers.
	Patch []byte
	// StateVersion is the version of the state object in the user's own backend. Hosted state has none.
	StateVersion string

	Providers []Provider
	// Instances holds, for each provider instance, its index in Providers.
	Instances []int
	// Calls are in the order in which they finished.
	Calls []Call
}

// Provider is one provider binary.
type Provider struct {
	// Address is the one in the lock file.
	Address string
	// Path is absolute, and must outlast the work directory.
	Path   string
	Digest string
	// NeedsSchema says that each process must be asked for its schema before anything else.
	NeedsSchema bool
}

// Call is one request and its answer, as protocol buffers.
type Call struct {
	// Instance is an index in Trace.Instances.
	Instance int
	// Method is the full gRPC name, such as "/tfplugin5.Provider/ReadResource".
	Method          string
	Request, Answer []byte
	// After is how many calls had finished when this one began. They are Trace.Calls[:After].
	After int
}

// Configurations returns the request that configured each instance, for those that were.
func (t *Trace) Configurations() map[int][]byte {
	requests := map[int][]byte{}
	for _, c := range t.Calls {
		if KindOf(c.Method) == Configure {
			requests[c.Instance] = c.Request
		}
	}
	return requests
}

// Check refuses a trace whose parts do not fit together. It does not judge the methods.
func (t *Trace) Check() error {
	if !filepath.IsAbs(t.Work) || !filepath.IsLocal(t.Root) {
		return errors.New("the trace has no usable directory")
	}
	for _, p := range t.Providers {
		if !filepath.IsAbs(p.Path) || p.Digest == "" || strings.HasPrefix(p.Path, t.Work+"/") {
			return fmt.Errorf("the provider %.200q is not installed where a replay could find it", p.Address)
		}
	}
	for _, provider := range t.Instances {
		if provider < 0 || provider >= len(t.Providers) {
			return errors.New("the trace has an instance of no provider")
		}
	}
	for i, c := range t.Calls {
		if c.Instance < 0 || c.Instance >= len(t.Instances) || c.After < 0 || c.After > i {
			return fmt.Errorf("call %d of the trace is out of place", i)
		}
	}
	return nil
}
