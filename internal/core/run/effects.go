package run

import (
	"slices"
	"strings"

	"furrow/internal/core/shortlist"
)

// MaxSteps is how many resources each list of an Effects names.
const MaxSteps = 100

// Step is the part of an apply that concerns one resource instance.
type Step struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
	OldGone bool   `json:"oldGone,omitempty" doc:"A replacement destroyed the old object, and did not finish the new one."`
	OldLeft bool   `json:"oldLeft,omitempty" doc:"A replacement created the new object, and did not destroy the old one."`
}

// Note says what a replacement that got halfway has left, or "" for any other step.
func (s Step) Note() string {
	switch {
	case s.OldGone:
		return "The old object is gone, and the new one was not finished."
	case s.OldLeft:
		return "The new object exists, and so does the old one."
	}
	return ""
}

// Steps lists at most MaxSteps steps, and counts them all.
type Steps struct {
	Total int    `json:"total"`
	Steps []Step `json:"steps,omitempty"`
}

func (s *Steps) add(step Step) {
	s.Total++
	// A replacement that got halfway matters most, so it is never the one that is left out.
	if step.Note() != "" {
		s.Steps = slices.Insert(s.Steps, 0, step)
	} else {
		s.Steps = append(s.Steps, step)
	}
	s.Steps = s.Steps[:min(len(s.Steps), MaxSteps)]
}

// Effects is how far an apply got before it stopped.
type Effects struct {
	Done     Steps `json:"done"`
	Failed   Steps `json:"failed" doc:"These were begun, and failed or were interrupted."`
	NotBegun Steps `json:"notBegun"`
}

// EffectsOf sorts a plan's changes by what the apply's log shows as started and as completed.
// earlier, which may be nil, are the effects of the failed apply before this one.
func EffectsOf(planned []Change, started []string, completed []Change, earlier *Effects) *Effects {
	begun := map[string]bool{}
	for _, address := range started {
		begun[address] = true
	}
	done := map[string]Action{}
	for _, change := range completed {
		done[change.Address] = change.Action
	}
	gone := earlier.Gone()
	effects := &Effects{}
	for _, change := range planned {
		// The other actions touch only the state, and leave no line in the log.
		if change.IsOutput() || !slices.Contains([]Action{Create, Update, Replace, Delete}, change.Action) {
			continue
		}
		address, _, _ := strings.Cut(change.Address, " (deposed")
		did := done[address]
		step := Step{Address: change.Address, Action: change.Action}
		keepsOld := slices.Contains(change.Steps, Forget)
		if did == change.Action || did == Replace || did == Create && keepsOld {
			effects.Done.add(step)
			continue
		}
		step.OldGone = change.Action == Replace && did == Delete || slices.Contains(gone, change.Address)
		step.OldLeft = change.Action == Replace && did == Create
		if begun[address] {
			effects.Failed.add(step)
		} else {
			effects.NotBegun.add(step)
		}
	}
	return effects
}

// Gone returns the addresses whose old object was destroyed for a replacement that was not finished.
func (e *Effects) Gone() []string {
	if e == nil {
		return nil
	}
	var addresses []string
	for _, step := range slices.Concat(e.Failed.Steps, e.NotBegun.Steps) {
		if step.OldGone {
			addresses = append(addresses, step.Address)
		}
	}
	return addresses
}

// Group is one list of an Effects, with its heading.
type Group struct {
	Title string
	Steps
}

// Groups returns the lists that are not empty, in the order in which people read them.
func (e *Effects) Groups() []Group {
	if e == nil {
		return nil
	}
	all := []Group{{"Done", e.Done}, {"Failed", e.Failed}, {"Not begun", e.NotBegun}}
	return slices.DeleteFunc(all, func(g Group) bool { return g.Total == 0 })
}

// Summary says in a few sentences how far the apply got. It is empty if that is not known.
func (e *Effects) Summary() string {
	const most = 3
	var sentences []string
	for _, group := range e.Groups() {
		var addresses []string
		for _, step := range group.Steps.Steps[:min(most, len(group.Steps.Steps))] {
			addresses = append(addresses, step.Address)
		}
		text := shortlist.JoinOf(addresses, group.Total, most)
		sentences = append(sentences, group.Title+": "+text+".")
	}
	gone := e.Gone()
	for _, address := range gone[:min(most, len(gone))] {
		sentences = append(sentences, "The old "+address+" is gone: it was destroyed, and its replacement was not finished.")
	}
	return strings.Join(sentences, " ")
}
