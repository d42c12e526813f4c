package policies

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/signed"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
	"furrow/internal/terraform/planjson"
)

// TaskResultID names one call of a run task.
type TaskResultID struct {
	RunID string
	run.TaskRef
}

func (id TaskResultID) String() string {
	return fmt.Sprintf("taskrs%s-%s-%d", strings.TrimPrefix(id.RunID, "run"), id.Stage, id.Index)
}

// ParseTaskResultID reads what String writes. Anything else gives an ID that names nothing.
func ParseTaskResultID(text string) TaskResultID {
	parts := strings.Split(text, "-")
	if len(parts) != 4 {
		return TaskResultID{}
	}
	index, err := strconv.Atoi(parts[3])
	if err != nil {
		return TaskResultID{}
	}
	id := TaskResultID{RunID: "run-" + parts[1], TaskRef: run.TaskRef{Stage: run.StageName(parts[2]), Index: index}}
	if id.String() != text {
		return TaskResultID{}
	}
	return id
}

var errTaskToken = fault.New(fault.Unauthenticated,
	"this is not the access token of that run task, or the task has ended")

// runningTask returns the run of the task that a token belongs to, for as long as that task runs.
func (s *Service) runningTask(tx *store.Tx, token string, id TaskResultID) (*run.Run, error) {
	if !signed.VerifyTaskToken(s.Store, token, id.String()) {
		return nil, errTaskToken
	}
	r, err := usecase.Optional(tx.Run(id.RunID))
	if err != nil {
		return nil, fmt.Errorf("read the task's run: %w", err)
	}
	if r == nil || r.Task(id.TaskRef).Status != run.StageRunning || !s.Now().Before(r.Task(id.TaskRef).Deadline) {
		return nil, errTaskToken
	}
	return r, nil
}

// TaskInput reads a run's protocol.PlanJSON or protocol.Configuration, for one of its tasks.
func (s *Service) TaskInput(
	ctx context.Context, token string, id TaskResultID, name protocol.Artifact,
) (blob.SizedReader, error) {
	var task access.Caller
	var given authz.Disclosure
	var plan store.Content
	var code trees.Archive
	err := s.Store.View(ctx, func(tx *store.Tx) error {
		r, err := s.runningTask(tx, token, id)
		if err != nil {
			return err
		}
		ws, err := tx.Workspace(r.WorkspaceID)
		if err != nil {
			return fmt.Errorf("find the workspace of run %s: %w", r.ID, err)
		}
		called := r.Task(id.TaskRef)
		task = access.Caller{ID: called.TaskID, Name: "run task " + called.Name}
		given = authz.Disclosure{Of: ws, Action: authz.PlanRead, Detail: r.ID}
		if name == protocol.Configuration {
			given.Action = authz.ConfigurationRead
			code, err = codeOfRun(tx, ws.OrgID, r.ID)
		} else {
			plan, err = tx.BlobContent(blob.Artifact(r.ID, protocol.PlanJSON))
		}
		return authz.NameNotFound(err, "the %s of run %s", name, r.ID)
	})
	if err != nil {
		return nil, err
	}
	authz.AuditDisclosure(ctx, s.Env, task, given)
	if name == protocol.Configuration {
		return code.Tarball(ctx, s.Env)
	}
	return blob.Open(ctx, s.Env, plan)
}

func codeOfRun(tx *store.Tx, orgID, runID string) (trees.Archive, error) {
	in, err := blob.RunInputs(runID).Get(tx)
	if err != nil {
		return trees.Archive{}, err
	}
	return trees.Find(tx, orgID, in.Archive)
}

// TaskReport is a run task's callback.
type TaskReport struct {
	Status       run.Verdict
	Message, URL string
	// Findings add to those of earlier callbacks, and replace those with the same ID.
	Findings []run.Finding
}

// The limits on what one call of a task may report.
const (
	maxFindings     = 1000
	maxFindingBytes = 8 << 20
	maxLinkLength   = 2000
)

// ReportTask takes a run task's callback. The report is read only once the token has been checked.
func (s *Service) ReportTask(
	ctx context.Context, token string, id TaskResultID, read func() (TaskReport, error),
) error {
	masker, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (*mask.Masker, error) {
		if _, err := s.runningTask(tx, token, id); err != nil {
			return nil, err
		}
		return planMasker(tx, id.RunID)
	})
	if err != nil {
		return err
	}
	report, err := read()
	if err != nil {
		return err
	}
	if err := report.clean(masker); err != nil {
		return err
	}
	return s.changeTasks(ctx, id.RunID, func(tx *store.Tx, r *run.Run) error {
		if _, err := s.runningTask(tx, token, id); err != nil {
			return err
		}
		if err := r.ReportTask(id.TaskRef, report.Status, report.Message, report.URL, s.Now()); err != nil {
			return err
		}
		return addFindings(tx, id, report.Findings)
	})
}

// planMasker hides the secrets that a task may have read in the plan. Every reader of the run sees the task's report.
func planMasker(tx *store.Tx, runID string) (*mask.Masker, error) {
	in, err := blob.RunInputs(runID).Get(tx)
	if err != nil {
		return nil, fmt.Errorf("read the run's inputs: %w", err)
	}
	plan, err := usecase.Optional(tx.Blob(blob.Artifact(runID, protocol.PlanJSON)))
	if err != nil {
		return nil, fmt.Errorf("read the plan: %w", err)
	}
	var marked []string
	if plan != nil {
		marked, err = planjson.Secrets(plan)
		if err != nil {
			return nil, fmt.Errorf("find the plan's secrets: %w", err)
		}
	}
	return mask.New(slices.Concat(in.Secrets, in.FormerSecrets, marked)), nil
}

// clean masks the report's text, and refuses links that a page could not safely show.
func (report *TaskReport) clean(m *mask.Masker) error {
	line := func(text string) string { return run.OneLine(m.Text(text)) }
	links := []*string{&report.URL}
	report.Message = m.Text(report.Message)
	for i := range report.Findings {
		f := &report.Findings[i]
		tags := map[string][]run.Tag{}
		for key, values := range f.Tags {
			for _, tag := range values {
				tags[line(key)] = append(tags[line(key)], run.Tag{Label: line(tag.Label), Level: line(tag.Level)})
			}
		}
		f.ID = line(f.ID)
		f.Description = line(f.Description)
		f.Body = m.Text(f.Body)
		f.Tags = tags
		links = append(links, &f.URL)
	}
	for _, link := range links {
		if *link != "" && (notify.CheckURL(*link) != nil || len(*link) > maxLinkLength) {
			return fault.New(fault.Invalid, "a url must begin with https:// or http://, and have at most %d bytes",
				maxLinkLength)
		}
		*link = m.Text(*link)
	}
	return nil
}

func addFindings(tx *store.Tx, id TaskResultID, added []run.Finding) error {
	if len(added) == 0 {
		return nil
	}
	stored := blob.Findings(id.RunID, id.TaskRef)
	all, err := usecase.Optional(stored.Get(tx))
	if err != nil {
		return fmt.Errorf("read the earlier findings: %w", err)
	}
	all = slices.DeleteFunc(all, func(old run.Finding) bool {
		return slices.ContainsFunc(added, func(f run.Finding) bool { return f.ID == old.ID })
	})
	all = append(all, added...)
	encoded, err := json.Marshal(all)
	if err != nil {
		return fmt.Errorf("encode the findings: %w", err)
	}
	if len(all) > maxFindings || len(encoded) > maxFindingBytes {
		return fault.New(fault.TooLarge, "a task may report %d outcomes, of %d MiB in all; link to the rest",
			maxFindings, maxFindingBytes>>20)
	}
	return tx.PutBlob(store.Blob(stored), encoded)
}
