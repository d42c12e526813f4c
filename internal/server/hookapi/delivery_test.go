package hookapi

import (
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestEachHostsSignatureIsAcceptedOnlyWithItsSecret(t *testing.T) {
	// The secret, the payload, the time and the last signature are the Standard Webhooks project's own example.
	const secret, payload = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`
	sent := time.Unix(1614265330, 0)
	standard := []string{
		"webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp", "1614265330",
		"webhook-signature", "v1,b2xkZXI= v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
	}
	form := "payload=" + url.QueryEscape(payload)
	signed := func(text string) string { return hex.EncodeToString(sign([]byte(secret), []byte(text))) }
	for name, c := range map[string]struct {
		body   string
		header []string
		late   time.Duration
		want   bool
	}{
		"GitHub's JSON":          {payload, []string{"X-Hub-Signature-256", "sha256=" + signed(payload)}, 0, true},
		"GitHub's form":          {form, []string{"X-Hub-Signature-256", "sha256=" + signed(form)}, 0, true},
		"Gitea's JSON":           {payload, []string{"X-Gitea-Signature", signed(payload)}, 0, true},
		"Gitea's form":           {form, []string{"X-Gitea-Signature", signed(payload)}, 0, true},
		"GitLab's secret token":  {payload, []string{"X-Gitlab-Token", secret}, 0, true},
		"GitLab's signing token": {payload, standard, time.Minute, true},
		"an old delivery":        {payload, standard, 6 * time.Minute, false},
		"another body":           {payload + " ", standard, 0, false},
		"no signature":           {payload, nil, 0, false},
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(c.body))
		for i := 0; i < len(c.header); i += 2 {
			r.Header.Set(c.header[i], c.header[i+1])
		}
		d, err := readDelivery(r, sent.Add(c.late))
		if err != nil || d.signedWith(secret) != c.want || d.signedWith("whsec_b3RoZXI=") {
			t.Errorf("%s: accepted is %v, and with another secret %v (%v)",
				name, d.signedWith(secret), d.signedWith("whsec_b3RoZXI="), err)
		}
	}
}
