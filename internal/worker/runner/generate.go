package runner

import (
	"os"
	"path/filepath"
)

// generateInto chooses the file for -generate-config-out. The stock CLI gets its text from the rendered plan.
func (j *planJob) generateInto() (string, error) {
	names, err := listDir(j.progress.Root)
	j.generated = unusedName(names, "generated")
	return j.generated, err
}

// noteGenerated records whether the plan has written any configuration.
func (j *planJob) noteGenerated() {
	if j.generated != "" {
		_, err := os.Stat(filepath.Join(j.progress.Root, j.generated))
		j.result.GeneratedConfig = err == nil
	}
}

// salvageGenerated renders a plan that failed after generating configuration. That is common, since
// generated arguments often conflict, and the plain CLI leaves the file to be corrected.
func (j *describer) salvageGenerated() {
	if !j.result.GeneratedConfig {
		return
	}
	shown, err := j.showPlan()
	if err == nil {
		err = j.render(shown, j.askSchemas)
	}
	j.result.GeneratedConfig = err == nil
	if err != nil {
		j.say("Warning: the generated configuration cannot be handed over: %v", err)
	}
}
