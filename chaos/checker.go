//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv/ledger"
)

// invariant is one of the four promises that chaos checks.
type invariant string

const (
	accounted invariant = "every resource is in state, or named by a hold"
	once      invariant = "nothing is created twice, and no plan applied twice"
	durable   invariant = "no acknowledged state is missing, and serials never go back"
	settles   invariant = "every lock has a holder, and everything settles"
)

// checker judges by what the cloud recorded, what passed the links, and the bytes of the state files.
type checker struct {
	abort context.CancelCauseFunc
	// workspaces holds IDs by name, and waiting what each unsettled workspace last said.
	workspaces, waiting sync.Map
	// states holds a description of each acknowledged state, by its digest.
	states sync.Map

	mu    sync.Mutex
	found []string
}

// violate ends the trial: what follows a violation is mostly its consequences.
func (c *checker) violate(broken invariant, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.found = append(c.found, fmt.Sprintf("[%s] %s", broken, fmt.Sprintf(format, args...)))
	c.abort(errors.New(string(broken)))
}

func (c *checker) violations() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.found)
}

func (c *checker) waits() (text string) {
	for name, said := range c.waiting.Range {
		text += fmt.Sprintf("\n    %s: %s", name, said)
	}
	return text
}

func (c *checker) workspaceID(name string) string {
	id, _ := c.workspaces.Load(name)
	text, _ := id.(string)
	return text
}

// stateFile is read here rather than by the product's parser.
type stateFile struct {
	Serial    int64
	Lineage   string
	Resources []struct {
		Instances []struct{ Attributes struct{ ID string } }
	}
}

func readStateFile(raw []byte) (file stateFile, err error) {
	err = json.Unmarshal(raw, &file)
	return file, err
}

func (f stateFile) ids() map[string]bool {
	ids := map[string]bool{}
	for _, resource := range f.Resources {
		for _, instance := range resource.Instances {
			ids[instance.Attributes.ID] = true
		}
	}
	return ids
}

// acknowledged notes that a server has answered for a state.
func (c *checker) acknowledged(raw []byte) {
	file, _ := readStateFile(raw) // This is only for the message.
	c.states.Store(sha256.Sum256(raw), fmt.Sprintf("serial %d of lineage %s", file.Serial, file.Lineage))
}

// observe checks one look at a workspace. locking says that its team may hold the lock.
func (c *checker) observe(name, id string, st *protocol.WorkspaceStatus, lastSerial int64, locking bool) {
	c.workspaces.Store(name, id)
	c.waiting.Store(name, fmt.Sprintf("%s: %s", st.Phase, st.Message))
	if st.State.Serial < lastSerial {
		c.violate(durable, "the serial of %s went from %d to %d", name, lastSerial, st.State.Serial)
	}
	byRun := strings.HasPrefix(st.LockedBy, "run-")
	live := byRun && st.Run != nil && st.Run.ID == st.LockedBy && !st.Run.Done
	if st.LockedBy != "" && !live && st.Phase != workspace.Held && (byRun || !locking) {
		c.violate(settles, "%s is locked by %s, which is no live run, person or hold", name, st.LockedBy)
	}
}

// checkNamed returns the entry of a hold that names an object which the state lacks.
func (c *checker) checkNamed(o ledger.Object, recovery protocol.Recovery) protocol.Suspect {
	i := slices.IndexFunc(recovery.Suspects, func(s protocol.Suspect) bool { return s.Address == addressOf(o.Name) })
	if i < 0 {
		c.violate(accounted, "%s of %s exists as %s, and neither its state nor the hold of %s names it", o.Name, o.Owner, o.ID, recovery.RunID)
		return protocol.Suspect{}
	}
	if id := recovery.Suspects[i].ID; id != "" && id != o.ID {
		c.violate(accounted, "%s of %s exists as %s, but the hold of %s says %s", o.Name, o.Owner, o.ID, recovery.RunID, id)
	}
	return recovery.Suspects[i]
}

// checkSettled compares the cloud with the state and the design of a workspace that says it is done.
func (c *checker) checkSettled(d *design, live []ledger.Object, saved map[string]bool) {
	matching := 0
	for _, o := range live {
		if !saved[o.ID] {
			c.violate(accounted, "%s of %s exists as %s, and is not in the state of a workspace that has settled", o.Name, o.Owner, o.ID)
			return
		}
		if d.Shapes[o.Name] == o.Shape && (o.Value == d.Value || o.Name == planObject) {
			matching++
		}
	}
	if matching != len(d.Shapes) || len(live) != matching {
		c.violate(settles, "%s has settled with %v, not %s with %v", d.Owner, live, d.Value, d.Shapes)
	}
}

// checkLedger reads the cloud's whole history.
func (c *checker) checkLedger(entries []ledger.Entry) {
	live, plans := map[[2]string]string{}, map[string]bool{}
	for _, e := range entries {
		key := [2]string{e.Owner, e.Name}
		switch e.Verb {
		case ledger.Created:
			if first := live[key]; first != "" {
				c.violate(once, "%s of %s was created as %s while %s existed", e.Name, e.Owner, e.ID, first)
			}
			live[key] = e.ID
		case ledger.Destroyed:
			if live[key] == e.ID {
				delete(live, key)
			}
			continue
		case ledger.Missed:
			// Every plan refreshes, so only one that was made before the object went can ask for it.
			c.violate(once, "a spent plan tried to change %s of %s, which was gone", e.Name, e.Owner)
			continue
		}
		if e.Name == planObject {
			if plans[e.Value] {
				c.violate(once, "a plan of %s was applied twice", e.Owner)
			}
			plans[e.Value] = true
		}
	}
}

// checkStored takes each workspace's state files that became current, oldest first, and all the others that were kept.
func (c *checker) checkStored(histories map[string][][]byte, others [][]byte) (acknowledged int) {
	stored := map[[sha256.Size]byte]bool{}
	for _, raw := range others {
		stored[sha256.Sum256(raw)] = true
	}
	for name, history := range histories {
		var last stateFile
		for i, raw := range history {
			stored[sha256.Sum256(raw)] = true
			file, err := readStateFile(raw)
			if err != nil || i > 0 && (file.Serial < last.Serial || file.Lineage != last.Lineage) {
				c.violate(durable, "in %s, serial %d of %s follows serial %d of %s (%v)", name, file.Serial, file.Lineage, last.Serial, last.Lineage, err)
			}
			last = file
		}
	}
	for digest, described := range c.states.Range {
		if acknowledged++; !stored[digest.([sha256.Size]byte)] {
			c.violate(durable, "%s was acknowledged, and is not in the database", described)
		}
	}
	return acknowledged
}
