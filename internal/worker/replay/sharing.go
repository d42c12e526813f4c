package replay

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/worker/plugin"
	"furrow/internal/worker/trace"
)

// residentKey is a digest of all that must be identical for two replays to use one process.
type residentKey [sha256.Size]byte

// chooseResidents marks the hosts that a resident can stand in for. A resident's directory is empty, where
// "no such file" might pass for the recorded answer, so it gets no instance that may name a file in the tree.
func (s *session) chooseResidents(configurations map[int][]byte) {
	env := residentEnviron(s.env)
	for instance, request := range configurations {
		if h := s.hosts[instance]; h.listed {
			h.names = map[string]bool{}
			h.paths = map[string]bool{}
			for _, entry := range env {
				_, value, _ := strings.Cut(entry, "=")
				h.note(value)
			}
			h.key = new(s.residentKey(h.provider, env, request))
		}
	}
	for _, c := range s.trace.Calls {
		h := s.hosts[c.Instance]
		if h.key != nil && !requestStrings(trace.KindOf(c.Method), c.Request, h.note) {
			h.key = nil
		}
	}
	for _, h := range s.hosts {
		if h.key != nil && h.reaches(s.root) {
			h.key = nil
		}
	}
}

// note records where a string would lead first, if it were a relative path, and the string itself if it is another
// path.
func (h *host) note(text string) {
	const longestName, longestPath = 255, 4096
	text = strings.TrimPrefix(text, "file://")
	first, _, more := strings.Cut(text, "/")
	if more && (first == "" || first == "~") && len(text) <= longestPath {
		h.paths[text] = true
	}
	// A dot on its own is far more often a DNS name or a separator.
	if first != "" && len(first) <= longestName && (first != "." || more) {
		h.names[first] = true
	}
}

// reaches reports whether the requests may name a file of this replay's, which a resident does not see.
func (h *host) reaches(root string) bool {
	for path := range h.paths {
		if located, own := h.session.scratch.Locate(path); own {
			if _, err := os.Lstat(located); err == nil {
				return true
			}
		}
	}
	entries, err := os.ReadDir(root)
	return err != nil || h.names["."] || h.names[".."] || slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return h.names[e.Name()]
	})
}

// misled reports whether a resident was asked about a file that another provider has created meanwhile.
// The resident cannot see that file, so its answer may be wrong.
func (s *session) misled() bool {
	for _, h := range s.hosts {
		if h.resident != nil && h.reaches(s.root) {
			return true
		}
	}
	return false
}

// residentEnviron is a plan's environment without what names one run's directories, or its workspace.
func residentEnviron(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "TMPDIR" || name == "TF_CLI_CONFIG_FILE" || name == "TF_WORKSPACE" || run.IsContextVariable(name)
	})
}

// logVariable matches the variables that name a file which is written, not read.
var logVariable = regexp.MustCompile(`_LOG(_PATH|_FILE)?$`)

// residentKey covers the AWS provider's default files, and every file that the environment or the configuration names.
// Any other file that a provider reads when it is configured is seen because each replay configures it again.
func (s *session) residentKey(p trace.Provider, env []string, configuration []byte) residentKey {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q", s.job.OrgID, p.Digest, env, configuration)
	files := []string{"~/.aws/config", "~/.aws/credentials"}
	var home string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if name == "HOME" {
			home = value
		} else if !logVariable.MatchString(name) {
			files = append(files, value)
		}
	}
	requestStrings(trace.Configure, configuration, func(text string) { files = append(files, text) })
	for _, file := range files {
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			file = filepath.Join(home, rest)
		}
		if filepath.IsAbs(file) {
			fmt.Fprintf(sum, " %q", fingerprint(file))
		}
	}
	return residentKey(sum.Sum(nil))
}

// fingerprint changes with the content of a regular file, and is empty for anything else.
func fingerprint(file string) string {
	const worthReading = 1 << 20
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if info.Size() <= worthReading {
		if content, err := os.ReadFile(file); err == nil {
			return fmt.Sprintf("%x", sha256.Sum256(content))
		}
	}
	return plugin.Version(info)
}
