package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// maxStack is as many lines of a panic as the engines keep.
	maxStack = 100
	// maxLine bounds a line that never ends.
	maxLine    = 1 << 20
	timeLayout = "2006-01-02T15:04:05.000Z0700"
)

var levels = []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "OFF"}

// providerLog does with a provider's standard error what an engine would: it keeps the stack of a
// panic, and passes on the lines that TF_LOG_PROVIDER or TF_LOG asks for.
type providerLog struct {
	name string
	// least is the index in levels of the least severe line to emit.
	least  int
	asJSON bool
	emit   func(line []byte)

	mu      sync.Mutex
	pending []byte
	stack   []string
}

func newProviderLog(name string, config Config) *providerLog {
	env := settings(config.Env)
	level := strings.ToUpper(cmp.Or(env["TF_LOG_PROVIDER"], env["TF_LOG"], "OFF"))
	// The engines take an unknown level for TRACE.
	l := &providerLog{
		name:   name,
		least:  max(0, slices.Index(levels, level)),
		asJSON: strings.EqualFold(env["TF_LOG"], "JSON"),
		emit:   config.Log,
	}
	if path := env["TF_LOG_PATH"]; path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(config.Dir, path)
		}
		// The run has chosen the path. The file is closed when it is collected.
		var file *os.File
		open := sync.OnceValue(func() error {
			return config.Sandbox.Do(func() (err error) {
				file, err = os.OpenFile(config.Sandbox.Outside(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
				return err
			})
		})
		l.emit = func(line []byte) {
			// The engine reports a file that cannot be opened.
			if open() == nil {
				_, _ = file.Write(append(line, '\n'))
			}
		}
	}
	return l
}

func (l *providerLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range bytes.Lines(data) {
		l.pending = append(l.pending, line...)
		if line[len(line)-1] == '\n' || len(l.pending) > maxLine {
			l.take(bytes.TrimSuffix(l.pending, []byte("\n")))
			l.pending = l.pending[:0]
		}
	}
	return len(data), nil
}

func (l *providerLog) take(line []byte) {
	panicking := l.stack != nil || bytes.HasPrefix(line, []byte("panic: ")) ||
		bytes.HasPrefix(line, []byte("fatal error: "))
	if panicking && len(l.stack) < maxStack && !bytes.HasPrefix(line, []byte(`{"@`)) {
		l.stack = append(l.stack, string(line))
	}
	if levels[l.least] == "OFF" {
		return
	}
	e := parseEntry(line)
	if slices.Index(levels, e.level) >= l.least {
		l.emit(e.format("provider."+l.name, l.asJSON))
	}
}

// crash returns what to tell the user if the provider has panicked, and otherwise "".
func (l *providerLog) crash() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stack == nil {
		return ""
	}
	return fmt.Sprintf("\nStack trace from the %s plugin:\n\n%s\n\nError: The %[1]s plugin crashed!\n\n"+
		"This is a bug in the provider. Send the stack trace to its maintainers.", l.name, strings.Join(l.stack, "\n"))
}

// entry is one line of a provider's log.
type entry struct {
	level, message string
	fields         map[string]json.RawMessage
}

// parseEntry reads a line of JSON as the provider SDKs write it. Any other is a message, whose level may come first.
func parseEntry(line []byte) entry {
	e := entry{level: "DEBUG"}
	if json.Unmarshal(line, &e.fields) != nil || json.Unmarshal(e.fields["@message"], &e.message) != nil {
		e.message = string(line)
		e.fields = nil
	}
	for _, level := range levels[:len(levels)-1] {
		if strings.EqualFold(string(e.fields["@level"]), `"`+level+`"`) ||
			e.fields == nil && strings.HasPrefix(e.message, "["+level+"]") {
			e.level = level
		}
	}
	maps.DeleteFunc(e.fields, func(name string, _ json.RawMessage) bool {
		return name == "@level" || name == "@message" || name == "@timestamp"
	})
	return e
}

func (e entry) format(module string, asJSON bool) []byte {
	now := time.Now()
	if asJSON {
		fields := map[string]json.RawMessage{}
		maps.Copy(fields, e.fields)
		for name, text := range map[string]string{
			"@level":     strings.ToLower(e.level),
			"@message":   e.message,
			"@module":    module,
			"@timestamp": now.Format(time.RFC3339Nano),
		} {
			fields[name], _ = json.Marshal(text) // Neither strings nor what has just been parsed can fail.
		}
		line, _ := json.Marshal(fields)
		return line
	}
	line := fmt.Appendf(nil, "%s %-7s %s: %s", now.Format(timeLayout), "["+e.level+"]", module, e.message)
	for i, name := range slices.Sorted(maps.Keys(e.fields)) {
		if i == 0 {
			line = append(line, ':')
		}
		// Values are decoded, because a secret is masked by its own text.
		value := string(e.fields[name])
		_ = json.Unmarshal(e.fields[name], &value)
		line = fmt.Appendf(line, " %s=%s", name, value)
	}
	return line
}
