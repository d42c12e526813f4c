package gateway

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"furrow/internal/worker/plugin"
)

// diagnosticsField is where an answer has its errors and warnings, in both protocols.
var diagnosticsField = map[plugin.Call]protowire.Number{
	plugin.GetSchema:          4,
	plugin.GetIdentitySchemas: 2,
	plugin.ValidateConfig:     2,
}

func diagnosed(call plugin.Call, answer []byte) bool {
	return len(plugin.Fields(answer, diagnosticsField[call])) > 0
}

// constant returns a schema from memory, or else from ask.
func (p *provider) constant(call plugin.Call, ask func() ([]byte, error)) ([]byte, error) {
	p.asking.Lock()
	defer p.asking.Unlock()
	memory := p.gateway.config.Memory
	name := fmt.Sprintf("%s-%x", call, sha256.Sum256([]byte(p.Path+"\x00"+outline(p.gateway.config.Env))))
	answer, ok := p.constants[call]
	if ok {
		return answer, nil
	}
	answer = memory.Recall(p.digest, name)
	if answer == nil {
		var err error
		answer, err = ask()
		if err != nil || diagnosed(call, answer) {
			return answer, err
		}
		memory.Keep(p.digest, name, answer)
	}
	if mentioned := p.gateway.config.Mentioned; call == plugin.GetSchema && p.listed && mentioned != nil {
		var emptied map[string]bool
		answer, emptied = narrow(answer, mentioned)
		p.emptied.Store(&emptied)
	}
	p.constants[call] = answer
	return answer, nil
}

// outline returns the parts of the environment that can change a schema, without secrets. A required argument
// becomes optional when a variable gives its default, and switches turn on experimental resources.
func outline(env []string) string {
	var b strings.Builder
	values := settings(env)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if on, err := strconv.ParseBool(values[name]); err == nil {
			fmt.Fprintf(&b, "%s=%t\n", name, on)
		} else if values[name] != "" {
			fmt.Fprintln(&b, name)
		}
	}
	return b.String()
}

// settings returns the variables that are meant for providers. Later entries win.
func settings(env []string) map[string]string {
	values := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "TF_VAR_") && name != "TMPDIR" && name != "TF_WORKSPACE" && name != "TF_CLI_CONFIG_FILE" {
			values[name] = value
		}
	}
	return values
}

// validate answers that a provider's configuration is valid if it has been before, and otherwise asks.
// The provider's own answer can hold secrets, and engines use only its diagnostics, so it is not kept.
func (p *provider) validate(request []byte, ask func() ([]byte, error)) ([]byte, error) {
	memory := p.gateway.config.Memory
	sum, err := memory.KeyedHash(request, fmt.Appendf(nil, "%q", settings(p.gateway.config.Env)))
	if err != nil {
		return ask()
	}
	// Hashes share 4,096 files, so that changing credentials cannot fill the disk.
	name := fmt.Sprintf("valid-%.3s", fmt.Sprintf("%x", sum))
	if bytes.Equal(memory.Recall(p.digest, name), sum) {
		return nil, nil
	}
	answer, err := ask()
	if err == nil && !diagnosed(plugin.ValidateConfig, answer) {
		memory.Keep(p.digest, name, sum)
	}
	return answer, err
}
