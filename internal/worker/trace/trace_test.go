package trace

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"furrow/internal/core/run"
)

const v5 = "/tfplugin5.Provider/"

var local = Provider{Address: "example.test/a/local", Path: "/data/local", Digest: "abc", NeedsSchema: true}

func sample() *Trace {
	return &Trace{
		Work:         "/work/ws-1",
		Root:         "app",
		Patch:        []byte("tree"),
		StateVersion: "7",
		Providers:    []Provider{local},
		Instances:    []int{0, 0},
		Calls: []Call{
			{1, v5 + "Configure", []byte("a"), []byte("b"), 0}, {1, v5 + "ReadResource", []byte("c"), []byte("d"), 1},
		},
	}
}

func TestDecodeReadsOnlyWhatEncodeWrote(t *testing.T) {
	stored, err := Encode(sample())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode(stored); err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v, %v", got, err)
	}
	for i := range stored {
		if _, err := Decode(stored[:i]); err == nil {
			t.Errorf("the first %d bytes passed for a trace", i)
		}
		damaged := slices.Clone(stored)
		damaged[i] ^= 1
		if got, err := Decode(damaged); err == nil && !reflect.DeepEqual(got, sample()) {
			t.Errorf("damage to byte %d went unnoticed", i)
		}
	}
	stored[len(magic)] = 9
	if _, err := Decode(stored); err == nil || !strings.Contains(err.Error(), "has format 9") {
		t.Errorf("another version gave %v", err)
	}
}

func TestDecodeRefusesAnOversizeTraceBeforeUnpackingIt(t *testing.T) {
	stored, err := (&zstd.Header{
		HasFCS:           true,
		FrameContentSize: MaxSize + 1,
		WindowSize:       1 << 20,
	}).AppendTo(append([]byte(magic), version))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Decode(stored); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestPartsMustFitTogether(t *testing.T) {
	for name, spoil := range map[string]func(*Trace){
		"root outside the tree":      func(t *Trace) { t.Root = "../other" },
		"provider in the work dir":   func(t *Trace) { t.Providers[0].Path = t.Work + "/provider" },
		"instance of no provider":    func(t *Trace) { t.Instances[0] = 1 },
		"call of no instance":        func(t *Trace) { t.Calls[0].Instance = 2 },
		"call that waits for itself": func(t *Trace) { t.Calls[1].After = 2 },
	} {
		bad := sample()
		spoil(bad)
		if _, err := Encode(bad); err == nil {
			t.Errorf("%s was encoded", name)
		}
		if _, err := parse(bad.body()); err == nil {
			t.Errorf("%s was decoded", name)
		}
	}
}

func FuzzDecode(f *testing.F) {
	stored, _ := Encode(sample())
	f.Add(stored)
	f.Add(sample().body())
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, read := range []func([]byte) (*Trace, error){Decode, parse} {
			if first, err := read(data); err == nil {
				if second, err := parse(first.body()); err != nil || !reflect.DeepEqual(first, second) {
					t.Errorf("%+v came back as %+v, %v", first, second, err)
				}
			}
		}
	})
}

func TestRecorderKeepsOrderAndDropsRepeats(t *testing.T) {
	var r Recorder
	bare, first, second := r.Instance(local), r.Instance(local), r.Instance(local)
	begin := func(instance int, method, request string) func() {
		end := r.Begin(instance, v5+method, []byte(request))
		return func() { end(nil, nil) }
	}
	begin(bare, "GetSchema", "")()
	begin(bare, "ValidateResourceTypeConfig", "a")()
	begin(bare, "ValidateResourceTypeConfig", "unused")()
	begin(first, "Configure", "")()
	begin(second, "Configure", "")()
	slow := begin(first, "ReadResource", "slow")
	begin(first, "ValidateResourceTypeConfig", "a")()
	begin(first, "ValidateResourceTypeConfig", "a")()
	begin(second, "ValidateResourceTypeConfig", "a")()
	if _, miss := r.Trace(); miss == nil {
		t.Error("there is a trace while a call is open")
	}
	slow()
	begin(first, "PlanResourceChange", "last")()

	recorded, miss := r.Trace()
	if miss != nil {
		t.Fatal(miss)
	}
	var got []string
	for _, c := range recorded.Calls {
		got = append(
			got,
			fmt.Sprintf("%d %.8s(%s) after %d", c.Instance, strings.TrimPrefix(c.Method, v5), c.Request, c.After),
		)
	}
	want := []string{
		"0 Validate(unused) after 0", "1 Configur() after 1", "2 Configur() after 2",
		"1 Validate(a) after 3", "2 Validate(a) after 4", "1 ReadReso(slow) after 3", "1 PlanReso(last) after 6",
	}
	if !slices.Equal(got, want) || len(recorded.Providers) != 1 {
		t.Errorf("got %q of %d providers\nwant %q", got, len(recorded.Providers), want)
	}
}

func TestRecorderIsSpoiledByWhatCannotBeReplayed(t *testing.T) {
	for _, c := range []struct {
		method string
		err    error
		want   run.MissReason
	}{
		{"OpenEphemeralResource", nil, run.UnseenInput},
		{"ApplyResourceChange", nil, run.ReplayFailed},
		{"Stop", nil, run.ReplayFailed},
		{"NotInventedYet", nil, run.ReplayFailed},
		{"ReadResource", os.ErrClosed, run.ReplayFailed},
	} {
		var r Recorder
		r.Begin(r.Instance(local), v5+c.method, nil)(nil, c.err)
		if recorded, miss := r.Trace(); recorded != nil || miss.Reason != c.want {
			t.Errorf("%s gave %v, want %s", c.method, miss, c.want)
		}
	}
}
