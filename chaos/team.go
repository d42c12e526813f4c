//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	tfe "github.com/hashicorp/go-tfe"

	coreengine "furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
)

// habit is how a team works. It begins the name of each of the team's owners.
type habit string

const (
	// hosted and ownBackend declare their workspaces, and differ in where the state is.
	hosted     habit = "hosted"
	ownBackend habit = "gcs"
	// uploads works as the stock CLI does.
	uploads habit = "cli"
	// alone is hosted on a server of the team's own, where a mistake with the database harms no other team.
	alone habit = "alone"
)

// habits are given to the teams in turn, so that each habit meets both engines.
var habits = []habit{hosted, uploads, ownBackend, hosted, hosted, ownBackend, uploads, hosted}

func (h habit) has(owner string) bool { return strings.HasPrefix(owner, string(h)) }

// team owns one workspace at a time. It edits it, makes mistakes and mends them, and at last deletes it and makes
// another.
type team struct {
	*trial
	number int
	habit  habit
	random *rand.Rand
	binary coreengine.Binary
	client *protocol.Client
	// own is the server of a team that works alone.
	own *ownServer
	life
}

// life is what a team knows of its present workspace.
type life struct {
	design   *design
	name, id string
	tweaks   []tweak
	deleting bool
	// submitted is the run of the team's latest upload.
	submitted string
	// locking says that the team may hold the workspace's lock.
	locking bool
	// serial is the last that was seen. wentBack says that the team has put an older state in its place.
	serial   int64
	wentBack bool
	// held is the run of the hold that was last seen, until that is over.
	held string
	lock seenLock
	// said is the last status, for the report of a workspace that does not settle.
	said string
	// earlier is the workspace as it was before the last edit.
	earlier *snapshot
}

func newTeam(t *trial, number int, h habit) *team {
	return &team{
		trial: t, number: number, habit: h, client: t.client,
		random: rand.New(rand.NewPCG(t.seed, uint64(1+number))), binary: coreengine.Binary(engines[number%2]),
	}
}

func (t *team) owner() string { return t.design.Owner }

func (t *team) isCalm() bool {
	select {
	case <-t.calm:
		return true
	default:
		return false
	}
}

// persist repeats a request until a server gives its own answer.
func persist[T any](ctx context.Context, request func() (T, error)) (value T, err error) {
	for {
		value, err = request()
		if err == nil || fault.CodeOf(err) != "" || !sleep.For(ctx, 100*time.Millisecond) {
			return value, err
		}
	}
}

// work goes on until the faults are over. A violation costs it only the workspace in which it was found.
func (t *team) work(ctx context.Context) {
	for n := 1; ctx.Err() == nil && (n == 1 || !t.isCalm()); n++ {
		owner := fmt.Sprintf("%s%d-%d", t.habit, t.number, n)
		t.life = life{design: newDesign(owner), name: owner}
		living, stop := context.WithCancelCause(ctx)
		t.checker.stops.Store(owner, stop)
		err := t.live(living)
		stop(nil)
		if _, spoiled := t.checker.spoiled.Load(owner); spoiled || err != nil {
			t.giveUp(ctx)
		}
	}
}

func (t *team) live(ctx context.Context) error {
	err := t.step(ctx, "first apply", inTurn(t.provide, t.change))
	for steps := 6 + t.random.IntN(8); steps > 0 && err == nil; {
		next, needsWork := t.deck.take(t.habit)
		switch {
		case next != nil:
			t.counts.add("People's mistakes", next.name)
			t.counts.add("Faults, in all", "people's mistakes")
			err = t.step(ctx, next.name, func(ctx context.Context) error { return next.make(t, ctx) })
		case t.isCalm():
			return nil
		case needsWork && t.habit != alone:
			err = t.step(ctx, "edit", t.change)
		default:
			sleep.For(ctx, 200*time.Millisecond)
			err = context.Cause(ctx)
			continue
		}
		steps--
	}
	if err != nil || t.isCalm() {
		return err
	}
	return t.step(ctx, "delete", t.remove)
}

// action is one thing that a team does.
type action func(context.Context) error

// inTurn does the actions, up to the first that fails.
func inTurn(actions ...action) action {
	return func(ctx context.Context) error {
		for _, act := range actions {
			if err := act(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// step does something that must end in time, and with no refusal that the team did not expect.
func (t *team) step(ctx context.Context, name string, act action) error {
	began := time.Now()
	t.log.Println(t.owner(), "begins:", name)
	patient, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	err := act(patient)
	t.log.Println(t.owner(), "ends:", name, time.Since(began).Round(time.Millisecond), err)
	if err == nil || ctx.Err() != nil || errors.Is(err, errViolated) {
		return err
	}
	return t.checker.violate(t.owner(), settles, "%s did not get through %q: %v. Its last status was %s",
		t.owner(), name, err, t.said)
}

// change makes an edit, and sees it through.
func (t *team) change(ctx context.Context) error {
	t.design.edit(t.random)
	return t.roll(ctx)
}

// replaceTop makes an edit after which any earlier state lacks an object.
func (t *team) replaceTop(ctx context.Context) error {
	t.design.edit(t.random)
	t.design.replace("top")
	return t.roll(ctx)
}

// roll asks for the design, and returns when the cloud has it.
func (t *team) roll(ctx context.Context) error {
	if t.id != "" {
		var err error
		t.earlier, err = t.snapshot(ctx)
		if err != nil {
			return err
		}
	}
	t.checker.history.ask(t.design)
	if err := t.declare(ctx); err != nil {
		return err
	}
	if t.habit == uploads {
		t.counts.add("Workload", "uploads")
		return inTurn(t.uploadAll, t.settle, t.writeState)(ctx)
	}
	t.counts.add("Workload", "declared edits")
	if t.random.IntN(5) == 0 {
		return inTurn(t.overtake, t.settle)(ctx)
	}
	return t.settle(ctx)
}

func (t *team) uploadAll(ctx context.Context) error { return t.upload(ctx, tfe.RunCreateOptions{}) }

// overtake makes the next edit while the last is being applied.
func (t *team) overtake(ctx context.Context) error {
	return t.follow(ctx, func(st *protocol.WorkspaceStatus) (bool, error) {
		if st.Run == nil || st.Run.Status != run.Applying || len(t.design.imports) > 0 {
			return !st.Busy, nil
		}
		t.design.edit(t.random)
		t.checker.history.ask(t.design)
		t.counts.add("Workload", "edits during an apply")
		return true, t.declare(ctx)
	})
}

// requestDelete asks for the workspace to be deleted. A repeated request may find it gone.
func (t *team) requestDelete(ctx context.Context, req protocol.DeleteRequest) error {
	_, err := persist(ctx, func() (protocol.DeleteResponse, error) {
		return t.client.Delete(ctx, protocol.KindWorkspace, t.name, req)
	})
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	return err
}

func (t *team) remove(ctx context.Context) error {
	t.deleting = true
	t.checker.history.askDestroy(t.owner())
	if err := t.requestDelete(ctx, protocol.DeleteRequest{}); err != nil {
		return err
	}
	err := t.settle(ctx)
	if !errors.Is(err, errGone) {
		if err != nil {
			return err
		}
		return errors.New("the workspace was not deleted")
	}
	t.counts.add("Workload", "deletes that finished")
	return nil
}
