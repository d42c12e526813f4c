package cliconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/core/fault"
)

const providerInstallation = "provider_installation"

// labelled lists the blocks that are written with one label.
var labelled = []string{"host", "credentials", "credentials_helper", "oci_credentials"}

// readSettings returns a file's top-level items, each in the one form that it has in plain HCL.
func readSettings(path string) ([]item, error) {
	src, err := readFile(path)
	if err != nil {
		return nil, err
	}
	items, err := parse(path, src)
	return normalise(items), err
}

// normalise undoes HCL 1's freedom to write a nested block as a label and a label as a nested block.
// Its JSON parser turns nesting into labels wherever it can.
func normalise(items []item) []item {
	var settings []item
	joinable := false // the last setting was built from labels, and its siblings may follow
	for _, it := range items {
		depth := 1
		if slices.Contains(labelled, it.keys[0]) {
			depth = 2
		}
		switch {
		case len(it.keys) > depth:
			head, inner := it.keys[:depth], item{it.keys[depth:], it.value}
			if !joinable || !slices.Equal(settings[len(settings)-1].keys, head) {
				settings = append(settings, block(nil, head...))
			}
			last := &settings[len(settings)-1]
			last.items = append(last.items, inner)
		case len(it.keys) < depth && it.kind == kindObject:
			for _, inner := range it.items {
				if inner.kind == kindObject {
					settings = append(settings, normalise([]item{{slices.Concat(it.keys, inner.keys), inner.value}})...)
				}
			}
		default:
			settings = append(settings, it)
		}
		joinable = len(it.keys) > depth
	}
	return settings
}

// ProviderInstallation returns the provider_installation block of a CLI configuration file, as text for a run's own
// configuration. It returns nothing else of the file, which may hold tokens, and "" if there is no block or no file.
// Relative paths are made absolute against the current directory, which is how a CLI started here would read them.
func ProviderInstallation(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	settings, err := readSettings(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read the CLI configuration: %w", err)
	}
	settings = slices.DeleteFunc(settings, func(it item) bool { return it.keys[0] != providerInstallation })
	switch {
	case len(settings) == 0:
		return "", nil
	case len(settings) > 1 || settings[0].kind != kindObject:
		return "", fault.New(fault.Invalid, "%s: %s must be a single block; put all its methods in one",
			path, providerInstallation)
	}
	for _, method := range settings[0].items {
		for i, arg := range method.items {
			if namesDir(method, arg) {
				method.items[i].text, err = filepath.Abs(arg.text)
				if err != nil {
					return "", fmt.Errorf("locate the directory %s: %w", arg.text, err)
				}
			}
		}
	}
	return render(settings), nil
}

func namesDir(method, arg item) bool {
	isPath := method.keys[0] == "dev_overrides" || (method.keys[0] == "filesystem_mirror" && arg.keys[0] == "path")
	return isPath && arg.kind == kindString && arg.text != ""
}

// ProviderDirs returns the directories that a result of ProviderInstallation takes providers from.
func ProviderDirs(installation string) (dirs []string) {
	items, _ := parse("", []byte(installation)) // It was rendered from what parsed.
	for _, setting := range normalise(items) {
		for _, method := range setting.items {
			for _, arg := range method.items {
				if namesDir(method, arg) {
					dirs = append(dirs, arg.text)
				}
			}
		}
	}
	return dirs
}

// anchorDockerFiles makes the paths of Docker's configuration files absolute. They are the only paths that are relative
// to the file that holds them, so merging would change their meaning.
func anchorDockerFiles(setting item, dir string) {
	if setting.keys[0] != "oci_default_credentials" {
		return
	}
	for _, arg := range setting.items {
		for i, file := range arg.list {
			if arg.keys[0] == "docker_style_config_files" && file.kind == kindString && !filepath.IsAbs(file.text) {
				arg.list[i].text = filepath.Join(dir, file.text)
			}
		}
	}
}

// identity returns a key that is equal for two settings that conflict with each other.
func identity(setting item) string {
	name := setting.keys[0]
	switch {
	case len(setting.keys) == 1 || name == "credentials_helper":
		return name
	case name == "oci_credentials":
		return fmt.Sprintf("%s %q", name, setting.keys[1])
	}
	return fmt.Sprintf("%s %q", name, strings.TrimSuffix(strings.ToLower(setting.keys[1]), ":443"))
}
