// Package gateway stands between an engine and its providers during a plan. It passes their
// calls on unchanged, gives schemas from memory, and feeds a trace.
package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"

	"google.golang.org/grpc"

	"furrow/internal/worker/limit"
	"furrow/internal/worker/plugin"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/trace"
)

// Binary is an installed provider.
type Binary struct {
	// Address is the one in the lock file. The engine silently ignores any other spelling.
	Address string
	Path    string
}

// Config says what a gateway serves.
type Config struct {
	Binaries []Binary
	// Dir and Env are the engine's. Temp is a private directory with a short path, for sockets.
	Dir, Temp string
	Env       []string
	Memory    plugin.Memory
	// Listed adds to the providers that plugin.Listed knows.
	Listed []string
	// Mentioned, if set, is true of every resource type and data source that the engine can meet.
	// The engine then gets only those schemas of a listed provider.
	Mentioned func(typeName string) bool
	// Log gets the lines of providers' logs that Env asks for, from many goroutines.
	Log func(line []byte)
	// Recorder, if set, is told of every call.
	Recorder *trace.Recorder
	// Sandbox, if set, confines the providers.
	Sandbox *sandbox.Box
	// Group, if set, gets the providers.
	Group *limit.Group
}

// Gateway serves any number of engine processes until it is closed.
type Gateway struct {
	config    Config
	providers []*provider
	server    *grpc.Server

	// ctx ends when the gateway closes.
	ctx    context.Context
	cancel context.CancelFunc

	mu        sync.Mutex
	processes []*process
}

// reattach is one entry of plugin.ReattachVariable.
type reattach struct {
	Protocol        string
	ProtocolVersion plugin.Protocol
	Pid             int
	// Without Test, the engine kills Pid when it has finished with a provider.
	Test bool
	Addr struct{ Network, String string }
}

// Open starts a gateway. ctx bounds only the start.
func Open(ctx context.Context, config Config) (*Gateway, error) {
	g := &Gateway{config: config}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.server = grpc.NewServer(
		grpc.UnknownServiceHandler(serve), grpc.ForceServerCodecV2(plugin.Codec{}), grpc.MaxRecvMsgSize(plugin.MaxMessage),
		grpc.StaticStreamWindowSize(plugin.Window), grpc.StaticConnWindowSize(plugin.Window),
	)
	g.providers = make([]*provider, len(config.Binaries))
	errs := make([]error, len(config.Binaries))
	var learning sync.WaitGroup
	for i, b := range config.Binaries {
		learning.Go(func() {
			g.providers[i], errs[i] = g.newProvider(ctx, b)
			if errs[i] != nil {
				errs[i] = fmt.Errorf("%s: %w", b.Address, errs[i])
			}
		})
	}
	learning.Wait()
	err := errors.Join(errs...)
	if err == nil {
		err = g.listen()
	}
	if err != nil {
		g.Kill()
		return nil, err
	}
	return g, nil
}

func (g *Gateway) listen() error {
	for i, p := range g.providers {
		l, err := net.Listen("unix", g.socket(i))
		if err != nil {
			return fmt.Errorf("open the gateway's socket: %w", err)
		}
		go func() { _ = g.server.Serve(listener{l, p}) }() // The engine reports a socket that has failed.
		if p.listed {
			// It starts while the engine reads its schema.
			p.release(p.share())
		}
	}
	return nil
}

func (g *Gateway) socket(i int) string {
	return filepath.Join(g.config.Temp, fmt.Sprintf("gateway%d", i))
}

// Variable returns the entry that points an engine's environment at the gateway. With it, the engine
// checks neither the versions nor the checksums of providers, and init installs none.
// It takes the providers for alive as long as process pid is.
func (g *Gateway) Variable(pid int) string {
	entries := map[string]reattach{}
	for i, p := range g.providers {
		entry := reattach{Protocol: "grpc", ProtocolVersion: p.Protocol, Pid: pid, Test: true}
		entry.Addr.Network = "unix"
		entry.Addr.String = g.socket(i)
		entries[p.Address] = entry
	}
	value, _ := json.Marshal(entries) // Strings and numbers always encode.
	return plugin.ReattachVariable + "=" + string(value)
}

// Bypassed returns the address of a provider for which no engine has made a call, or "".
func (g *Gateway) Bypassed() string {
	for _, p := range g.providers {
		if !p.called.Load() {
			return p.Address
		}
	}
	return ""
}

// Close ends the gateway and its providers as an engine would, and returns what an engine would
// print about those that have crashed.
func (g *Gateway) Close() (crashes []string) { return g.end((*plugin.Process).Close) }

// Kill is Close with no delay. It also ends the programs that providers have started.
func (g *Gateway) Kill() (crashes []string) { return g.end((*plugin.Process).Kill) }

func (g *Gateway) end(how func(*plugin.Process)) (crashes []string) {
	g.mu.Lock()
	g.cancel()
	processes := g.processes
	g.processes = nil
	g.mu.Unlock()

	var ending sync.WaitGroup
	for _, p := range processes {
		ending.Go(func() { p.end(how) })
	}
	ending.Wait()
	g.server.Stop()
	for _, p := range processes {
		if report := p.log.crash(); report != "" {
			crashes = append(crashes, report)
		}
	}
	return crashes
}
