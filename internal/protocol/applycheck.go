package protocol

import "furrow/internal/core/fault"

// Check returns an error for all that is wrong with the request, and that needs no server to see.
func (r ApplyRequest) Check() error {
	if err := r.Validate().Err(); err != nil {
		return err
	}
	if r.Prune && r.Set == "" {
		return fault.New(fault.Invalid, "pruning needs a set, to know what was applied from the same place")
	}
	return nil
}
