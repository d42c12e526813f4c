package unknown

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/core/run"
	"furrow/internal/terraform/enginelog"
)

// realState stands for no upstream: the instance reads what its arguments name.
const realState = -1

// upstream is a planned state.
type upstream struct {
	run.PlannedState
	values map[string]cty.Value
}

func decodeUpstream(planned run.PlannedState) (upstream, error) {
	u := upstream{planned, map[string]cty.Value{}}
	for name, output := range planned.Outputs {
		value, err := decodeValue(output)
		if err != nil {
			return u, fmt.Errorf("read the planned output %s of %s: %w", name, planned.Workspace, err)
		}
		if !value.IsNull() {
			u.values[name] = value
		}
	}
	return u, nil
}

// reader is a data block of which some instance may read a planned state. Which state an instance reads is known only
// when the engine has evaluated its arguments, so the first plan goes by a guess, and Review checks every plan.
type reader struct {
	*object
	// call is one of the calls of the block's module.
	call *call
	// guesses and seen give indexes of upstreams. guesses is by instance key, or anyKey. seen is by arguments, and wins.
	guesses map[string]int
	seen    map[string]int
	// absent is set for a tfe_outputs block that is not read at all, since its workspace does not exist yet.
	absent bool
}

// anyKey is the key of a guess about every instance. Real keys begin with keyMark.
const (
	anyKey  = "any"
	keyMark = "#"
)

func (r *reader) kind() string { return r.blocks[0].labels[0] }

func (r *reader) name() string { return strings.Join(r.blocks[0].labels, "_") }

func (r *reader) address() string { return r.blocks[0].address() }

// route does what the expression from routeExpression does.
func (r *reader) route(key, arguments string) int {
	if r == nil {
		return realState
	}
	if index, ok := r.seen[arguments]; ok {
		return index
	}
	for _, key := range []string{keyMark + key, anyKey} {
		if index, ok := r.guesses[key]; ok {
			return index
		}
	}
	return realState
}

// targets returns the indexes of the upstreams to which some instance may be led.
func (r *reader) targets() []int {
	all := slices.AppendSeq(slices.Collect(maps.Values(r.guesses)), maps.Values(r.seen))
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(index int) bool { return index == realState })
}

func (r *Rewrite) sortedReaders() []*reader {
	return slices.SortedFunc(maps.Values(r.readers), func(a, b *reader) int {
		return cmp.Or(cmp.Compare(a.call.dir, b.call.dir), cmp.Compare(a.address(), b.address()))
	})
}

func (r *Rewrite) addReader(c *call, o *object) *reader {
	if r.readers[o] == nil {
		r.readers[o] = &reader{object: o, call: c, guesses: map[string]int{}, seen: map[string]int{}}
	}
	return r.readers[o]
}

func (r *Rewrite) upstreamOf(read run.RemoteState) int {
	return slices.IndexFunc(r.upstreams, func(u upstream) bool { return u.ReadBy(read) })
}

func (r *Rewrite) upstreamNamedBy(kind string, arguments json.RawMessage) int {
	read, ok := r.locator.locate(kind, arguments)
	if !ok {
		return realState
	}
	return r.upstreamOf(read)
}

func (o *object) readsState() bool {
	return o != nil && o.blocks[0].kind == "data" && argumentNames[o.blocks[0].labels[0]] != nil
}

// constantArguments returns the arguments of a block that reads a state, if none is computed.
func (o *object) constantArguments() (json.RawMessage, bool) {
	arguments := map[string]ctyjson.SimpleJSONValue{}
	for _, name := range argumentNames[o.blocks[0].labels[0]] {
		value, ok := o.constant(name)
		if !ok {
			return nil, false
		}
		arguments[name] = ctyjson.SimpleJSONValue{Value: value}
	}
	encoded, err := json.Marshal(arguments)
	return encoded, err == nil
}

// guessReads goes by a block's arguments if they are constant, and otherwise by what the last plan read.
func (r *Rewrite) guessReads(last []run.RemoteState) {
	if len(r.upstreams) == 0 {
		return
	}
	for _, c := range r.calls {
		for _, o := range c.objects {
			if !o.readsState() {
				continue
			}
			arguments, _ := o.constantArguments()
			if index := r.upstreamNamedBy(o.blocks[0].labels[0], arguments); index != realState {
				r.addReader(c, o).guesses[anyKey] = index
			}
		}
	}
	for _, read := range last {
		at, index := r.find(read.Address), r.upstreamOf(read)
		if !at.object.readsState() || index == realState {
			continue
		}
		if _, constant := at.object.constantArguments(); !constant {
			r.addReader(at.call, at.object).guesses[keyMark+at.key] = index
		}
	}
}

// instance is what an address leads to. Its object is nil if the block was not found.
type instance struct {
	call   *call
	object *object
	key    string
	// probe says that the address is that of the object's probe.
	probe bool
}

func (r *Rewrite) find(address string) instance {
	traversal, diagnostics := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return instance{}
	}
	var found instance
	var names []string
	for _, part := range traversal {
		name, bare := stepName(part)
		found.key = ""
		if bare {
			names = append(names, name)
		} else {
			found.key = name
		}
	}
	found.call = r.root()
	for len(names) > 2 && names[0] == "module" {
		found.call = found.call.children[names[1]]
		if found.call == nil {
			return instance{}
		}
		names = names[2:]
	}
	last := len(names) - 1
	names[last], found.probe = strings.CutPrefix(names[last], r.prefix+probeMark)
	found.object = found.call.objects[strings.Join(names, ".")]
	return found
}

// MayPlanAgain reports whether Review could ask for another plan.
func (r *Rewrite) MayPlanAgain() bool {
	return len(r.upstreams) > 0 && (r.mentions(remoteStateType) || r.mentions(tfeOutputsType))
}

// Review checks that a plan, failed or not, gave each data source the state that its arguments name. If not, it asks
// for another Write and another plan. shown is the output of `show -json`, or nil if the engine saved no plan.
func (r *Rewrite) Review(shown []byte, failures []enginelog.Diagnostic) (again bool, err error) {
	if len(r.upstreams) == 0 {
		return false, nil
	}
	reads, err := stateReads(shown)
	if err != nil {
		return false, err
	}
	// A block that is found now had no probe in this plan, however many instances it has.
	routed := maps.Clone(r.readers)
	var lessons []func()
	for _, read := range reads {
		at := r.find(read.Address)
		reader := routed[at.object]
		arguments := read.arguments()
		if at.probe {
			arguments = read.probedArguments()
		} else if reader != nil && read.Type == remoteStateType {
			continue
		}
		index := r.upstreamNamedBy(read.Type, arguments)
		wrong := index != reader.route(at.key, string(arguments))
		if wrong && at.object == nil {
			if err := r.checkUnfound(read.Address, r.upstreams[index], failures); err != nil {
				return false, err
			}
			continue
		}
		again = again || wrong
		if wrong || reader != nil {
			lessons = append(lessons, func() { r.addReader(at.call, at.object).seen[string(arguments)] = index })
		}
	}
	for _, learn := range lessons {
		learn()
	}
	for _, failure := range failures {
		again = r.spareFailedRead(failure) || again
	}
	return again, nil
}

// checkUnfound deals with a read of a planned state by a block that cannot be rewritten, such as one in a check block.
// The prior state of a failed plan may also list blocks that are gone, so there the failure is left to decide.
func (r *Rewrite) checkUnfound(address string, read upstream, failures []enginelog.Diagnostic) error {
	if len(failures) > 0 {
		return nil
	}
	return deferral("%s cannot be given the planned outputs of %s.", address, read.Workspace)
}

// spareFailedRead reports whether another plan could get past a read that failed, as that of a new upstream does.
func (r *Rewrite) spareFailedRead(failure enginelog.Diagnostic) bool {
	at := r.find(failure.Address)
	if !at.object.readsState() {
		return false
	}
	known := r.readers[at.object]
	if at.object.blocks[0].labels[0] == remoteStateType {
		// The block's probe will tell what it tried to read.
		r.addReader(at.call, at.object)
		return known == nil
	}
	if known == nil || known.absent || known.isRepeated() {
		return false
	}
	_, known.absent = known.guesses[anyKey]
	return known.absent
}

func (r stateRead) probedArguments() json.RawMessage {
	var probed stateRead
	_ = json.Unmarshal(r.Values["outputs"], &probed.Values) // Without them, the arguments name no state.
	probed.Type = remoteStateType
	return probed.arguments()
}
