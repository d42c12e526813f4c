package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"sync"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// look is how a state is shown. Each has an icon and a word, so that none is told by colour alone.
type look struct {
	Tone       tone
	Icon, Word string
}

// phases are in the order of the fleet's counts.
var phases = []workspace.Phase{
	workspace.Ready, workspace.Reconciling, workspace.Waiting, workspace.NeedsApproval,
	workspace.Drifted, workspace.Failed, workspace.Held, workspace.Deleting,
}

func phaseLook(phase workspace.Phase) look {
	switch word := string(phase); phase {
	case workspace.Ready:
		return look{toneGood, "good", word}
	case workspace.Reconciling:
		return look{toneBusy, "busy", word}
	case workspace.NeedsApproval:
		return look{toneAsk, "ask", "Needs approval"}
	case workspace.Drifted:
		return look{toneWarn, "warn", word}
	case workspace.Failed:
		return look{toneBad, "bad", word}
	case workspace.Held:
		return look{toneHeld, "held", word}
	case workspace.Deleting:
		return look{tonePlain, "trash", word}
	default:
		return look{tonePlain, "clock", word}
	}
}

func statusLook(status run.Status) look {
	switch word := plainly(string(status)); status {
	case run.Applied:
		return look{toneGood, "good", word}
	case run.PlannedAndFinished:
		return look{toneGood, "good", "Planned"}
	case run.Planning, run.Applying:
		return look{toneBusy, "busy", word}
	case run.PrePlanRunning, run.PostPlanRunning, run.PreApplyRunning:
		return look{toneBusy, "busy", "Running tasks"}
	case run.Planned, run.PlannedAndSaved:
		return look{toneAsk, "ask", "Needs approval"}
	case run.AwaitingOverride:
		return look{toneAsk, "ask", "Needs override"}
	case run.Errored:
		return look{toneBad, "bad", word}
	case run.Discarded, run.Canceled:
		return look{tonePlain, "void", word}
	default:
		return look{tonePlain, "clock", word}
	}
}

func verdictLook(verdict run.Verdict, level run.Enforcement) look {
	switch word := plainly(string(verdict)); {
	case verdict == run.StagePassed:
		return look{toneGood, "good", word}
	case verdict == run.StageRunning:
		return look{toneBusy, "busy", word}
	case verdict == run.StageAwaitingOverride:
		return look{toneAsk, "ask", "Needs override"}
	case verdict.Bad() && level == run.Advisory:
		return look{toneWarn, "warn", word}
	case verdict.Bad():
		return look{toneBad, "bad", word}
	case verdict == run.StagePending:
		return look{tonePlain, "clock", word}
	default:
		return look{tonePlain, "void", word}
	}
}

func checkLook(check workspace.Check) look {
	switch check.Verdict {
	case workspace.Clean:
		return look{toneGood, "good", "No drift"}
	case workspace.Unhealthy:
		return look{toneWarn, "warn", "A check block fails"}
	case workspace.DriftFound:
		return look{toneWarn, "warn", counted(check.Changes, "difference")}
	default:
		return look{toneBad, "bad", "Check failed"}
	}
}

// actions are in the order in which a plan shows them: what can lose data comes first.
var actions = []run.Action{
	run.Delete, run.Replace, run.Update, run.Create, run.Import, run.Move, run.Forget, run.Read, run.Invoke,
	run.DeletedOutside, run.ChangedOutside,
}

// actionLook has a sign in place of an icon.
func actionLook(action run.Action) look {
	switch word := plainly(string(action)); action {
	case run.Delete:
		return look{toneBad, "−", word}
	case run.Replace:
		return look{toneHeld, "±", word}
	case run.Update:
		return look{toneWarn, "~", word}
	case run.Create:
		return look{toneGood, "+", word}
	case run.Forget:
		return look{tonePlain, "·", word}
	case run.Read:
		return look{toneBusy, "≤", word}
	case run.ChangedOutside:
		return look{tonePlain, "~", word}
	case run.DeletedOutside:
		return look{tonePlain, "−", word}
	default:
		return look{toneBusy, "→", word}
	}
}

// plainly turns a name such as plan_queued into words.
func plainly(name string) string {
	return strings.TrimSuffix(sentence(strings.ReplaceAll(name, "_", " ")), ".")
}

// runTitle says what a run is for.
func runTitle(trigger run.Trigger, mode run.Mode, options run.Options) string {
	switch trigger {
	case run.BySpec:
		if options.Upgrade {
			return "Upgrade modules and providers"
		}
		return "Reconcile with the spec"
	case run.ByDelete:
		return "Destroy on delete"
	case run.ByCheck:
		return "Drift check"
	case run.ByRepair:
		return "Drift repair"
	case run.ByMigrate:
		return "State migration"
	case run.ByCLI, run.ByAPI:
	default:
		return plainly(strings.ReplaceAll(string(trigger), "-", " "))
	}
	title := "Plan and apply"
	switch {
	case mode == run.Speculative:
		title = "Plan only"
	case options.Destroy:
		title = "Destroy"
	case options.RefreshOnly:
		title = "Refresh"
	case mode == run.Saved:
		title = "Saved plan"
	}
	if trigger == run.ByCLI {
		title += ", from the CLI"
	}
	return title
}

// explain returns a status's message, less the commands for which a page has buttons.
func explain(status workspace.Status) string {
	message, _, _ := strings.Cut(status.Message, " Read it with `")
	return message
}

func engineName(choice engine.Choice) string {
	name := map[engine.Binary]string{"tofu": "OpenTofu", "terraform": "Terraform"}[choice.Binary]
	return strings.TrimSpace(cmp.Or(name, string(choice.Binary)) + " " + choice.Version)
}

func shortRevision(revision string) string { return revision[:min(len(revision), 12)] }

// lasting says how long something took, as precisely as a reader cares.
func lasting(d time.Duration) string {
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// maxValue is how many bytes of a value a page shows unasked.
const maxValue = 2000

// readable returns JSON as a person wants to read it: text without its quotes, and the rest indented.
func readable(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil && text != "" {
		return text
	}
	var compact, indented bytes.Buffer
	if json.Compact(&compact, value) == nil && compact.Len() <= 72 {
		return compact.String()
	}
	if json.Indent(&indented, value, "", "  ") != nil {
		return string(value)
	}
	return indented.String()
}

var mention = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("`[^`\n]+`" + `|\brun-[a-z0-9]{16}\b|\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
})

// phrase is a piece of a message. At most one of Code, Run and Time is set.
type phrase struct {
	Text      string
	Code, Run bool
	Time      time.Time
}

// phrases finds the commands, runs and times in a message.
func phrases(message string) (all []phrase) {
	done := 0
	for _, at := range mention().FindAllStringIndex(message, -1) {
		found := phrase{Text: message[at[0]:at[1]]}
		found.Code = found.Text[0] == '`'
		if found.Code {
			found.Text = strings.Trim(found.Text, "`")
		} else {
			found.Run = found.Text[0] == 'r'
			if !found.Run {
				found.Time, _ = time.Parse(time.RFC3339, found.Text) // What only looks like a time stays text.
			}
		}
		all = append(all, phrase{Text: message[done:at[0]]}, found)
		done = at[1]
	}
	return append(all, phrase{Text: message[done:]})
}
