package httpx

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"furrow/internal/core/fault"
)

func TestOnlyARefusalsOwnWordsAreShown(t *testing.T) {
	var logged strings.Builder
	log := slog.New(slog.NewTextHandler(&logged, nil))
	refusal := fault.New(fault.Conflict, "the workspace is locked")
	status, body := Explain(t.Context(), log, fmt.Errorf("start a run: %w", refusal))
	if status != http.StatusConflict || body.Code != fault.Conflict || body.Message != "the workspace is locked" {
		t.Errorf("a wrapped refusal is answered with %d %+v", status, body)
	}
	status, body = Explain(t.Context(), log, fmt.Errorf("save the run: %w", errors.New("disk full")))
	if status != http.StatusInternalServerError || body.Message != "the server failed; its log says why" {
		t.Errorf("a failure is answered with %d %+v", status, body)
	}
	if got := logged.String(); !strings.Contains(got, "save the run: disk full") || strings.Contains(got, "locked") {
		t.Errorf("the log should have the failure with its step, and not the refusal: %s", got)
	}
}
