package cli

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"furrow/internal/console"
	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/notify"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func printWorkspaces(w io.Writer, docs []protocol.Workspace, now time.Time) {
	console.PrintTable(w, "NAME PHASE RESOURCES CHECKED AGE MESSAGE", docs, func(ws protocol.Workspace) []string {
		return append(workspaceCells(ws, now), console.Clip(orZero(ws.Status).Message, console.MaxCell))
	})
}

func workspaceCells(ws protocol.Workspace, now time.Time) []string {
	status := orZero(ws.Status)
	checked := console.AgeOf(orZero(status.Sync).Last, now)
	if orZero(status.Sync).Verdict == workspace.Unknown {
		checked = string(workspace.Unknown)
	}
	resources := strconv.Itoa(status.State.Resources)
	if ws.Metadata.Labels[protocol.DamagedLabel] != "" {
		resources = "?"
	}
	return []string{ws.Metadata.Name, string(status.Phase), resources, checked, console.AgeOf(ws.Metadata.CreatedAt, now)}
}

func printStacks(w io.Writer, docs []protocol.Stack, now time.Time) {
	console.PrintTable(w, "NAME PHASE WORKSPACES AGE MESSAGE", docs, func(stack protocol.Stack) []string {
		status := orZero(stack.Status)
		return []string{
			stack.Metadata.Name, string(status.Phase), strconv.Itoa(len(status.Workspaces)),
			console.AgeOf(stack.Metadata.CreatedAt, now), console.Clip(status.Message, console.MaxCell),
		}
	})
}

func printProfiles(w io.Writer, docs []protocol.Profile, now time.Time) {
	console.PrintTable(w, "NAME BACKEND ENGINE DEFAULT-FOR AGE", docs, func(p protocol.Profile) []string {
		return []string{
			p.Metadata.Name, backendText(orZero(p.Spec.Backend)), engineText(p.Spec.Engine), p.Spec.DefaultFor,
			console.AgeOf(p.Metadata.CreatedAt, now),
		}
	})
}

func backendText(c *backend.Config) string {
	sections := console.JoinSet(
		",", console.TextIf(c.S3 != nil, "s3"), console.TextIf(c.AzureRM != nil, "azurerm"),
		console.TextIf(c.GCS != nil, "gcs"),
	)
	return cmp.Or(console.TextIf(c.Raw != "", "raw"), c.Type, sections)
}

func engineText(c engine.Choice) string { return console.JoinSet(" ", string(c.Binary), c.Version) }

func printSecrets(w io.Writer, docs []protocol.Secret, now time.Time) {
	console.PrintTable(w, "NAME AGE KEYS", docs, func(secret protocol.Secret) []string {
		keys := strings.Join(slices.Sorted(maps.Keys(secret.Spec.Data)), ",")
		return []string{
			secret.Metadata.Name, console.AgeOf(secret.Metadata.CreatedAt, now), console.Clip(keys, console.MaxCell),
		}
	})
}

func printNotifications(w io.Writer, docs []protocol.Notification, now time.Time) {
	console.PrintTable(w, "NAME TYPE PENDING FAILED AGE LAST-ERROR", docs, func(n protocol.Notification) []string {
		status := orZero(n.Status)
		return []string{
			n.Metadata.Name, string(cmp.Or(n.Spec.Type, notify.Webhook)), strconv.Itoa(status.Pending),
			strconv.Itoa(status.Failed),
			console.AgeOf(n.Metadata.CreatedAt, now), console.Clip(status.LastError, console.MaxCell),
		}
	})
}

func printRuns(w io.Writer, runs []protocol.Run, now time.Time) {
	console.PrintTable(w, "ID STATUS TRIGGER CHANGES AGE MESSAGE", runs, func(r protocol.Run) []string {
		return append(runCells(r, now), console.Clip(r.Message, console.MaxCell))
	})
}

func runCells(r protocol.Run, now time.Time) []string {
	var created time.Time
	if len(r.Timeline) > 0 {
		created = r.Timeline[0].At
	}
	return []string{r.ID, string(r.Status), string(r.Trigger), r.Counts.Short(), console.AgeOf(created, now)}
}

func printStateVersions(w io.Writer, versions []protocol.StateVersion, now time.Time) {
	console.PrintTable(w, "ID SERIAL CURRENT RESOURCES AGE BY NOTE", versions, func(v protocol.StateVersion) []string {
		return []string{
			v.ID, strconv.FormatInt(v.Serial, 10), console.TextIf(v.Current, "yes"), strconv.Itoa(v.Resources),
			console.AgeOf(v.CreatedAt, now), cmp.Or(v.RunID, v.CreatedBy), console.Clip(v.Note, console.MaxCell),
		}
	})
}
