package notifier

import (
	"cmp"
	"fmt"
	"strings"

	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
)

const (
	// maxSlackText is Slack's limit on the text of a section.
	maxSlackText    = 3000
	maxSlackChanges = 15
	maxSlackLine    = 180
)

var headlines = map[notify.EventType]string{
	notify.DriftFound:      "Drift found",
	notify.DriftRepaired:   "Drift repaired",
	notify.ApprovalNeeded:  "Approval needed",
	notify.RunFailed:       "Run failed",
	notify.WorkspaceHeld:   "Workspace held",
	notify.CheckOverdue:    "Drift check overdue",
	notify.AssertionFailed: "Check block fails",
	notify.AssertionPassed: "Check block passes again",
}

// slackMessage is the body of an incoming webhook. Users' text goes only in plain_text
// and escaped, so it can neither link, mention nor format.
type slackMessage struct {
	// Text is what a push notification shows.
	Text   string       `json:"text"`
	Mrkdwn bool         `json:"mrkdwn"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

func newSlackMessage(e notify.Event) slackMessage {
	const maxHeader = 150
	title := slackEscape(
		fmt.Sprintf("%s: %s/%s", cmp.Or(headlines[e.Type], string(e.Type)), e.Organization, e.Workspace), maxHeader,
	)
	m := slackMessage{Text: title, Blocks: []slackBlock{{"header", slackText{Type: "plain_text", Text: title}}}}
	footer := "Phase " + string(e.Phase)
	if e.RunID != "" {
		footer += ", " + e.RunID
	}
	for _, text := range []string{
		slackEscape(e.Message, maxSlackText), slackChanges(e.Changes), slackEscape(footer, maxSlackLine),
	} {
		// Slack refuses an empty section.
		if text != "" {
			m.Blocks = append(m.Blocks, slackBlock{"section", slackText{Type: "plain_text", Text: text}})
		}
	}
	return m
}

func slackChanges(changes []run.Change) string {
	var lines []string
	for _, c := range changes[:min(len(changes), maxSlackChanges)] {
		line := fmt.Sprintf("• %s %s", c.Action, c.Address)
		var paths []string
		for _, a := range c.Attributes {
			paths = append(paths, a.Path)
		}
		if len(paths) > 0 {
			line += " (" + strings.Join(paths, ", ") + ")"
		}
		lines = append(lines, slackEscape(line, maxSlackLine))
	}
	if more := len(changes) - maxSlackChanges; more > 0 {
		lines = append(lines, shortlist.More(more))
	}
	return strings.Join(lines, "\n")
}

var slackEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackEscape escapes text and cuts the result to limit bytes, never inside an entity or a character.
func slackEscape(text string, limit int) string {
	const ellipsis = "…"
	text = slackEntities.Replace(text)
	if len(text) <= limit {
		return text
	}
	text = strings.ToValidUTF8(text[:limit-len(ellipsis)], "")
	if i := strings.LastIndexByte(text, '&'); i >= 0 && !strings.Contains(text[i:], ";") {
		text = text[:i]
	}
	return text + ellipsis
}
