package dispatch

import (
	"context"
	"fmt"

	"furrow/internal/core/fault"
	"furrow/internal/core/queue"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
)

// QueueFetches gives each due source a job, and forgets those that no workspace uses.
func (s *Service) QueueFetches(ctx context.Context) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		due, err := tx.TakeDueSources(s.Now())
		if err != nil {
			return fmt.Errorf("take the due sources: %w", err)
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
	used, err := tx.SourceUsed(src.OrgID, src.ID)
	if err != nil {
		return fmt.Errorf("look for the source's users: %w", err)
	}
	if !used {
		return tx.DeleteSource(src.ID)
	}
	if tx.Damage(src.ID) != nil {
		// Its users must not go on as if nothing had been pushed.
		if err := tx.WakeFollowers(src.ID, s.Now()); err != nil {
			return fmt.Errorf("wake the Repositories: %w", err)
		}
		return tx.Invalidate(src.OrgID, store.Link{Kind: store.ToSource, Name: src.ID}, s.Now())
	}
	if src.Settled() {
		return nil
	}
	src.QueuedAt = s.Now()
	src.Uploaded = ""
	if err := tx.SaveSource(src); err != nil {
		return fmt.Errorf("save the source: %w", err)
	}
	job := store.Job{
		Kind: protocol.JobFetch, SubjectID: src.ID, Pool: src.Pool, Priority: queue.Background,
		Project: src.OrgID, Work: queue.Fetch,
	}
	return tx.QueueJob(job, src.QueuedAt, nil)
}

func keepFetched(tx *store.Tx, job *store.Job, fetched *trees.Upload) error {
	src, err := tx.Source(job.SubjectID)
	if err != nil {
		return fmt.Errorf("read the source: %w", err)
	}
	if err := fetched.Keep(tx); err != nil {
		return fmt.Errorf("keep the archive: %w", err)
	}
	src.Uploaded = fetched.Name
	return tx.SaveSource(src)
}

// nameOfFetched returns the name of the archive that a fetch has put. If the fetch replaces one that was deleted
// as damaged, it gets that one's name, which earlier runs and their fingerprints hold.
func nameOfFetched(tx *store.Tx, src *store.Source, revision string) (string, error) {
	mayHavePointers := src.Address.Kind == source.Git && !src.LFSChecked
	if src.Archive == "" || revision != src.Revision || mayHavePointers {
		return src.Uploaded, nil
	}
	restored, err := trees.Restore(tx, src.OrgID, src.Archive, src.Uploaded)
	if err != nil {
		return "", fmt.Errorf("restore archive %s: %w", src.Archive, err)
	}
	if restored {
		return src.Archive, nil
	}
	return src.Uploaded, nil
}

func (s *Service) finishFetch(tx *store.Tx, job *store.Job, res run.Result) error {
	src, err := tx.Source(job.SubjectID)
	if err != nil {
		return fmt.Errorf("read the source: %w", err)
	}
	if res.Outcome != run.Succeeded && res.Outcome != run.Failed {
		return tx.QueueJob(*job, src.QueuedAt, nil)
	}
	if res.Outcome == run.Succeeded && res.MergedHead != src.Merge.Head {
		// To take the base for the merge would pass a pull request as changing nothing.
		res = run.Result{Outcome: run.Failed, Message: "the worker did not make the merge; upgrade it"}
	}
	before, now := *src, s.Now()
	src.Terminal = res.Terminal
	pause := s.PollInterval
	src.CheckedAt = src.QueuedAt
	if res.Outcome == run.Succeeded {
		src.Ref = res.Ref
	}
	switch {
	case res.Outcome == run.Failed:
		src.Failure = res.Message
		src.Failures++
		if !res.Terminal {
			pause = reconcile.Backoff(job.ID, src.Failures)
		}
	case src.Uploaded != "":
		src.Archive, err = nameOfFetched(tx, src, res.Revision)
		if err != nil {
			return err
		}
		src.Revision = res.Revision
		src.Commit = res.Commit.Plain()
		src.Failure = ""
		src.Failures = 0
		src.Subdir = res.Subdir
		src.LFSChecked = true
		src.Refetch = false
	case res.Revision == src.Revision && src.Archive != "":
		src.Failure = ""
		src.Failures = 0
	default:
		return fault.New(fault.Invalid, "a fetch that finds a new revision must upload it")
	}
	if err := tx.SaveSource(src); err != nil {
		return fmt.Errorf("save the source: %w", err)
	}
	if err := tx.DropJob(src.ID); err != nil {
		return fmt.Errorf("drop the job: %w", err)
	}
	if !src.Settled() {
		if err := tx.ScheduleSource(src.ID, now.Add(pause)); err != nil {
			return fmt.Errorf("schedule the source: %w", err)
		}
	}
	if err := tx.WakeFollowers(src.ID, now); err != nil {
		return fmt.Errorf("wake the Repositories: %w", err)
	}
	if src.ForPreviews {
		return tx.WakeSourcePreviews(src.ID, now)
	}
	link := store.Link{Kind: store.ToSource, Name: src.ID}
	changed := src.Revision != before.Revision || src.Archive != before.Archive
	if changed {
		if err := lifecycle.SourceChanged(s.Env, tx, &before, src); err != nil {
			return err
		}
	}
	switch {
	case src.Failure != before.Failure:
		return tx.Invalidate(src.OrgID, link, now)
	case changed:
		return nil
	}
	return tx.WakeDependents(src.OrgID, link, now)
}

// Pushed polls, at once, the sources in the git repository with any of these URLs, and returns
// how many there are. The caller has checked the webhook's signature. A push says only when to
// look: what runs is what the worker then finds.
func (s *Service) Pushed(ctx context.Context, urls []string) (sources int, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		sources = 0
		seen := map[string]bool{"": true}
		for _, url := range urls {
			repository := source.Repository(url)
			if seen[repository] {
				continue
			}
			seen[repository] = true
			n, err := tx.ScheduleRepository(repository, s.Now())
			if err != nil {
				return fmt.Errorf("schedule the repository's sources: %w", err)
			}
			sources += n
		}
		return nil
	})
	return sources, err
}
