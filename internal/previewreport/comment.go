package previewreport

import "furrow/internal/protocol"

// Comment is all that a pull request's comment says. Any text in it but Marker may be anyone's, and is shown as text.
type Comment struct {
	// Marker is the first line, as it is: an HTML comment by which Furrow finds the comment again.
	Marker string
	// Preview is nil if there is none, as when the head waits to be allowed or cannot be merged.
	Preview *protocol.Preview
	// PageURL is the preview's page, which has whatever the comment has no room for.
	PageURL string
	// Head is the commit that the comment is about.
	Head string
	// Title takes the place of the preview's Headline, as in "Waiting to be allowed".
	Title string
	// Notices are a paragraph each, beneath the title. A phrase in backticks is shown as code, as a command should be.
	Notices []string
	// Problem is why there is no preview, such as a conflict or the errors in documents. Its lines are kept.
	Problem string
	// Overlaps are the other open pull requests that affect the same workspaces.
	Overlaps []Overlap
	// Merge is the commit that the merge made, and Applies is what has become of each workspace since.
	Merge   string
	Applies []Apply
}

// Overlap is another open pull request, and the workspaces that both affect.
type Overlap struct {
	Number     int
	URL        string
	Workspaces []string
}

// Match says whether a real plan was the one that was previewed.
type Match string

// The zero Match is that of a plan that has not been made, or not compared.
const (
	Matched  Match = "matched"
	Differed Match = "differed"
)

// Apply is what has become of one workspace after the merge.
type Apply struct {
	Workspace string
	// Result is a few words, such as "applied", "failed" or "waits for approval", and Message says more.
	Result, Message string
	// RunURL is the page of the run, if there is one.
	RunURL string
	Match  Match
	// Differences say how the plan differed.
	Differences []string
}
