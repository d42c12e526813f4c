package gateway

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"

	"furrow/internal/worker/plugin"
)

// provider is one binary, and the process that its unconfigured instances share.
type provider struct {
	Binary
	plugin.Facts
	gateway *Gateway
	digest  string
	listed  bool
	called  atomic.Bool
	// emptied has the types whose schemas the engine did not get.
	emptied atomic.Pointer[map[string]bool]

	mu     sync.Mutex
	shared *process

	// asking is locked while a schema is looked up, so that the provider is asked only once.
	asking    sync.Mutex
	constants map[plugin.Call][]byte
}

// newProvider starts a binary only if it has never been met before.
func (g *Gateway) newProvider(ctx context.Context, b Binary) (*provider, error) {
	digest, err := g.config.Memory.Digest(b.Path)
	if err != nil {
		return nil, err
	}
	p := &provider{
		Binary:    b,
		gateway:   g,
		digest:    digest,
		listed:    plugin.Listed(b.Address, g.config.Listed...),
		constants: map[plugin.Call][]byte{},
	}
	var known bool
	p.Facts, known = g.config.Memory.Facts(digest)
	if known {
		return p, nil
	}
	p.Facts = plugin.Facts{}
	first := p.share()
	defer p.release(first)
	if err := first.await(ctx); err != nil {
		return nil, err
	}
	p.Facts = plugin.Facts{Protocol: first.Protocol, SchemaOptional: plugin.SchemaOptional(first.schema)}
	if !diagnosed(plugin.GetSchema, first.schema) {
		g.config.Memory.KeepFacts(digest, p.Facts)
	}
	return p, nil
}

// share returns the process of the unconfigured instances, which the caller must release.
func (p *provider) share() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shared == nil || p.shared.ended() {
		p.shared = p.launch()
	}
	p.shared.users++
	return p.shared
}

func (p *provider) release(shared *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	shared.users--
}

// running returns the shared process, or nil if nothing has needed it.
func (p *provider) running() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shared
}

// dedicate returns a process that has never been configured, for one instance to keep. A listed provider
// is slow to start and keeps nothing between calls, so its shared process is handed over if it is idle.
func (p *provider) dedicate() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if idle := p.shared; p.listed && idle != nil && idle.users == 0 && !idle.ended() {
		p.shared = nil
		return idle
	}
	return p.launch()
}

// process is a provider process that may still be starting.
type process struct {
	// Process, schema and err are set before ready is closed.
	*plugin.Process
	// schema is its answer to GetSchema, if it had to be asked.
	schema []byte
	err    error
	ready  chan struct{}

	log *providerLog
	// users counts the calls of unconfigured instances that are under way, under provider.mu.
	users int
}

func (p *provider) launch() *process {
	g := p.gateway
	proc := &process{ready: make(chan struct{}), log: newProviderLog(filepath.Base(p.Path), g.config)}
	g.mu.Lock()
	defer g.mu.Unlock()
	proc.err = g.ctx.Err()
	if proc.err != nil {
		close(proc.ready)
		return proc
	}
	g.processes = append(g.processes, proc)
	needsSchema := !p.SchemaOptional
	go func() {
		defer close(proc.ready)
		proc.Process, proc.err = plugin.Start(g.ctx, plugin.Spec{
			Path: p.Path, Dir: g.config.Dir, Env: g.config.Env, Stderr: proc.log,
			Sandbox: g.config.Sandbox, Group: g.config.Group,
		})
		if proc.err == nil && needsSchema {
			proc.schema, proc.err = proc.Invoke(g.ctx, proc.Protocol.Method(plugin.GetSchema), nil)
		}
	}()
	return proc
}

// await waits until the process can be called.
func (p *process) await(ctx context.Context) error {
	select {
	case <-p.ready:
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *process) call(ctx context.Context, method string, request []byte) ([]byte, error) {
	if err := p.await(ctx); err != nil {
		return nil, err
	}
	return p.Invoke(ctx, method, request)
}

// ended reports whether the process has failed to start, or has exited since.
func (p *process) ended() bool { return closed(p.ready) && (p.err != nil || closed(p.Exited())) }

func (p *process) end(how func(*plugin.Process)) {
	<-p.ready
	if p.Process != nil {
		how(p.Process)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
