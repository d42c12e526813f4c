package replay

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"furrow/internal/worker/plugin"
	"furrow/internal/worker/trace"
)

// host is the process that answers for one configured instance. It starts on first need.
type host struct {
	session  *session
	provider trace.Provider
	listed   bool
	// key is set if a resident is to answer.
	key *residentKey
	// names are those by which its requests could reach into the root module's directory.
	names map[string]bool
	// paths are those by which they could reach into the home or /tmp.
	paths map[string]bool

	once     sync.Once
	process  *plugin.Process
	resident *resident
	err      error
}

// assignHosts gives each configured instance a host. Instances that were never configured only validate
// and call functions, and share the host of another instance of their provider.
func (s *session) assignHosts(useResidents bool) error {
	t := s.trace
	s.hosts = map[int]*host{}
	configurations := t.Configurations()
	shared := map[int]*host{}
	for _, configured := range []bool{true, false} {
		for _, c := range t.Calls {
			if _, is := configurations[c.Instance]; is != configured || s.hosts[c.Instance] != nil {
				continue
			}
			index := t.Instances[c.Instance]
			if configured || shared[index] == nil {
				provider, err := s.locate(t.Providers[index])
				if err != nil {
					return err
				}
				shared[index] = &host{session: s, provider: provider, listed: plugin.Listed(provider.Address, s.settings.Listed...)}
			}
			s.hosts[c.Instance] = shared[index]
		}
	}
	if useResidents {
		s.chooseResidents(configurations)
	}
	return nil
}

// locate finds the very binary that the plan used. Another worker's store has it under the same name.
func (s *session) locate(p trace.Provider) (trace.Provider, error) {
	const store = "/providers/packages/"
	if i := strings.LastIndex(p.Path, store); i >= 0 {
		p.Path = filepath.Join(s.settings.DataDir, p.Path[i:])
	}
	digest, err := plugin.MemoryIn(s.settings.DataDir).Digest(p.Path)
	if err != nil {
		return p, fmt.Errorf("the provider %s is not installed on this worker", p.Address)
	}
	if digest != p.Digest {
		return p, fmt.Errorf("the binary of the provider %s has changed", p.Address)
	}
	return p, nil
}

func (h *host) start(ctx context.Context) (*plugin.Process, error) {
	h.once.Do(func() {
		s := h.session
		if h.key == nil {
			spec := plugin.Spec{Dir: s.root, Env: s.env, Sandbox: s.box, Group: s.group}
			h.process, h.err = startProvider(ctx, h.provider, spec)
		} else {
			h.resident, h.err = s.residents.take(ctx, *h.key, h.provider, residentEnviron(s.env))
			if h.err == nil {
				h.process = h.resident.process
				s.watch.AddGroup(h.resident.group)
				s.watch.AddDirs(h.resident.temp)
			}
		}
	})
	return h.process, h.err
}

// dismissHosts ends the processes. Residents are kept only if the replay found no difference. A provider that
// has failed must not spoil the next replay too, and may still be busy with a call that was given up.
func (s *session) dismissHosts(held bool) {
	for _, h := range s.hosts {
		switch {
		case h.process == nil:
		case h.resident != nil:
			s.residents.give(h.resident, held)
		default:
			h.process.Kill()
		}
		h.process = nil
	}
}

func startProvider(ctx context.Context, p trace.Provider, spec plugin.Spec) (*plugin.Process, error) {
	// Nobody reads the log, and writing it costs more than the calls do.
	name := strings.ToUpper(strings.ReplaceAll(path.Base(p.Address), "-", "_"))
	quiet := []string{
		"TF_LOG_SDK=off", "TF_LOG_SDK_PROTO=off", "TF_LOG_SDK_FRAMEWORK=off", "TF_LOG_SDK_HELPER_SCHEMA=off",
		"TF_LOG_SDK_MUX=off", "TF_LOG_PROVIDER_" + name + "=off",
	}
	// The run's own settings of the Go runtime come later, and win.
	thrifty := []string{"GOMAXPROCS=1", "GOGC=400"}
	spec.Path = p.Path
	spec.Env = slices.Concat(thrifty, spec.Env, quiet)
	process, err := plugin.Start(ctx, spec)
	if err != nil || !p.NeedsSchema {
		return process, err
	}
	if _, err := process.Invoke(ctx, process.Protocol.Method(plugin.GetSchema), nil); err != nil {
		process.Kill()
		return nil, fmt.Errorf("the provider %s did not give its schema", p.Address)
	}
	return process, nil
}
