package tfmodule

// ConfigurationFiles returns the names of the files that an engine loads from dir.
// readsTofuFiles says whether the engine knows .tofu and .tofu.json.
func ConfigurationFiles(dir string, readsTofuFiles bool) ([]string, error) {
	files, err := configFiles(dir, readsTofuFiles)
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.name
	}
	return names, err
}
