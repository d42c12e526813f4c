//go:build linux

package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/testenv/ledger"
)

// starter is StartSync or StartRepair.
type starter func(ctx context.Context, name string, full bool) (protocol.SyncResult, error)

// sync asks for checks until one gives a verdict, and holds a clean one against the ledger.
func (t *team) sync(ctx context.Context, start starter) (protocol.SyncResult, error) {
	var result protocol.SyncResult
	err := t.follow(ctx, func(st *protocol.WorkspaceStatus) (bool, error) {
		var err error
		if result.Ticket == "" {
			if !t.atRest(ctx, st) {
				return false, nil
			}
			result, err = persist(ctx, func() (protocol.SyncResult, error) { return start(ctx, t.name, false) })
			if fault.Is(err, fault.Conflict) {
				// A hold may have come in between. Any other cause stays, and the step runs out of time.
				t.said = err.Error()
				return false, nil
			}
			if err != nil {
				return false, err
			}
		}
		// The wait is short, so that holds and locks are seen to meanwhile.
		brief, cancel := context.WithTimeout(ctx, leaseTime+time.Second)
		defer cancel()
		answer, err := t.client.AwaitSync(brief, t.name, result.Ticket)
		switch {
		case fault.CodeOf(err) != "":
			return false, err
		case answer.Error != "":
			t.counts.add("Checks", "failed, and asked for again")
			result = protocol.SyncResult{}
		case answer.Done:
			result = answer
		}
		return result.Done, nil
	})
	if err != nil {
		return result, err
	}
	if result.Drifted {
		t.counts.add("Checks", "drifted, by "+string(result.Method))
		return result, nil
	}
	t.counts.add("Checks", "clean, by "+string(result.Method))
	saved, err := t.saved(ctx)
	if err != nil {
		return result, err
	}
	return result, t.checker.checkClean(t.design, result.Method, t.cloud.Live(t.owner()), saved)
}

// check asks for a check, whatever its verdict.
func (t *team) check(ctx context.Context) error {
	_, err := t.sync(ctx, t.client.StartSync)
	return err
}

// checkClean asks for a check of a workspace in which nothing is amiss.
func (t *team) checkClean(ctx context.Context) error {
	result, err := t.sync(ctx, t.client.StartSync)
	if err == nil && result.Drifted {
		return t.checker.violate(t.owner(), settles, "%s has drifted, although nothing is amiss: %v",
			t.owner(), run.WithoutDiffs(result.Changes))
	}
	return err
}

// repair asks for repairs until a check is clean. It approves a repair unread, as one does, and drops any other plan
// that waits.
func (t *team) repair(ctx context.Context) error {
	t.checker.history.askRepair(t.owner())
	for {
		st, err := t.rest(ctx)
		if err != nil {
			return err
		}
		if waits(st) {
			answer := protocol.Discard
			if st.Run.Trigger == run.ByRepair {
				answer = protocol.Approve
			}
			_, _ = t.client.ActOnRun(ctx, st.Run.ID, answer) // The next look shows whether it worked.
			continue
		}
		result, err := t.sync(ctx, t.client.StartRepair)
		if err != nil || !result.Drifted {
			return err
		}
	}
}

// handValue is what people write in the cloud's console.
const handValue = "set by hand"

// byHand returns an action that changes the object of a name outside Furrow.
func (t *team) byHand(name string, change func(ledger.Object)) action {
	return func(context.Context) error {
		live := t.cloud.Live(t.owner())
		i := slices.IndexFunc(live, func(o ledger.Object) bool { return o.Name == name })
		if i < 0 {
			return errors.New(name + " does not exist")
		}
		change(live[i])
		return nil
	}
}

func (t *team) setByHand(name, value string) action {
	return t.byHand(name, func(o ledger.Object) {
		o.Value = value
		t.cloud.Update(o)
	})
}

// editByHand and putBack change the base object, and undo that.
func (t *team) editByHand(ctx context.Context) error { return t.setByHand("base", handValue)(ctx) }

func (t *team) putBack(ctx context.Context) error {
	return t.setByHand("base", t.design.objectValue())(ctx)
}
