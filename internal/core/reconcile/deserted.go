package reconcile

import "furrow/internal/core/run"

// EndDeserted ends a run whose stock CLI has gone, or asks its engine to stop.
func (rc *Reconciler) EndDeserted(r *run.Run, why string) error {
	if r.Confirmable() {
		return rc.Expire(r, why)
	}
	if err := rc.Cancel(r, Actor, false); err != nil {
		return err
	}
	r.Message = why
	return nil
}
