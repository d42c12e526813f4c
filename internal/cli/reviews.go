package cli

import (
	"fmt"
	"io"

	"furrow/internal/console"
	"furrow/internal/core/run"
)

// printReviews says whether a plan is the one that each of its pull requests showed.
func printReviews(w io.Writer, reviews []run.Review) {
	for _, review := range reviews {
		fmt.Fprintf(w, "\n%s\n", console.OneLine(review.Summary()))
		for _, difference := range review.Differences {
			fmt.Fprintf(w, "  %s\n", console.OneLine(difference))
		}
	}
}
