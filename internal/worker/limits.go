package worker

import "furrow/internal/worker/limit"

// settleLimits decides what each job may use, and by what means it is held to that.
func (w *worker) settleLimits() error {
	limits, err := limit.Choose(w.Limits, w.settings.WorkRoot)
	if err != nil {
		return err
	}
	cgroup, obstacle := limit.Enable()
	w.settings.Limits = limit.Policy{Limits: limits, Cgroup: cgroup}
	w.Log.Info("each run may use "+limits.String(), "enforced", limit.Means(obstacle))
	if err := limit.Record(w.settings.DataDir, limits, limit.Means(obstacle)); err != nil {
		// A worker must start on a full disk too, to hand in what it has.
		w.Log.Warn("the limits were not recorded for furrow doctor", "error", err)
	}
	return nil
}
