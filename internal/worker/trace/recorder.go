package trace

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"furrow/internal/core/run"
)

// Recorder collects the calls of one plan. Its zero value is ready, and it is safe for concurrent use.
type Recorder struct {
	mu      sync.Mutex
	trace   Trace
	size    int
	pending int
	miss    *run.Miss
}

// Instance adds an instance of a provider, and returns its number for Begin.
// One that makes no replayable call costs nothing.
func (r *Recorder) Instance(p Provider) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := &r.trace
	index := slices.Index(t.Providers, p)
	if index < 0 {
		index = len(t.Providers)
		t.Providers = append(t.Providers, p)
	}
	t.Instances = append(t.Instances, index)
	return len(t.Instances) - 1
}

// Begin notes that the engine has made a call of any method. Call end once, before the engine gets
// the answer. The recorder keeps both slices. A failed call, or one that no replay could repeat, spoils the trace.
func (r *Recorder) Begin(instance int, method string, request []byte) (end func(answer []byte, err error)) {
	kind := KindOf(method)
	switch {
	case kind == Ephemeral:
		r.Spoil(run.Miss{Reason: run.UnseenInput, Detail: "an ephemeral resource"})
	// The engine's probes and go-plugin's own services say nothing about the plan.
	case kind == Forbidden && strings.HasPrefix(method, "/tfplugin"):
		r.Spoil(run.Miss{
			Reason: run.ReplayFailed,
			Detail: fmt.Sprintf("the plan called %.80s, which is never replayed", path.Base(method)),
		})
	}
	if !kind.Replayable() {
		return func([]byte, error) {}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending++
	call := Call{Instance: instance, Method: method, Request: request, After: len(r.trace.Calls)}
	return func(answer []byte, err error) {
		call.Answer = answer
		if err != nil {
			r.Spoil(run.Miss{Reason: run.ReplayFailed, Detail: "a provider did not answer " + path.Base(method)})
		}
		if r.add(call) > MaxSize {
			r.Spoil(run.Miss{Reason: run.ReplayFailed, Detail: errTooLarge.Error()})
		}
	}
}

// add returns the size of all calls so far.
func (r *Recorder) add(c Call) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending--
	if r.miss != nil {
		return 0
	}
	r.trace.Calls = append(r.trace.Calls, c)
	r.size += len(c.Request) + len(c.Answer)
	return r.size
}

// Spoil gives up on the trace. The first reason stands.
func (r *Recorder) Spoil(miss run.Miss) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.miss == nil {
		r.miss = &miss
		r.trace.Calls = nil
	}
}

// Trace returns the providers, instances and calls of a plan that has ended, or why there is no trace.
// The caller fills in the other fields.
func (r *Recorder) Trace() (*Trace, *run.Miss) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.miss != nil:
		return nil, r.miss
	case r.pending > 0:
		return nil, &run.Miss{Reason: run.ReplayFailed, Detail: "a provider had not answered when the plan ended"}
	}
	t := r.trace
	t.Calls = t.withoutRepeats()
	return &t, nil
}

// withoutRepeats drops the validations that a later one repeats. The engine makes most of them twice,
// and the second goes to a configured provider, which can look further.
func (t *Trace) withoutRepeats() []Call {
	type validation struct {
		provider                int
		method, request, answer string
	}
	configured := t.Configurations()
	// last holds the instance that made each validation last.
	last := map[validation]int{}
	dropped := make([]bool, len(t.Calls))
	for i, c := range slices.Backward(t.Calls) {
		if kind := KindOf(c.Method); kind == Validate || kind == ValidateProvider {
			v := validation{t.Instances[c.Instance], c.Method, string(c.Request), string(c.Answer)}
			instance, repeated := last[v]
			_, own := configured[c.Instance]
			dropped[i] = repeated && (!own || instance == c.Instance)
			last[v] = c.Instance
		}
	}
	var kept []Call
	// keptAmong[n] is how many of the first n calls are kept.
	keptAmong := make([]int, len(t.Calls)+1)
	for i, c := range t.Calls {
		c.After = keptAmong[c.After]
		if !dropped[i] {
			kept = append(kept, c)
		}
		keptAmong[i+1] = len(kept)
	}
	return kept
}
