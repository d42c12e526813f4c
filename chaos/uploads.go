//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"strconv"

	tfe "github.com/hashicorp/go-tfe"

	"furrow/internal/archive"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
)

// hcp returns the client that the stock CLIs use.
func (t *team) hcp(ctx context.Context) (*tfe.Client, error) {
	return persist(ctx, func() (*tfe.Client, error) {
		return tfe.NewClient(&tfe.Config{Address: t.client.URL, Token: t.client.Token, HTTPClient: t.client.HTTP})
	})
}

// upload applies the design as the stock CLI would with these options.
func (t *team) upload(ctx context.Context, options tfe.RunCreateOptions) error {
	t.submitted = ""
	return t.follow(ctx, func(st *protocol.WorkspaceStatus) (bool, error) { return t.drive(ctx, st, options) })
}

// drive does what a person at the stock CLI does next, and reports whether their upload has been applied.
// A request that fails may have worked, which the next look at the workspace shows.
func (t *team) drive(ctx context.Context, st *protocol.WorkspaceStatus, options tfe.RunCreateOptions) (bool, error) {
	r := st.Run
	switch {
	case r != nil && r.Confirmable && r.ID == t.submitted:
		_, _ = t.client.ActOnRun(ctx, r.ID, protocol.Approve)
	case r != nil && r.Confirmable:
		_, _ = t.client.ActOnRun(ctx, r.ID, protocol.Discard)
	case r != nil && !r.Done:
	case r != nil && r.ID == t.submitted && (r.Status == run.Applied || r.Status == run.PlannedAndFinished):
		return true, nil
	default:
		return false, t.submit(ctx, options)
	}
	return false, nil
}

func (t *team) submit(ctx context.Context, options tfe.RunCreateOptions) error {
	tree := map[string][]byte{"main.tf": []byte(module)}
	for name, content := range t.design.files() {
		tree[name] = []byte(content)
	}
	var packed bytes.Buffer
	if err := archive.PackFiles(&packed, tree); err != nil {
		return err
	}
	client, err := t.hcp(ctx)
	if err != nil {
		return err
	}
	t.submitted = ""
	cv, err := client.ConfigurationVersions.Create(
		ctx, t.id, tfe.ConfigurationVersionCreateOptions{AutoQueueRuns: new(false)},
	)
	if err == nil {
		err = client.ConfigurationVersions.UploadTarGzip(ctx, cv.UploadURL, &packed)
	}
	var r *tfe.Run
	if err == nil {
		options.Workspace = &tfe.Workspace{ID: t.id}
		options.ConfigurationVersion = cv
		options.Variables = []*tfe.RunVariable{{Key: "value", Value: strconv.Quote(t.design.value)}}
		r, err = client.Runs.Create(ctx, options)
	}
	if err == nil {
		t.submitted = r.ID
	} else {
		t.said = "submitting a run: " + err.Error()
	}
	return context.Cause(ctx)
}

// writeState does what `state push` does: it locks, reads, writes the next serial, and unlocks.
func (t *team) writeState(ctx context.Context) error {
	client, err := t.hcp(ctx)
	if err != nil {
		return err
	}
	t.locking = true
	defer func() { t.locking = false }()
	for written := false; !written && ctx.Err() == nil; {
		if _, err := client.Workspaces.Lock(ctx, t.id, tfe.WorkspaceLockOptions{}); err == nil {
			written, err = t.pushNextSerial(ctx, client)
			if err != nil {
				return err
			}
		}
		err := t.follow(ctx, func(st *protocol.WorkspaceStatus) (bool, error) {
			if st.Run.Confirmable {
				_, _ = t.client.ActOnRun(ctx, st.Run.ID, protocol.Discard) // It is one whose answer was lost.
				return false, nil
			}
			if st.LockedBy != "" {
				_, _ = client.Workspaces.Unlock(ctx, t.id) // The next look shows whether it worked.
			}
			return st.LockedBy == "", nil
		})
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (t *team) pushNextSerial(ctx context.Context, client *tfe.Client) (bool, error) {
	raw, err := t.pull(ctx)
	if err != nil {
		return false, err
	}
	summary, err := state.Parse(raw)
	if err == nil {
		raw, err = state.Renumber(raw, summary.Serial+1, summary.Lineage)
	}
	if err != nil {
		return false, err
	}
	_, refusal := client.StateVersions.Create(ctx, t.id, tfe.StateVersionCreateOptions{
		Serial:  new(summary.Serial + 1),
		Lineage: &summary.Lineage,
		MD5:     new(fmt.Sprintf("%x", md5.Sum(raw))),
		State:   new(base64.StdEncoding.EncodeToString(raw)),
	})
	if refusal == nil {
		t.checker.acknowledged(raw)
		t.counts.add("Workload", "state writes under a person's lock")
	}
	return refusal == nil, nil
}
