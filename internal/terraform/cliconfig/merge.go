// Package cliconfig reads and writes the configuration files of the tofu and terraform programs.
package cliconfig

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/signin"
)

// Server is how the CLIs reach a Furrow server.
type Server struct {
	Hostname string // host:port, as a cloud block names it
	URL      string // the base URL, which may be http
	Token    string
}

// Merge returns one CLI configuration that holds the user's own settings for both CLIs, and a host block and
// credentials for s. It is for TF_CLI_CONFIG_FILE, which makes the CLIs pass over every other file. It holds tokens.
//
// The user's settings are those of the file that the environment names, or else of the CLIs' default files.
// If it names a result of Merge, they are read again from where that one came from.
//
// Where files disagree, Merge does as the CLIs do: a later drop-in file wins for a host's block or credentials,
// and a flag is on if any file turns it on. For anything else the first file wins, in the order ~/.tofurc,
// ~/.terraformrc, drop-in files by name, and there is a warning. A file that cannot be read is also a warning,
// since the CLIs too carry on without it. Warnings hold no secrets.
func Merge(s Server, getenv func(string) string) (text []byte, warnings []string, err error) {
	own, err := s.settings()
	if err != nil {
		return nil, nil, err
	}
	from, err := origin(getenv)
	if err != nil {
		return nil, nil, fmt.Errorf("find the CLI configuration: %w", err)
	}
	var m merger
	sources := []source{{path: from}}
	if from == "" {
		sources, err = defaultSources(getenv)
		if err != nil {
			m.warn("Some of your CLI settings could not be found: %v", err)
		}
	}
	for _, src := range sources {
		m.read(src)
	}

	var b strings.Builder
	b.WriteString(header + strconv.Quote(from) + "\n")
	for _, e := range m.entries {
		if slices.ContainsFunc(own, func(it item) bool { return identity(it) == e.id }) {
			m.warn("%s in %s is replaced by this server's own.", e.id, e.path)
			continue
		}
		if e.id == providerInstallation && slices.ContainsFunc(e.items[0].items, func(it item) bool {
			return it.keys[0] == "oci_mirror"
		}) {
			m.warn("%s in %s has an oci_mirror, which only tofu understands; terraform will complain of it.", e.id, e.path)
		}
		fmt.Fprintf(&b, "\n# From %s\n%s", quote(e.path), render(e.items))
	}
	b.WriteString("\n" + render(own))
	return []byte(b.String()), m.warnings, nil
}

func (s Server) settings() ([]item, error) {
	base, err := url.Parse(s.URL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, fault.New(fault.Invalid, "the server's URL must begin with http:// or https:// and a host")
	}
	if host, err := url.Parse("//" + s.Hostname); err != nil || host.Host != s.Hostname || host.Hostname() == "" {
		return nil, fault.New(fault.Invalid, "the server's hostname %q must be a host, or a host and a port", s.Hostname)
	}
	var services []item
	for _, name := range []string{"tfe.v2", "tfe.v2.1", "tfe.v2.2", "state.v2"} {
		services = append(services, argument(name, base.JoinPath("api/v2/").String()))
	}
	services = append(services, loginService(signin.ServiceAt(strings.TrimSuffix(s.URL, "/"))))
	return []item{
		block([]item{block(services, "services")}, "host", s.Hostname),
		block([]item{argument("token", s.Token)}, "credentials", s.Hostname),
	}, nil
}

func loginService(login signin.Service) item {
	grants, ports := value{kind: kindList}, value{kind: kindList}
	for _, grant := range login.GrantTypes {
		grants.list = append(grants.list, value{kind: kindString, text: grant})
	}
	for _, port := range login.Ports {
		ports.list = append(ports.list, value{kind: kindBare, text: strconv.Itoa(port)})
	}
	return block([]item{
		argument("client", string(login.Client)), {[]string{"grant_types"}, grants},
		argument("authz", login.Authz), argument("token", login.Token), {[]string{"ports"}, ports},
	}, "login.v1")
}

// entry is all that one file says about one setting.
type entry struct {
	source
	id    string
	items []item
}

type merger struct {
	entries  []entry
	warnings []string
}

func (m *merger) warn(format string, args ...any) {
	m.warnings = append(m.warnings, fmt.Sprintf(format, args...))
}

func (m *merger) read(src source) {
	settings, err := readSettings(src.path)
	if err != nil {
		m.warn("A file of your CLI settings is left out: %v", err)
		return
	}
	var entries []entry
	for _, setting := range settings {
		anchorDockerFiles(setting, filepath.Dir(src.path))
		i := indexOf(entries, identity(setting))
		if i < 0 {
			i = len(entries)
			entries = append(entries, entry{source: src, id: identity(setting)})
		}
		entries[i].items = append(entries[i].items, setting)
	}
	for _, e := range entries {
		m.add(e)
	}
}

func (m *merger) add(e entry) {
	i := indexOf(m.entries, e.id)
	if i < 0 {
		m.entries = append(m.entries, e)
		return
	}
	held, name := &m.entries[i], e.items[0].keys[0]
	switch {
	case render(held.items) == render(e.items):
	case e.dropIn && (name == "host" || name == "credentials"):
		*held = e
	case e.isFlag("true") && held.isFlag("false"):
		*held = e
	case e.isFlag("false") && held.isFlag("true"):
	default:
		m.warn("%s and %s disagree on %s, and one file must serve both CLIs; the one in %[1]s is used.",
			held.path, e.path, e.id)
	}
}

func (e entry) isFlag(state string) bool {
	return e.items[0].kind == kindBare && e.items[0].text == state
}

func indexOf(entries []entry, id string) int {
	return slices.IndexFunc(entries, func(e entry) bool { return e.id == id })
}
