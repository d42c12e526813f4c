//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv/ledger"
)

// invariant is one of the six promises that chaos checks.
type invariant string

const (
	accounted invariant = "every resource is in state, or named by a hold"
	once      invariant = "nothing is created twice, and no plan applied twice"
	durable   invariant = "no acknowledged state is missing, and serials never go back"
	settles   invariant = "every lock has a holder, and everything settles"
	asked     invariant = "nothing is destroyed or undone that nobody asked for"
	truthful  invariant = "no check is clean while the ledger differs from state"
)

// checker judges by what the cloud recorded, what passed the links, and the bytes of the state files.
// An owner is the name that one workspace's objects carry. It stays when the workspace is renamed or declared anew.
type checker struct {
	abort context.CancelCauseFunc
	// limit is how many violations end the trial.
	limit int
	// states holds each acknowledged stateFile, by its digest.
	states sync.Map
	// elsewhere holds the lineages of the states that are not hosted.
	elsewhere sync.Map
	// owners holds each workspace's owner by its ID, and latest each owner's present ID.
	owners, latest sync.Map
	// stops holds what ends the work on each owner, and spoiled those owners that have had a violation.
	stops, spoiled sync.Map

	history history

	mu    sync.Mutex
	found []string
}

func newChecker(abort context.CancelCauseFunc, limit int) *checker {
	return &checker{abort: abort, limit: limit, history: newHistory()}
}

// errViolated ends the work on an owner.
var errViolated = errors.New("an invariant does not hold")

// violate records a violation, and returns errViolated. Only an owner's first counts, since the rest are mostly its
// consequences.
func (c *checker) violate(owner string, broken invariant, format string, args ...any) error {
	if _, again := c.spoiled.Swap(owner, true); again && owner != "" {
		return errViolated
	}
	if stop, ok := c.stops.Load(owner); ok {
		stop.(context.CancelCauseFunc)(errViolated)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	text := fmt.Sprintf("[%s] %s", broken, fmt.Sprintf(format, args...))
	fmt.Fprintln(os.Stderr, "Violation:", text)
	c.found = append(c.found, text)
	if len(c.found) >= c.limit {
		c.abort(errViolated)
	}
	return errViolated
}

func (c *checker) violations() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.found)
}

func (c *checker) workspaceID(owner string) string {
	id, _ := c.latest.Load(owner)
	text, _ := id.(string)
	return text
}

// clusterWorkspaces returns the owner of each workspace that the cluster has had, by ID.
func (c *checker) clusterWorkspaces() map[string]string {
	found := map[string]string{}
	for id, owner := range c.owners.Range {
		if !alone.has(owner.(string)) {
			found[id.(string)] = owner.(string)
		}
	}
	return found
}

// stateFile is read here rather than by the product's parser.
type stateFile struct {
	Serial    int64
	Lineage   string
	Resources []struct {
		Type      string
		Instances []struct{ Attributes struct{ ID, Value string } }
	}
}

func readStateFile(raw []byte) (file stateFile, err error) {
	err = json.Unmarshal(raw, &file)
	if err != nil {
		return file, fmt.Errorf("decode a state file: %w", err)
	}
	return file, nil
}

// values are those of the objects in a state, by ID.
type values map[string]string

func (f stateFile) values() values {
	found := values{}
	for _, resource := range f.Resources {
		for _, instance := range resource.Instances {
			if resource.Type == "probe_object" {
				found[instance.Attributes.ID] = instance.Attributes.Value
			}
		}
	}
	return found
}

// lacks returns one of the objects that is not in the state, if there is one.
func (v values) lacks(live []ledger.Object) (ledger.Object, bool) {
	for _, o := range live {
		if _, saved := v[o.ID]; !saved {
			return o, true
		}
	}
	return ledger.Object{}, false
}

// acknowledged notes that a server has answered for a state.
func (c *checker) acknowledged(raw []byte) {
	file, _ := readStateFile(raw) // One that cannot be read is looked for all the same.
	c.states.Store(sha256.Sum256(raw), stateFile{Serial: file.Serial, Lineage: file.Lineage})
}

// observe checks one look at a workspace. locking says that its team may hold the lock.
func (c *checker) observe(owner, id string, st *protocol.WorkspaceStatus, lastSerial int64, locking bool) error {
	c.owners.Store(id, owner)
	c.latest.Store(owner, id)
	if ownBackend.has(owner) {
		c.elsewhere.Store(st.State.Lineage, true)
	}
	if st.State.Serial < lastSerial {
		return c.violate(owner, durable, "the serial of %s went from %d to %d", owner, lastSerial, st.State.Serial)
	}
	byRun := strings.HasPrefix(st.LockedBy, "run-")
	live := byRun && st.Run != nil && st.Run.ID == st.LockedBy && !st.Run.Done
	if st.LockedBy != "" && !live && st.Phase != workspace.Held && (byRun || !locking) {
		return c.violate(owner, settles, "%s is locked by %s, which is no live run, person or hold", owner, st.LockedBy)
	}
	return nil
}

// checkNamed returns the entry of a hold that names an object which the state lacks.
func (c *checker) checkNamed(o ledger.Object, recovery protocol.Recovery) (protocol.Suspect, error) {
	i := slices.IndexFunc(recovery.Suspects, func(s protocol.Suspect) bool { return s.Address == addressOf(o.Name) })
	if i < 0 {
		return protocol.Suspect{}, c.violate(o.Owner, accounted,
			"%s of %s exists as %s, and neither its state nor the hold of %s names it", o.Name, o.Owner, o.ID, recovery.RunID)
	}
	suspect := recovery.Suspects[i]
	if suspect.ID != "" && suspect.ID != o.ID {
		return suspect, c.violate(o.Owner, accounted, "%s of %s exists as %s, but the hold of %s says %s",
			o.Name, o.Owner, o.ID, recovery.RunID, suspect.ID)
	}
	return suspect, nil
}

// checkSettled compares the cloud with the state and the design of a workspace that says it is done.
func (c *checker) checkSettled(d *design, live []ledger.Object, saved values) error {
	if o, lacked := saved.lacks(live); lacked {
		return c.violate(d.Owner, accounted, "%s of %s exists as %s, and is not in the state of a workspace that has settled",
			o.Name, o.Owner, o.ID)
	}
	matching := 0
	for _, o := range live {
		if d.Shapes[o.Name] == o.Shape && (o.Value == d.objectValue() || o.Name == planObject) {
			matching++
		}
	}
	if matching != len(d.Shapes) || len(live) != matching {
		return c.violate(d.Owner, settles, "%s has settled with %v, not %s with %v", d.Owner, live, d.objectValue(), d.Shapes)
	}
	return nil
}

// checkClean compares the cloud with the state of a workspace that a check, made by method, has just called clean.
// A value that the state lags behind is no difference if it is the one that was applied.
func (c *checker) checkClean(d *design, method workspace.Method, live []ledger.Object, saved values) error {
	if o, lacked := saved.lacks(live); lacked {
		return c.violate(d.Owner, truthful, "%s is clean by %s, although its state lacks %s, which exists as %s",
			d.Owner, method, o.Name, o.ID)
	}
	if len(saved) > len(live) {
		return c.violate(d.Owner, truthful, "%s is clean by %s, although only %d of the %d objects in its state exist",
			d.Owner, method, len(live), len(saved))
	}
	for _, o := range live {
		if o.Name != planObject && o.Value != saved[o.ID] && o.Value != d.objectValue() {
			return c.violate(d.Owner, truthful, "%s is clean by %s, although %s is %q in the ledger and %q in its state",
				d.Owner, method, o.Name, o.Value, saved[o.ID])
		}
	}
	return nil
}

// checkStored takes each workspace's state files that became current, oldest first, and all the others that were kept.
func (c *checker) checkStored(histories map[string][][]byte, others [][]byte) (acknowledged int) {
	stored := map[[sha256.Size]byte]bool{}
	for _, raw := range others {
		stored[sha256.Sum256(raw)] = true
	}
	for id, history := range histories {
		var last stateFile
		for i, raw := range history {
			stored[sha256.Sum256(raw)] = true
			file, err := readStateFile(raw)
			if err != nil || i > 0 && (file.Serial < last.Serial || file.Lineage != last.Lineage) {
				c.violateCluster(durable, "in %s, serial %d of %s follows serial %d of %s (%v)",
					id, file.Serial, file.Lineage, last.Serial, last.Lineage, err)
			}
			last = file
		}
	}
	for digest, described := range c.states.Range {
		file := described.(stateFile)
		if _, skip := c.elsewhere.Load(file.Lineage); skip {
			continue
		}
		acknowledged++
		if !stored[digest.([sha256.Size]byte)] {
			c.violateCluster(durable, "serial %d of lineage %s was acknowledged, and is not in the database",
				file.Serial, file.Lineage)
		}
	}
	return acknowledged
}

// violateCluster records a violation that is found at the end, when there is no work left to stop.
func (c *checker) violateCluster(broken invariant, format string, args ...any) {
	_ = c.violate("", broken, format, args...)
}
