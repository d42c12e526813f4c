package firestartr

import (
	"cmp"
	"fmt"

	"furrow/internal/core/schedule"
	"furrow/internal/core/workspace"
)

const defaultZone = "Europe/Madrid"

type sync struct {
	Enabled  *bool              `json:"enabled"`
	Period   workspace.Duration `json:"period"`
	Schedule string             `json:"schedule"`
	Timezone string             `json:"schedule_timezone"`
	Policy   workspace.Policy   `json:"policy"`
}

var weights = map[workspace.Policy]int{
	workspace.FullControl: 10,
	workspace.ApplyOnly:   9, "create-update-only": 9,
	workspace.CreateOnly: 8, workspace.Observe: 8, "observe-only": 8,
}

// sync translates the sync block. Its errors begin with Firestartr's own words, which people search for.
func (t *Translator) sync(p pending, general workspace.Policy) *workspace.Sync {
	d := t.draft
	s := p.settings.Sync
	at := p.block.Get("sync")
	if s == nil {
		return nil
	}
	out := &workspace.Sync{Enabled: s.Enabled}
	if !out.On() {
		return out
	}
	out.Period = s.Period
	out.Schedule = s.Schedule
	out.Policy = s.Policy
	refuse := func(field, cause, remedy string) {
		d.Errorf(at.Get(field), "initializers/SyncerInitializer: %s for %s/%s; %s", cause, ClaimKind, p.claim, remedy)
	}
	switch {
	case s.Policy == "":
	case weights[s.Policy] == 0 || weights[general] == 0:
		wrong := at.Get("policy")
		if weights[general] == 0 {
			wrong = p.block.Get("policy")
		}
		d.Errorf(wrong, "Policy %s or %s not found; use full-control, apply, create-only or observe", s.Policy, general)
	case weights[s.Policy] > weights[general]:
		refuse(
			"policy", fmt.Sprintf("incompatible policies '%s' and '%s'", general, s.Policy),
			"raise policy or lower sync.policy",
		)
	}
	if s.Period != "" && s.Period.Or(0) == 0 {
		refuse("period", fmt.Sprintf("period incorrect '%s'", s.Period),
			"give a whole number above zero and one of s, m, h or d, such as 5m")
	}
	if s.Schedule != "" {
		out.Timezone = cmp.Or(s.Timezone, defaultZone)
		if _, err := schedule.Parse(s.Schedule, "UTC"); err != nil {
			refuse("schedule", fmt.Sprintf("sync-schedule: cron incorrect '%s'", s.Schedule), err.Error())
		}
	} else if s.Timezone != "" {
		d.Warnf(at.Get("schedule_timezone"), "has no effect without a schedule; remove it")
	}
	return out
}
