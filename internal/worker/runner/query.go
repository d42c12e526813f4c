package runner

import "furrow/internal/core/run"

// query runs `terraform query` where a plan would be made. Its results, generated configuration included, are its log.
func (j *planJob) query() error {
	if err := j.preparePlan(); err != nil {
		return err
	}
	w := j.progress.Work
	c := j.inRoot("query", "query", "-json", "-no-color")
	c.args = append(c.args, j.varFileFlags()...)
	if j.Options.GenerateConfig {
		c.args = append(c.args, "-generate-config-out="+w.Path("generated.tf"))
	}
	c.line = j.logLine
	j.result.Plan = &run.Plan{}
	return j.succeed(j.ctx, c)
}
