package hcpapi

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
	"furrow/internal/server/signed"
)

// The CLI takes a log to lie between these two bytes.
const (
	startOfText = "\x02"
	endOfText   = "\x03"
)

// phaseKind is how the API presents a plan or an apply, which are views of their run.
type phaseKind struct {
	phase           run.Phase
	kind            string
	queued, running run.Status
	// preamble goes before the log's own bytes.
	preamble string
}

var (
	planLog = phaseKind{run.PlanPhase, "plans", run.PlanQueued, run.Planning, startOfText}
	// The CLI drops the first three lines of an apply's log.
	applyLog = phaseKind{run.ApplyPhase, "applies", run.ApplyQueued, run.Applying, startOfText + "\n\n\n"}
)

func (k phaseKind) id(runID string) string { return string(k.phase) + strings.TrimPrefix(runID, "run") }

func (k phaseKind) runID(r *http.Request) string {
	return "run" + strings.TrimPrefix(r.PathValue("id"), string(k.phase))
}

func (k phaseKind) status(r *run.Run) string {
	planned := r.Reached(run.PostPlanRunning) || r.Reached(run.Planned) || r.Reached(run.PlannedAndSaved) ||
		r.Reached(run.PlannedAndFinished)
	switch {
	case r.Status == k.queued:
		return "queued"
	case r.Status == k.running, planned && k.phase == run.PlanPhase && !r.PhaseOver(k.phase):
		return "running"
	case !r.PhaseOver(k.phase):
		return "pending"
	case r.Status == run.Applied || k.phase == run.PlanPhase && planned:
		return "finished"
	case !r.Reached(k.running):
		return "unreachable"
	case r.Status == run.Errored:
		return "errored"
	}
	return "canceled"
}

// timestamps says when the phase was last queued, when it began, and when it came to its end.
func (k phaseKind) timestamps(r *run.Run) map[string]string {
	stamps := map[string]string{}
	for i, event := range r.Timeline {
		switch {
		case event.Status == k.queued:
			stamps = map[string]string{"queued-at": timestamp(event.At)}
		case event.Status == k.running:
			stamps["started-at"] = timestamp(event.At)
		case i > 0 && r.Timeline[i-1].Status == k.running:
			stamps[k.status(r)+"-at"] = timestamp(event.At)
		}
	}
	return stamps
}

type phaseAttributes struct {
	Status       string            `json:"status"`
	HasChanges   bool              `json:"has-changes"`
	LogReadURL   string            `json:"log-read-url"`
	Additions    int               `json:"resource-additions"`
	Changes      int               `json:"resource-changes"`
	Destructions int               `json:"resource-destructions"`
	Imports      int               `json:"resource-imports"`
	Generated    bool              `json:"generated-configuration,omitempty"`
	Timestamps   map[string]string `json:"status-timestamps"`
}

func (a api) phaseResource(r *http.Request, k phaseKind, of *run.Run) resource {
	var counts run.Counts
	if k.phase == run.PlanPhase || of.Status == run.Applied {
		counts = of.Counts
	}
	return resource{Type: k.kind, ID: k.id(of.ID), Attributes: phaseAttributes{
		Status: k.status(of), HasChanges: of.HasChanges,
		LogReadURL: a.signedURL(r, signed.ReadLog, "runs", of.ID) + "/logs/" + string(k.phase),
		Additions:  counts.Add, Changes: counts.Change, Destructions: counts.Destroy, Imports: counts.Import,
		Generated: k.phase == run.PlanPhase && of.GeneratedConfig, Timestamps: k.timestamps(of),
	}}
}

func (a api) getPhase(k phaseKind) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		found, err := a.Runs.ReadRun(r.Context(), caller(r), k.runID(r))
		if err == nil && k.phase == run.ApplyPhase {
			err = a.catchUp(r, found)
		}
		if err != nil {
			return err
		}
		return writeOne(w, http.StatusOK, a.phaseResource(r, k, found.Run))
	}
}

// readLog serves a slice of the preamble, the log, and once the phase is over, the end mark.
// The CLI sleeps after an empty answer, so the request is a long poll.
func (a api) readLog(k phaseKind) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		offset, _ := strconv.ParseInt(r.URL.Query().Get("offset"), 10, 64)
		limit, _ := strconv.ParseInt(r.URL.Query().Get("limit"), 10, 64)
		offset = max(offset, 0)
		if limit <= 0 {
			limit = protocol.MaxLogChunk
		}
		preamble := k.preamble[min(offset, int64(len(k.preamble))):]
		offset = max(offset-int64(len(k.preamble)), 0)
		c, err := a.signedCaller(r, signed.ReadLog)
		if err != nil {
			return err
		}
		part, err := a.Runs.FollowLog(r.Context(), c, r.PathValue("id"), k.phase, offset, limit)
		if err != nil {
			return err
		}
		var slice []byte
		if len(part.Data) > 0 || part.Closed {
			slice = append([]byte(preamble), bytes.ReplaceAll(part.Data, []byte(endOfText), []byte("?"))...)
		}
		if part.Closed && offset+int64(len(part.Data)) == part.Size {
			slice = append(slice, endOfText...)
		}
		httpx.WriteBytes(w, "text/plain; charset=utf-8", slice[:min(int64(len(slice)), limit)])
		return nil
	}
}

func (a api) planDocument(name protocol.Artifact) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		data, err := a.Runs.PlanDocument(r.Context(), caller(r), planLog.runID(r), name)
		if err == nil {
			httpx.WriteBytes(w, "application/json", data)
		}
		return err
	}
}
