package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/queue"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// useSource points in at the latest copy of a remote source, and asks for a fetch if that is too old.
func (u *unit) useSource(address source.Address, in *run.Inputs) (*resolve.Obstacle, error) {
	env, git, obstacle := u.materials.Fetching()
	if obstacle != nil {
		return obstacle, nil
	}
	address = address.For(in.Engine.Binary)
	src := &store.Source{OrgID: u.ws.OrgID, Address: address.Origin(), Pool: u.ws.PoolID, Env: env, Git: protocol.GitCredentials{
		Username: git["username"], Password: git["password"], SSHKey: git["sshKey"], KnownHosts: git["knownHosts"],
	}}
	identity, err := json.Marshal(src)
	if err != nil {
		return nil, err
	}
	src.ID = "src-" + u.s.store.Fingerprint("source", identity)
	u.links = append(u.links, store.Link{Kind: store.ToSource, Name: src.ID})
	stored, err := u.tx.Source(src.ID)
	if errors.Is(err, store.ErrNotFound) {
		stored, err = src, u.tx.SaveSource(src)
	}
	if err != nil {
		return nil, err
	}
	src = stored
	in.Archive, in.Revision, in.Subdir = src.Archive, src.Revision, path.Join(src.Subdir, address.Subdir)
	if address.Kind == source.Git {
		in.Context = run.AtCommit(src.Revision, src.Ref)
	}
	if err := u.checkStoredLFS(src); err != nil {
		return nil, err
	}
	switch {
	case src.Settled():
		return nil, nil
	case src.CheckedAt.Before(u.ws.FetchAfter):
		if src.QueuedAt.Before(u.ws.FetchAfter) {
			err = u.tx.ScheduleSource(src.ID, u.Now)
		}
		return &resolve.Obstacle{Reason: workspace.ReasonFetching, Busy: true, Message: "Fetching " + address.String() + "."}, err
	case src.Failure != "":
		return &resolve.Obstacle{
			Reason: workspace.ReasonFetchFailed, Failed: true, Excusable: true,
			Message: "Could not fetch " + address.String() + ": " + src.Failure + "\nFurrow keeps trying.",
		}, nil
	}
	return nil, nil
}

// checkStoredLFS has a git source fetched again if an earlier release stored it with LFS pointers.
// New content starts runs, so this waits for a person's apply or retry, which sets FetchAfter.
func (u *unit) checkStoredLFS(src *store.Source) error {
	justAsked := u.Now.Sub(u.ws.FetchAfter) < time.Minute && src.CheckedAt.Before(u.ws.FetchAfter)
	if src.LFSChecked || src.Address.Kind != source.Git || src.Archive == "" || !justAsked {
		return nil
	}
	data, err := u.tx.Blob(archiveBlob(src.OrgID, src.Archive))
	if err != nil {
		return err
	}
	src.Refetch, err = archive.HasLFSPointer(bytes.NewReader(data), archive.Limits{Packed: int64(len(data))})
	if err != nil {
		return fmt.Errorf("search %s for LFS pointers: %w", src.Address, err)
	}
	src.LFSChecked = true
	return u.tx.SaveSource(src)
}

// queueFetches gives each due source a job, and forgets those that no workspace uses.
func (s *Service) queueFetches(ctx context.Context) error {
	return s.store.Update(ctx, func(tx *store.Tx) error {
		due, err := tx.TakeDueSources(s.Now())
		if err != nil {
			return err
		}
		for _, src := range due {
			if err := s.queueFetch(tx, src); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Service) queueFetch(tx *store.Tx, src *store.Source) error {
	used, err := tx.Used(src.OrgID, store.Link{Kind: store.ToSource, Name: src.ID})
	if err != nil {
		return err
	}
	if !used {
		return tx.DeleteSource(src.ID)
	}
	if tx.Damage(src.ID) != nil {
		// Its workspaces must not go on as if nothing had been pushed.
		return tx.Invalidate(src.OrgID, store.Link{Kind: store.ToSource, Name: src.ID}, s.Now())
	}
	if src.Settled() {
		return nil
	}
	src.QueuedAt, src.Uploaded = s.Now(), ""
	if err := tx.SaveSource(src); err != nil {
		return err
	}
	job := store.Job{
		Kind: protocol.JobFetch, SubjectID: src.ID, Pool: src.Pool, Priority: queue.Background,
		Project: src.OrgID, Work: queue.Fetch,
	}
	return tx.QueueJob(job, src.QueuedAt, nil)
}

// releaseSources deletes the sources whose last link a workspace has dropped, and so their credentials.
func releaseSources(tx *store.Tx, orgID string, dropped []store.Link, now time.Time) error {
	for _, link := range dropped {
		if link.Kind != store.ToSource {
			continue
		}
		used, err := tx.Used(orgID, link)
		if err != nil {
			return fmt.Errorf("look for the users of a source: %w", err)
		}
		if used {
			// Two workspaces that let go at once each see the other's link, so queueFetch looks again.
			err = tx.ScheduleSource(link.Name, now.Add(time.Minute))
		} else {
			err = errors.Join(tx.DropJob(link.Name), tx.DeleteSource(link.Name))
		}
		if err != nil {
			return fmt.Errorf("release a source: %w", err)
		}
	}
	return nil
}

// checkArchive refuses what a worker could not unpack.
func (s *Service) checkArchive(data []byte) error {
	return archive.Check(bytes.NewReader(data), s.archiveLimits())
}

// keepArchive stores a checked archive once, and returns its digest.
func keepArchive(tx *store.Tx, orgID string, data []byte) (string, error) {
	digest := archive.Digest(data)
	if have, err := tx.UseArchive(archiveBlob(orgID, digest)); have || err != nil {
		return digest, err
	}
	return digest, tx.PutBlob(archiveBlob(orgID, digest), data)
}

func keepFetched(tx *store.Tx, job *store.Job, data []byte) error {
	src, err := tx.Source(job.SubjectID)
	if err != nil {
		return err
	}
	if src.Uploaded, err = keepArchive(tx, src.OrgID, data); err != nil {
		return err
	}
	return tx.SaveSource(src)
}

func (s *Service) finishFetch(tx *store.Tx, job *store.Job, res run.Result) error {
	src, err := tx.Source(job.SubjectID)
	if err != nil {
		return err
	}
	if res.Outcome != run.Succeeded && res.Outcome != run.Failed {
		return tx.QueueJob(*job, src.QueuedAt, nil)
	}
	before, now := *src, s.Now()
	pause := s.PollInterval
	src.CheckedAt = src.QueuedAt
	if res.Outcome == run.Succeeded {
		src.Ref = res.Ref
	}
	switch {
	case res.Outcome == run.Failed:
		src.Failure, src.Failures = res.Message, src.Failures+1
		if !res.Terminal {
			pause = reconcile.Backoff(job.ID, src.Failures)
		}
	case src.Uploaded != "":
		src.Archive, src.Revision, src.Failure, src.Failures = src.Uploaded, res.Revision, "", 0
		src.Subdir, src.LFSChecked, src.Refetch = res.Subdir, true, false
	case res.Revision == src.Revision && src.Archive != "":
		src.Failure, src.Failures = "", 0
	default:
		return fault.New(fault.Invalid, "a fetch that finds a new revision must upload it")
	}
	if err := errors.Join(tx.SaveSource(src), tx.DropJob(src.ID)); err != nil {
		return err
	}
	if !src.Settled() {
		if err := tx.ScheduleSource(src.ID, now.Add(pause)); err != nil {
			return err
		}
	}
	link := store.Link{Kind: store.ToSource, Name: src.ID}
	if src.Revision != before.Revision || src.Archive != before.Archive || src.Failure != before.Failure {
		return tx.Invalidate(src.OrgID, link, now)
	}
	return tx.WakeUsers(src.OrgID, link, now)
}

// Pushed polls, at once, the sources in the git repository with any of these URLs, and returns
// how many there are. The caller has checked the webhook's signature. A push says only when to
// look: what runs is what the worker then finds.
func (s *Service) Pushed(ctx context.Context, urls []string) (sources int, err error) {
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		sources = 0
		seen := map[string]bool{"": true}
		for _, url := range urls {
			if repository := source.Repository(url); !seen[repository] {
				seen[repository] = true
				n, err := tx.ScheduleRepository(repository, s.Now())
				if sources += n; err != nil {
					return err
				}
			}
		}
		return nil
	})
	return sources, err
}
