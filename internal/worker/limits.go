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
	return nil
}
