package discover

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
)

const (
	// topName names a root module at the top of the checkout, whose directory has another name in each clone.
	topName   = "root"
	maxPrefix = 40
	// maxLabel is the longest value of a label.
	maxLabel = 256
)

var (
	// plainPart matches a directory or an environment that can be read back out of a name, since it has no separator.
	plainPart = regexp.MustCompile(`^[A-Za-z0-9_]+(-[A-Za-z0-9_]+)*$`)
	notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

	// containerDir matches a directory whose name says nothing of what it holds.
	containerDir    = regexp.MustCompile(`(?i)^(\.|terraform|tofu|tf|infra|infrastructure|iac)$`)
	environmentsDir = regexp.MustCompile(`(?i)^(envs?|environments?|stages?|accounts?|live)$`)
	environmentName = regexp.MustCompile(`(?i)^(prod|production|prd|(non|pre)-?prod(uction)?|stage|staging|stg|` +
		`dev|development|test|testing|qa|uat|integration|sandbox)$`)
	regionName = regexp.MustCompile(`^[a-z]+(-gov)?-(north|south|east|west|central)+-?[0-9]$`)
)

func checkPrefix(prefix string) error {
	if prefix != "" && (len(prefix) > maxPrefix || ident.CheckName(prefix) != nil) {
		return fault.New(fault.Invalid,
			"--prefix takes at most %d letters, digits, '_', and after the first character '-' and '.'", maxPrefix)
	}
	return nil
}

// pathName names an environment of a directory, as in apps.shop--prod. It depends on nothing else, and no two have the
// same name, so adding a root renames no other. A digest stands for whatever the name cannot spell.
func pathName(prefix, dir, env string) string {
	parts := strings.Split(dir, "/")
	if dir == "." {
		parts = []string{topName}
	}
	name := strings.Join(parts, ".")
	if env != "" {
		name += "--" + env
		parts = append(parts, env)
	}
	odd := slices.ContainsFunc(parts, func(part string) bool { return !plainPart.MatchString(part) })
	if odd || dir == topName || len(prefix+name) > ident.MaxName {
		return withDigest(prefix, name, dir+"\x00"+env)
	}
	return prefix + name
}

// withDigest ends a name in a digest of identity, after a separator that no plain name has.
// It shortens a long name at its start, since the end says more.
func withDigest(prefix, name, identity string) string {
	sum := sha256.Sum256([]byte(identity))
	suffix := fmt.Sprintf("---%x", sum[:4])
	name = notInName.ReplaceAllString(name, "_")
	name = name[max(0, len(prefix+name+suffix)-ident.MaxName):]
	name = strings.Trim(name, ".-")
	if name == "" {
		name = "_"
	}
	return prefix + name + suffix
}

// assignNames keeps the names that a team has chosen, in atlantis.yaml or a cloud block, and makes the others.
func assignNames(all []*Workspace, prefix string) {
	taken := map[string]bool{}
	take := func(w *Workspace, name string) {
		// Only a chosen name can be taken already.
		for ident.CheckName(name) != nil || taken[name] {
			name = withDigest(prefix, strings.TrimPrefix(name, prefix), w.root.dir+"\x00"+name)
		}
		w.Name = name
		taken[name] = true
	}
	for _, w := range all {
		if w.env.chosenName != "" {
			take(w, prefix+strings.ReplaceAll(w.env.chosenName, "/", "."))
		}
	}
	for _, w := range all {
		if w.env.chosenName == "" {
			take(w, pathName(prefix, w.root.dir, w.env.name))
		}
	}
}

// labelsOf returns the labels that a path suggests, so that selectors can pick out a team, an environment or a region.
func labelsOf(dir, env string) map[string]string {
	labels := map[string]string{"path": dir}
	parts := strings.Split(dir, "/")
	for i, part := range parts {
		switch {
		case environmentName.MatchString(part):
			labels["env"] = part
		case regionName.MatchString(part):
			labels["region"] = part
		case i > 0 && labels["env"] == "" && strings.HasPrefix(parts[i-1], "env") && environmentsDir.MatchString(parts[i-1]):
			labels["env"] = part
		case !containerDir.MatchString(part) && !environmentsDir.MatchString(part):
			labels["component"] = part
		}
	}
	if parent := path.Dir(dir); parent != "." {
		labels["group"] = parent
	}
	if env != "" {
		labels["env"] = env
	}
	for key, value := range labels {
		if len(value) > maxLabel {
			delete(labels, key)
		}
	}
	return labels
}
