package unknown

import (
	"maps"
	"slices"

	"furrow/internal/core/run"
)

// NamedStates returns the states that data blocks name with constant arguments. A plan does not show a read that has
// failed, as one does whose state does not exist yet.
func (r *Rewrite) NamedStates() []run.RemoteState { return r.statesNamedIn(r.root(), "") }

func (r *Rewrite) statesNamedIn(c *call, prefix string) (states []run.RemoteState) {
	for _, address := range slices.Sorted(maps.Keys(c.objects)) {
		o := c.objects[address]
		if !o.readsState() {
			continue
		}
		arguments, _ := o.constantArguments()
		if read, ok := r.locator.locate(o.blocks[0].labels[0], arguments); ok {
			read.Address = prefix + address
			states = append(states, read)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.children)) {
		states = append(states, r.statesNamedIn(c.children[name], prefix+"module."+name+".")...)
	}
	return states
}
