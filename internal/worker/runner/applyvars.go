package runner

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	coreengine "furrow/internal/core/engine"
	"furrow/internal/terraform/tfmodule"
)

// applyCommand returns the arguments that apply the saved plan.
func (j *applyJob) applyCommand() []string {
	args := []string{"apply", "-json", "-no-color"}
	if j.has(coreengine.ApplyVariables) {
		args = append(args, j.varFileFlags()...)
	}
	// A stock CLI's user gets the engine's error about forgotten resources, as locally. Other runs suppress it.
	byStockCLI := j.Structured || j.TextLog
	if j.Options.Destroy && !byStockCLI && j.has(coreengine.ForgetErrors) {
		args = append(args, "-suppress-forget-errors")
	}
	return append(args, j.progress.Work.Path(planFile))
}

// exposeEncryptionVariables serves the engines that need variables to decrypt a plan or state, and yet refuse
// -var-file with a saved plan. It copies the variable files into the root module, under names that load by
// themselves and last. TF_VAR_ would lose to the module's own files, and would reach every provisioner.
func (j *applyJob) exposeEncryptionVariables() error {
	if j.has(coreengine.ApplyVariables) || !j.has(coreengine.EncryptionVariables) {
		return nil
	}
	root := j.progress.Root
	module, err := tfmodule.Load(root, j.engine.Binary)
	if err != nil {
		return err
	}
	if !module.Encrypted && !j.encryptsByEnv() {
		return nil
	}
	prefix, err := afterAutoVarFiles(root)
	if err != nil {
		return err
	}
	for i, flag := range j.varFileFlags() {
		path := strings.TrimPrefix(flag, "-var-file=")
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
		content, err := j.files().ReadFile(path)
		if err != nil {
			return fmt.Errorf("read a variable file: %w", err)
		}
		name := fmt.Sprintf("%s_%04d.auto.tfvars", prefix, i)
		// No file in HCL's own syntax begins with a brace.
		if bytes.HasPrefix(bytes.TrimSpace(content), []byte("{")) {
			name += ".json"
		}
		if err := j.files().WriteFile(filepath.Join(root, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// afterAutoVarFiles returns a prefix for names that sort after every variable file that loads by itself in dir.
func afterAutoVarFiles(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	prefix := "zz_furrow"
	for _, entry := range entries {
		if strings.Contains(entry.Name(), ".auto.tfvars") {
			prefix = max(prefix, entry.Name())
		}
	}
	return prefix, nil
}
