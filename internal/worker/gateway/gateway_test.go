package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"

	"furrow/internal/testenv"
	"furrow/internal/worker/plugin"
	"furrow/internal/worker/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig stands in for an engine.
type rig struct {
	*testing.T
	Config
	log string
}

func newRig(t *testing.T) *rig {
	temp := must(os.MkdirTemp("/tmp", "gateway"))
	t.Cleanup(func() { os.RemoveAll(temp) })
	log := filepath.Join(temp, "log")
	return &rig{T: t, log: log, Config: Config{
		Binaries: []Binary{{testenv.ProbeAddress, testenv.TestProvider(t).Path}},
		Dir:      t.TempDir(),
		Temp:     temp,
		Env:      []string{"TMPDIR=" + temp, "PROBE_LOG=" + log},
		Memory:   plugin.Memory(t.TempDir()),
	}}
}

// session opens a gateway, gives use one instance, and returns what the provider logged meanwhile.
func (r *rig) session(use func(*grpc.ClientConn)) (events []string) {
	os.Remove(r.log)
	g := must(Open(r.Context(), r.Config))
	defer g.Close()
	var entries map[string]reattach
	must(0, json.Unmarshal([]byte(strings.TrimPrefix(g.Variable(os.Getpid()), plugin.ReattachVariable+"=")), &entries))
	conn := must(grpc.NewClient("unix://"+entries[testenv.ProbeAddress].Addr.String,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(plugin.Codec{}))))
	defer conn.Close()
	use(conn)
	for _, e := range testenv.ProbeLog(r.T, r.log) {
		if e.Name != "StreamStdio" {
			events = append(events, e.Name)
		}
	}
	return events
}

func (r *rig) expect(use func(*grpc.ClientConn), want ...string) {
	r.Helper()
	if got := r.session(use); !slices.Equal(got, want) {
		r.Errorf("the provider logged %q, want %q", got, want)
	}
}

const v6 = plugin.Protocol(6)

func invoke(conn *grpc.ClientConn, call plugin.Call, request plugin.Message) (answer plugin.Message) {
	must(0, conn.Invoke(context.Background(), v6.Method(call), &request, &answer))
	return answer
}

// dynamic returns a field that holds a value as JSON.
func dynamic(number protowire.Number, value string) []byte {
	return nested(number, nested(2, []byte(value)))
}

func TestSchemasAreRemembered(t *testing.T) {
	r := newRig(t)
	ask := func(conn *grpc.ClientConn) {
		if !strings.Contains(string(invoke(conn, plugin.GetSchema, nil)), "probe_file") {
			t.Error("the schema lacks the provider's resource")
		}
	}
	r.expect(ask, "start", "GetProviderSchema")
	r.expect(ask)
	r.Env = append(r.Env, "TOKEN=one")
	r.expect(ask, "start", "GetProviderSchema")
	r.Env = append(r.Env, "TOKEN=two")
	r.expect(ask)

	r.Memory.KeepFacts(must(r.Memory.Digest(r.Binaries[0].Path)), plugin.Facts{Protocol: 6, SchemaOptional: false})
	r.expect(func(conn *grpc.ClientConn) {
		ask(conn)
		invoke(conn, plugin.Configure, dynamic(2, `{"directory":null}`))
	}, "start", "GetProviderSchema", "ConfigureProvider")
}

func TestUnmentionedTypesAreEmptiedAndRefused(t *testing.T) {
	r := newRig(t)
	r.Listed = []string{testenv.ProbeAddress}
	r.Mentioned = func(name string) bool { return name == "probe_read" }
	r.session(func(conn *grpc.ClientConn) {
		if schema := string(invoke(conn, plugin.GetSchema, nil)); !strings.Contains(schema, "probe_file") ||
			strings.Contains(schema, "secret") {
			t.Errorf("the schema is %q", schema)
		}
		request := plugin.Message(nested(typeNameField, []byte("probe_file")))
		if err := conn.Invoke(t.Context(), v6.Method("ReadResource"), &request, new(plugin.Message)); err == nil ||
			!strings.Contains(err.Error(), "withheld") {
			t.Errorf("reading a type without its schema gave %v", err)
		}
	})
}

func FuzzNarrow(f *testing.F) {
	f.Add(nested(resourcesField, append(nested(keyField, []byte("a")), nested(valueField, []byte{8, 1})...)))
	f.Add([]byte{0x10, 1, 0x1a, 9})
	f.Fuzz(func(t *testing.T, schema []byte) {
		if same, _ := narrow(schema, func(string) bool { return true }); !slices.Equal(same, schema) {
			t.Errorf("%q became %q", schema, same)
		}
		if empty, _ := narrow(schema, func(string) bool {
			return false
		}); len(plugin.Fields(empty, resourcesField)) != len(plugin.Fields(schema, resourcesField)) {
			t.Errorf("%q lost a type", schema)
		}
	})
}

func TestValidityIsRememberedOnlyIfListed(t *testing.T) {
	r := newRig(t)
	validations := func(config string) int {
		events := r.session(func(conn *grpc.ClientConn) { invoke(conn, plugin.ValidateConfig, dynamic(1, config)) })
		return len(slices.DeleteFunc(events, func(e string) bool { return e != "ValidateProviderConfig" }))
	}
	const valid, invalid = `{"directory":"hunter2"}`, `{"nonsense":1}`
	got := []int{validations(valid), validations(valid)}
	r.Listed = []string{testenv.ProbeAddress}
	got = append(got, validations(valid), validations(valid), validations(invalid), validations(invalid))
	r.Env = append(r.Env, "TOKEN=hunter2")
	got = append(got, validations(valid))
	if !slices.Equal(got, []int{1, 1, 1, 0, 1, 1, 1}) {
		t.Errorf("the provider validated %v times", got)
	}
	for _, path := range must(filepath.Glob(filepath.Join(string(r.Memory), "*", "*"))) {
		if strings.Contains(string(must(os.ReadFile(path))), "hunter2") {
			t.Errorf("%s holds the secret", path)
		}
	}
}

func TestStreamsPassAndSpoilTheTrace(t *testing.T) {
	r := newRig(t)
	r.Recorder = &trace.Recorder{}
	want := []string{"a", "b", "c"}
	for _, name := range want {
		must(0, os.WriteFile(filepath.Join(r.Dir, name), nil, 0o600))
	}
	var got []string
	r.session(func(conn *grpc.ClientConn) {
		invoke(conn, plugin.Configure, dynamic(2, `{"directory":"."}`))
		list := must(conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, v6.Method("ListResource")))
		must(0, list.SendMsg(new(plugin.Message(append(nested(1, []byte("probe_file")), dynamic(2, "{}")...)))))
		for {
			var event plugin.Message
			err := list.RecvMsg(&event)
			if errors.Is(err, io.EOF) {
				return
			}
			for _, name := range plugin.Fields(must(event, err), 2) {
				got = append(got, string(name))
			}
		}
	})
	if _, miss := r.Recorder.Trace(); !slices.Equal(got, want) || miss == nil {
		t.Errorf("listed %q, want %q; the miss is %v", got, want, miss)
	}
}

func TestOpenRefusesWhatIsNoProvider(t *testing.T) {
	r := newRig(t)
	r.Binaries = append(r.Binaries, Binary{"furrow.test/furrow/broken", filepath.Join(r.Dir, "broken")})
	must(0, os.WriteFile(r.Binaries[1].Path, []byte("#!/bin/sh\necho hello\nexec sleep 600\n"), 0o700))
	if _, err := Open(t.Context(), r.Config); err == nil ||
		!strings.Contains(err.Error(), "furrow/broken: start the provider") {
		t.Errorf("Open gave %v", err)
	}
}

func FuzzProviderLog(f *testing.F) {
	f.Add([]byte(`{"@level":"warn","@message":"m","k":"v"}`+"\n[ERROR] e\npanic: p\nnull\n"), "warn")
	f.Add([]byte("text\n{\"@message\":1}\n"), "json")
	f.Fuzz(func(t *testing.T, output []byte, level string) {
		l := newProviderLog("p", Config{Env: []string{"TF_LOG=" + level}, Log: func(line []byte) {
			if strings.EqualFold(level, "json") && !json.Valid(line) || !strings.Contains(string(line), "provider.p") {
				t.Errorf("logged %q", line)
			}
		}})
		must(l.Write(output))
	})
}
