package cliconfig

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
)

// A merged file begins with header, then the quoted path of the file it was made from, or "" for the default files.
const header = "# Written by Furrow, which will overwrite it. Edit your own CLI settings instead.\n# origin: "

// source is a file that a CLI would read.
type source struct {
	path   string
	dropIn bool // it is in the configuration directory, which the CLIs read after the main file
}

// origin returns the file that the environment puts in place of the default ones, looking through merged files.
func origin(getenv func(string) string) (string, error) {
	path := cmp.Or(getenv("TF_CLI_CONFIG_FILE"), getenv("TERRAFORM_CONFIG"))
	for seen := map[string]bool{}; path != "" && !seen[path]; {
		seen[path] = true
		src, _ := readFile(path) // reported when its settings are read
		rest, merged := strings.CutPrefix(string(src), header)
		line, _, _ := strings.Cut(rest, "\n")
		earlier, err := strconv.Unquote(line)
		if !merged || err != nil {
			absolute, err := filepath.Abs(path)
			if err != nil {
				return "", fmt.Errorf("locate the CLI configuration %s: %w", path, err)
			}
			return absolute, nil
		}
		path = earlier
	}
	// A merged file can name itself as its origin, if it was deleted and made again while the environment still named
	// it.
	return "", nil
}

// defaultSources lists the files that either CLI reads when the environment names none, OpenTofu's own first.
func defaultSources(getenv func(string) string) ([]source, error) {
	home := getenv("HOME")
	if home == "" {
		account, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("find the home directory: %w", err)
		}
		home = account.HomeDir
	}
	var sources []source
	add := func(path string, dropIn bool) {
		if exists(path) {
			sources = append(sources, source{path, dropIn})
		}
	}
	add(filepath.Join(home, ".tofurc"), false)
	add(filepath.Join(home, ".terraformrc"), false)
	dir := filepath.Join(home, ".terraform.d")
	// OpenTofu turns to the XDG locations only where the traditional ones are absent.
	if xdg := getenv("XDG_CONFIG_HOME"); xdg != "" {
		if len(sources) == 0 {
			add(filepath.Join(xdg, "opentofu", "tofurc"), false)
		}
		if !exists(dir) {
			dir = filepath.Join(xdg, "opentofu")
		}
	}
	if !exists(dir) {
		return sources, nil
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".tfrc") || strings.HasSuffix(e.Name(), ".tfrc.json") {
			add(filepath.Join(dir, e.Name()), true)
		}
	}
	return sources, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
