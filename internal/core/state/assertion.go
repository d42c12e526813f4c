package state

import (
	"slices"
	"strings"
)

// Assertion is a check block that fails. The engines only warn of one.
type Assertion struct {
	Address string `json:"address"`
	Message string `json:"message"`
}

// A workspace's status holds its failing assertions, so they are bounded.
const (
	maxAssertions       = 20
	maxAssertionMessage = 500
)

// TidyAssertions returns the first assertions by address, each with its secrets masked and on one short line.
func TidyAssertions(all []Assertion, mask func(string) string) []Assertion {
	var tidy []Assertion
	for _, a := range all {
		message := []rune(strings.Join(strings.Fields(mask(a.Message)), " "))
		if len(message) > maxAssertionMessage {
			message = append(message[:maxAssertionMessage], '…')
		}
		tidy = append(tidy, Assertion{Address: mask(a.Address), Message: string(message)})
	}
	slices.SortFunc(tidy, func(a, b Assertion) int { return strings.Compare(a.String(), b.String()) })
	return tidy[:min(len(tidy), maxAssertions)]
}

func (a Assertion) String() string { return a.Address + ": " + a.Message }

// checkResult is how a state file records the checks of its last apply.
type checkResult struct {
	Kind    string `json:"object_kind"`
	Objects []struct {
		Address  string   `json:"object_addr"`
		Messages []string `json:"failure_messages"`
	} `json:"objects"`
}

func failedAssertions(results []checkResult) []Assertion {
	var failed []Assertion
	for _, result := range results {
		if result.Kind != "check" {
			continue
		}
		for _, object := range result.Objects {
			for _, message := range object.Messages {
				failed = append(failed, Assertion{Address: object.Address, Message: message})
			}
		}
	}
	return failed
}
