package signed

import (
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/signin"
	"furrow/internal/server/seal"
)

// ring signs with its newest key.
type ring struct{ all *seal.Ring }

func (r ring) Key() *seal.Key   { return r.all.Newest() }
func (r ring) Keys() *seal.Ring { return r.all }

var (
	oldKey = seal.NewKey([32]byte{1})
	newKey = seal.NewKey([32]byte{2})
	now    = time.Unix(1_800_000_000, 0)
	ann    = access.User{ID: "user-1", PasswordHash: "hash"}
)

func TestTokensKeepTheirFormatsAndWorkWhileTheirKeyIsKept(t *testing.T) {
	digest := func(purpose, claim string) string { return oldKey.Digest(purpose, []byte(claim)) }
	run := "furrow_run_job-1_" + digest("furrow_run_", "job-1/lease")
	task := "furrow_task_" + digest("task-token", "result-1")
	device := "1800000001_device-1." + digest("sign-in device", "1800000001_device-1 user-1 hash")
	for kept, keys := range map[bool]ring{true: {seal.NewRing(oldKey, newKey)}, false: {seal.NewRing(newKey)}} {
		accepted := map[string]bool{
			"run token":     IsRunToken(run) && RunTokenJob(run) == "job-1" && VerifyRunToken(keys, run, "lease"),
			"task token":    VerifyTaskToken(keys, task, "result-1"),
			"device cookie": VerifyDeviceCookie(keys, device, ann, now),
		}
		for name, purpose := range map[string]Purpose{
			"upload-config": UploadConfig, "upload-state": UploadState, "read-log": ReadLog,
		} {
			signature := URLSignature("1800000000.at-1." + digest(name, "object-1/1800000000.at-1"))
			tokenID, ok := signature.Verify(keys, purpose, "object-1", now)
			accepted[name] = ok && tokenID == "at-1"
		}
		for name, got := range accepted {
			if got != kept {
				t.Errorf("%s: accepted is %t, while the key being kept is %t", name, got, kept)
			}
		}
	}
}

func TestATokenAllowsOnlyWhatItWasMadeFor(t *testing.T) {
	keys := ring{seal.NewRing(newKey)}
	url := NewURLSignature(keys, UploadState, "sv-1", "at-1", now)
	opens := func(purpose Purpose, id string, after time.Duration) bool {
		_, ok := url.Verify(keys, purpose, id, now.Add(after))
		return ok
	}
	run := NewRunToken(keys, "job-1", "lease")
	task := NewTaskToken(keys, "job-1/lease")
	_, runSignature := splitRunToken(run)
	device := NewDeviceCookie(keys, ann, now)
	for _, tc := range []struct {
		what      string
		got, want bool
	}{
		{"a URL", opens(UploadState, "sv-1", 59*time.Minute), true},
		{"an expired URL", opens(UploadState, "sv-1", 61*time.Minute), false},
		{"a URL for another purpose", opens(UploadConfig, "sv-1", 0), false},
		{"a URL for another object", opens(UploadState, "sv-2", 0), false},
		{"a run token", VerifyRunToken(keys, run, "lease"), true},
		{"a run token of another lease", VerifyRunToken(keys, run, "later"), false},
		{"a task token", VerifyTaskToken(keys, task, "job-1/lease"), true},
		{"a task token of another result", VerifyTaskToken(keys, task, "other"), false},
		{"a run's signature as a task token", VerifyTaskToken(keys, taskTokenPrefix+runSignature, "job-1/lease"), false},
		{"a device cookie", VerifyDeviceCookie(keys, device, ann, now), true},
		{"an expired device cookie", VerifyDeviceCookie(keys, device, ann, now.Add(signin.DeviceLife)), false},
		{"a device cookie of another password", VerifyDeviceCookie(keys, device, access.User{ID: ann.ID}, now), false},
	} {
		if tc.got != tc.want {
			t.Errorf("%s: accepted is %t, want %t", tc.what, tc.got, tc.want)
		}
	}
}
