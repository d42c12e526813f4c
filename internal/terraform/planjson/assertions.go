package planjson

import (
	"encoding/json"
	"fmt"

	"furrow/internal/core/mask"
	"furrow/internal/core/state"
)

// Assertions lists the check blocks that fail in the output of `show -json`.
func Assertions(showJSON []byte, m *mask.Masker) ([]state.Assertion, error) {
	type address struct {
		Kind    string `json:"kind"`
		Display string `json:"to_display"`
	}
	var shown struct {
		Checks []struct {
			Address   address `json:"address"`
			Instances []struct {
				Address  address `json:"address"`
				Status   string  `json:"status"`
				Problems []struct {
					Message string `json:"message"`
				} `json:"problems"`
			} `json:"instances"`
		} `json:"checks"`
	}
	if err := json.Unmarshal(showJSON, &shown); err != nil {
		return nil, fmt.Errorf("read the plan's checks: %w", err)
	}
	var failed []state.Assertion
	for _, check := range shown.Checks {
		for _, instance := range check.Instances {
			if check.Address.Kind != "check" || instance.Status != "fail" && instance.Status != "error" {
				continue
			}
			for _, problem := range instance.Problems {
				failed = append(failed, state.Assertion{Address: instance.Address.Display, Message: problem.Message})
			}
			if len(instance.Problems) == 0 {
				failed = append(failed, state.Assertion{
					Address: instance.Address.Display,
					Message: "it does not hold; the plan's log says why",
				})
			}
		}
	}
	return state.TidyAssertions(failed, m.Text), nil
}
