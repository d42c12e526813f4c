package workspace

import (
	"strings"
	"time"

	"furrow/internal/core/fault"
)

// DamageMessage turns the error of a damaged record into a sentence.
func DamageMessage(damage error) string {
	text := fault.Message(damage)
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

// StopForDamage makes the status say what is damaged. The next reconciling that works replaces it.
func (w *Workspace) StopForDamage(damage error, now time.Time) {
	message := DamageMessage(damage)
	conditions := []Condition{{Type: "Ready", Status: "False"}}
	if w.Status.Condition(Synchronized).Type != "" {
		// No check can run, so the last verdict must not pass for the present one.
		conditions = append(conditions, Condition{Type: Synchronized, Status: "Unknown"})
	}
	for i := range conditions {
		c := &conditions[i]
		c.Reason = ReasonDamaged
		c.Message = message
		c.ObservedGeneration = w.Generation
		c.LastTransitionTime = now.UTC()
		if old := w.Status.Condition(c.Type); old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
	}
	w.Status = Status{Phase: Failed, Reason: ReasonDamaged, Message: message, Conditions: conditions}
	if w.Hold != nil {
		w.Status.Phase = Held
	}
	w.Current = false
	w.Stale = false
}

// StateDamaged reports whether the current version of hosted state is known to be damaged.
func (w *Workspace) StateDamaged() bool {
	versionID, _, _ := strings.Cut(w.State.DamagedRecord, "/")
	return versionID != "" && versionID == w.State.VersionID
}

// StateDamageAdvice is the status message of a workspace whose current state is damaged.
func (w *Workspace) StateDamageAdvice() string {
	return "The current state of workspace " + w.Name + " (" + w.State.DamagedRecord + ") is damaged; " +
		"a site admin can run `furrow doctor --deep`, which says how to mend it."
}
