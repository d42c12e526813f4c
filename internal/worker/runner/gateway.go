package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"furrow/internal/core/run"
	"furrow/internal/worker/gateway"
	"furrow/internal/worker/plugin"
	"furrow/internal/worker/providers"
	"furrow/internal/worker/trace"
)

// planGateway serves a plan's providers through a gateway, where it can.
type planGateway struct {
	*engineSession
	// gateway is nil while the engine starts its own providers.
	gateway *gateway.Gateway
}

// gatewayRefusal says why the plan must do without the gateway, or returns "".
func (j *engineSession) gatewayRefusal() string {
	switch {
	case !j.Gateway:
		return "the workspace has the gateway turned off"
	case !j.spool.Settings.Gateway:
		return "the worker has the gateway turned off"
	case strings.Contains(j.spool.Settings.ProviderInstallation, "dev_overrides"):
		return "the worker's CLI configuration has dev_overrides"
	}
	return ""
}

// openGateway sets j.gateway if the initialised root module has providers to serve.
// It returns nil if the recorder, which may be nil, will see every call.
func (j *planGateway) openGateway(recorder *trace.Recorder) *run.Miss {
	cause := j.gatewayRefusal()
	if cause == "" {
		binaries, err := j.providerBinaries()
		if err == nil && len(binaries) > 0 {
			settings := j.spool.Settings
			j.gateway, err = gateway.Open(j.ctx, gateway.Config{
				Binaries: binaries, Dir: j.progress.Root, Temp: j.progress.Temp, Env: j.environ(j.engineWorkspace()),
				Memory: plugin.MemoryIn(settings.DataDir), Listed: settings.Listed, Mentioned: j.mentioned(), Recorder: recorder,
				Log: func(line []byte) { j.say("%s", line) }, Sandbox: j.box(), Group: j.group,
			})
		}
		if err == nil {
			return nil
		}
		cause, _, _ = strings.Cut(err.Error(), "\n")
	}
	if j.Gateway && j.spool.Settings.Gateway && j.ctx.Err() == nil {
		j.say("Warning: this plan runs without the gateway: %s.", cause)
	}
	return &run.Miss{Reason: run.GatewayOff, Detail: cause}
}

// mentioned returns nil for state in the user's own backend, which could gain a type before the plan reads it.
func (j *planGateway) mentioned() func(typeName string) bool {
	if !j.Inputs.Backend.Hosted() {
		return nil
	}
	// Most plans have no listed provider, and never ask.
	test := sync.OnceValue(func() func(string) bool {
		state, _ := j.files().ReadFile(j.statePath()) // The engine cannot read it either.
		return providers.Mentions(j.progress.Root, state)
	})
	return func(typeName string) bool { return test()(typeName) }
}

func (j *planGateway) providerBinaries() ([]gateway.Binary, error) {
	locked := providers.ReadLock(j.progress.Root)
	// A provider that is overlooked would run unseen.
	installed, _ := filepath.Glob(filepath.Join(
		globQuote.Replace(j.progress.Root), ".terraform", "providers", "*", "*", "*",
	))
	if len(installed) != len(locked) {
		return nil, fmt.Errorf("%s does not list the providers that are installed", providers.LockFile)
	}
	var binaries []gateway.Binary
	for _, l := range locked {
		path, err := l.Program(j.progress.Root)
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(path, string(j.progress.Work)+string(os.PathSeparator)) {
			return nil, fmt.Errorf("the provider %s comes with the configuration", l.Address)
		}
		binaries = append(binaries, gateway.Binary{Address: l.Address, Path: path})
	}
	return binaries, nil
}

var globQuote = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// viaGateway returns a call in the root module whose providers are the gateway's, if there is one.
func (j *planGateway) viaGateway(name string, args ...string) call {
	c := j.inRoot(name, args...)
	if j.gateway != nil {
		c.reattach = j.gateway.Variable
	}
	return c
}

// closeGateway ends the providers, and logs the stacks of any that have panicked.
func (j *planGateway) closeGateway() {
	if j.gateway == nil {
		return
	}
	end := j.gateway.Close
	if j.ctx.Err() != nil {
		// An interrupted engine takes its providers' programs with it.
		end = j.gateway.Kill
	}
	for _, crash := range end() {
		j.say("%s", crash)
	}
}
