package enginelog_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"furrow/internal/terraform/enginelog"
)

func TestCloudErrorsAreTransient(t *testing.T) {
	for summary, want := range map[string]bool{
		"reading IAM Role (a): operation error IAM: GetRole, StatusCode: 400, api error Throttling: Rate exceeded": true,
		"reading EC2 Instance (i-1): api error RequestLimitExceeded: Request limit exceeded.":                      true,
		"Error when reading Bucket: googleapi: Error 403: Slow down, rateLimitExceeded":                            true,
		"retrieving Resource Group: Code=\"SubscriptionRequestsThrottled\"":                                        true,
		"retrieving Vault: unexpected status 429":                                                                  true,
		"first\n\nError: listing zones\n\nThe server said: Too Many\nRequests":                                     true,
		"creating VPC: api error VpcLimitExceeded: The maximum number of VPCs has been reached.":                   false,
		"reading Instance (i-0429): StatusCode: 403, RequestID: 429, InvalidClientTokenId":                         false,
		"Invalid provider configuration":                                                                           false,
		"No valid credential sources found":                                                                        false,
		"Error acquiring the state lock\n\nWarning: near the limit\n\nRate exceeded":                               false,
	} {
		if message, terminal, throttled := digest([]byte("Error: " + summary)).Failure(); message == "" || terminal ||
			throttled != want {
			t.Errorf("%q: got %q, terminal %t, throttled %t", summary, message, terminal, throttled)
		}
	}
}

func TestText(t *testing.T) {
	for line, want := range map[string]string{
		"plain":                "plain\n",
		"\n":                   "\n",
		`{"type":"not ours"}`:  `{"type":"not ours"}` + "\n",
		`{"@message":"cut off`: `{"@message":"cut off` + "\n",
		`{"@message":"OpenTofu","type":"version"}`:                                             "",
		`{"@message":"started","type":"action_start","hook":{"action":{"addr":"action.a.b"}}}`: "started\n",
		`{"@message":"","type":"outputs","outputs":{"o":{"action":"create"}}}`:                 "",
		`{"@message":"","type":"outputs","outputs":{"o":{"sensitive":true,"type":"string","value":"x"}}}`: "" +
			"\nOutputs:\n\no = <sensitive>\n",
	} {
		if got := enginelog.Text([]byte(line)); got != want {
			t.Errorf("%s reads %q, want %q", line, got, want)
		}
	}
}

func FuzzLog(f *testing.F) {
	f.Add("a.b: Creating...\n\nError: x\n\n  with a.b,\n  on main.tf line 1:\n   1: code\n\n" +
		strings.Repeat("long ", 200))
	f.Add(
		`{"@message":"","diagnostic":{"severity":"error","range":{},"snippet":{"values":[{}]}},` +
			`"hook":{"action":"create"},"type":"apply_start"}`,
	)
	f.Add(
		`{"@message":"","type":"outputs","outputs":{"o":{"type":["tuple",[["map","string"]]],"value":[{"a":"b\nc"},null]}}}`,
	)
	f.Fuzz(func(t *testing.T, log string) {
		d := digest([]byte(log))
		if message, _, _ := d.Failure(); utf8.RuneCountInString(message) > enginelog.MaxMessageLength {
			t.Errorf("the message is too long: %q", message)
		}
		if started := len(d.Started()); len(d.Unfinished()) > started || len(d.Completed()) > started {
			t.Error("more ended than started")
		}
		if got := text([]byte(log)); got != "" && !strings.HasSuffix(got, "\n") {
			t.Errorf("%q lacks its newline", got)
		}
	})
}
