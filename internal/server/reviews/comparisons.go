// Package reviews compares real plans with the previews of pull requests, and asks the forge who has approved those.
//
// A plan is compared as it ends, with the preview of every pull request that may turn out to be its cause: only then
// are its spec and its JSON sure to be there. Which of those the run applies is known later, when Settle is called.
package reviews

import (
	"fmt"

	"furrow/internal/core/pullrequest"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// comparison is how a plan differs from one preview. It has no differences if the plan matches.
type comparison struct {
	Differences []string `json:"differences,omitempty"`
}

// comparisons belong to a real run, and are by the ID of the preview.
func comparisons(runID string) store.Value[map[string]comparison] {
	return store.Value[map[string]comparison]{Owner: runID, Name: "comparisons"}
}

// loadComparison returns how a run's plan compares with the last preview of a pull request.
func loadComparison(tx *store.Tx, runID string, pull *pullrequest.PullRequest) (comparison, error) {
	last := pull.Previewed()
	if last == nil {
		return comparison{[]string{"The pull request was merged before its last commit had a preview."}}, nil
	}
	results, err := usecase.Optional(comparisons(runID).Get(tx))
	if err != nil {
		return comparison{}, fmt.Errorf("read how the plan compares with previews: %w", err)
	}
	result, ok := results[last.PreviewID]
	if !ok {
		return comparison{[]string{notPreviewed}}, nil
	}
	return result, nil
}

const notPreviewed = "The preview had no plan of this workspace."
