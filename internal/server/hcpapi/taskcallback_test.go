package hcpapi

import (
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/server/policies"
)

func FuzzTaskCallback(f *testing.F) {
	f.Add("taskrs-x7k2m4q6s3t5v7w2-post_plan-0", `{"data": {"attributes": {"status": "passed"}}}`)
	f.Add("taskrs-x-pre_plan-00",
		`{"data": {"relationships": {"outcomes": {"data": [{"attributes": {"outcome-id": "a", "tags": {"b": [{}]}}}]}}}}`)
	f.Add("---", `{"data": {"relationships": {"outcomes": {"data": [{"attributes": null}, 1]}}}}`)
	f.Fuzz(func(t *testing.T, id, body string) {
		if parsed := policies.ParseTaskResultID(id); parsed.RunID != "" && parsed.String() != id {
			t.Errorf("%q was read as %s", id, parsed)
		}
		report, err := parseCallback([]byte(body))
		if err != nil && !fault.Is(err, fault.Invalid) {
			t.Errorf("got %v, want a refusal", err)
		}
		for _, finding := range report.Findings {
			if finding.ID == "" {
				t.Error("an outcome has no ID")
			}
		}
	})
}
