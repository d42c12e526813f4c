package pullrequest

import (
	"regexp"
	"strings"

	"furrow/internal/core/fault"
)

// wholeCommit is a commit's full ID. An abbreviation will not do, since an author can make a second commit that has it.
var wholeCommit = regexp.MustCompile(`^(?i:[0-9a-f]{40}|[0-9a-f]{64})$`)

// CheckCommit returns an error unless the text is a commit's full ID.
func CheckCommit(text string) error {
	if !wholeCommit.MatchString(text) {
		return fault.New(fault.Invalid, "give the commit's whole ID, as `git rev-parse` prints it, not %q", text)
	}
	return nil
}

// AllowCommand returns the comment that lets a commit be planned.
func AllowCommand(commit string) string { return "/furrow allow " + commit }

// Allows reports whether a comment gives the command for the commit.
func Allows(comment, commit string) bool { return commit != "" && gives(comment, AllowCommand(commit)) }

// PlanCommand is the comment that asks for a new preview of the same head. It allows nothing.
const PlanCommand = "/furrow plan"

// AsksForPlan reports whether a comment gives PlanCommand.
func AsksForPlan(comment string) bool { return gives(comment, PlanCommand) }

// gives reports whether a comment's first line is the command. A later line may be a quotation.
func gives(comment, command string) bool {
	line, _, _ := strings.Cut(strings.TrimSpace(comment), "\n")
	return strings.EqualFold(strings.Join(strings.Fields(line), " "), command)
}
