package runner

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/terraform/planjson"
	"furrow/internal/worker/runenv"
)

// environmentSettings describes what the run and its worker say about the cloud.
func (j *evidenceCollector) environmentSettings() []run.Setting {
	worker := map[string]string{}
	for _, entry := range runenv.Inherited(j.spool.Settings.Environ) {
		name, value, _ := strings.Cut(entry, "=")
		worker[name] = value
	}
	values := maps.Clone(worker)
	maps.DeleteFunc(values, func(name, _ string) bool { return !isCloudSetting(name) })
	maps.Copy(values, j.Inputs.Env)
	var settings []run.Setting
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if strings.HasPrefix(name, "TF_") {
			continue
		}
		secret := variable.LooksSecret(name) || j.mask.In(values[name])
		settings = append(settings, run.Setting{Name: name, Digest: j.digest(values[name]), Secret: secret, Place: !secret &&
			variable.NamesPlace(name)})
	}
	return append(settings, run.Setting{
		Name:   "the worker's credential files",
		Digest: j.digest(credentialFiles(worker)...),
		Secret: true,
	})
}

// isCloudSetting leaves out of a worker's environment what differs from one machine or pod to the next.
func isCloudSetting(name string) bool {
	ofCloud := runenv.HasInheritedPrefix(name)
	return ofCloud && !strings.HasPrefix(name, "KUBERNETES_") && (variable.LooksSecret(name) || variable.NamesPlace(name))
}

// credentialFiles returns the contents of the files in which the large clouds' tools keep who is signed in.
func credentialFiles(env map[string]string) []string {
	paths := []string{
		env["AWS_CONFIG_FILE"], env["AWS_SHARED_CREDENTIALS_FILE"], env["GOOGLE_APPLICATION_CREDENTIALS"],
		env["KUBECONFIG"],
	}
	for _, name := range []string{
		".aws/config", ".aws/credentials", ".azure/azureProfile.json",
		".config/gcloud/application_default_credentials.json", ".kube/config",
	} {
		paths = append(paths, filepath.Join(env["HOME"], name))
	}
	contents := make([]string, len(paths))
	for i, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			content, _ := os.ReadFile(path) // One that cannot be read signs nobody in.
			contents[i] = string(content)
		}
	}
	return contents
}

// providerSettings describes the provider blocks, with the values of the variables that they use.
func (j *evidenceCollector) providerSettings(found planjson.Findings) []run.Setting {
	settings := []run.Setting{}
	for _, a := range j.root.ProviderArguments() {
		parts := []string{a.Text}
		for _, name := range a.Variables {
			parts = append(parts, canonical(found.Variables[name]))
		}
		secret := variable.LooksSecret(a.Name) || slices.ContainsFunc(parts, j.mask.In)
		settings = append(settings, run.Setting{
			Name: a.Name + " of provider " + a.Provider, Digest: j.digest(parts...),
			Secret: secret, Place: !secret && variable.NamesPlace(a.Name),
		})
	}
	for _, key := range slices.Sorted(maps.Keys(found.ChildProviders)) {
		parts := []string{string(found.ChildProviders[key])}
		// What a called module's block refers to may come from any of the code or variables.
		if bytes.Contains(found.ChildProviders[key], []byte(`"references"`)) {
			parts = append(parts, j.Inputs.Archive)
			for _, name := range slices.Sorted(maps.Keys(found.Variables)) {
				parts = append(parts, canonical(found.Variables[name]))
			}
		}
		settings = append(settings, run.Setting{
			Name:   "what provider " + key + " is given",
			Digest: j.digest(parts...),
			Place:  true,
		})
	}
	return settings
}
