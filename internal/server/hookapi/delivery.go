package hookapi

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"furrow/internal/server/httpx"
)

// delivery is one request from a git host.
type delivery struct {
	header http.Header
	// body is as it was sent, and payload is the JSON in it.
	body, payload []byte
	at            time.Time
}

func readDelivery(r *http.Request, now time.Time) (delivery, error) {
	body, err := httpx.ReadDocument(r.Body)
	d := delivery{header: r.Header, body: body, payload: body, at: now}
	// GitHub's default content type wraps the JSON in a form, as Gitea's can.
	if bytes.HasPrefix(body, []byte("payload=")) {
		form, _ := url.ParseQuery(string(body)) // A form that does not parse gives no payload, which is no event.
		d.payload = []byte(form.Get("payload"))
	}
	return d, err
}

// isPush reports whether a ref has moved. A request that names no event, as from a script, counts as a push.
func (d delivery) isPush() bool {
	event := cmp.Or(d.header.Get("X-Gitea-Event"), d.header.Get("X-GitHub-Event"), d.header.Get("X-Gitlab-Event"))
	return slices.Contains([]string{"", "push", "create", "delete", "Push Hook", "Tag Push Hook"}, event)
}

// signedWith reports whether the host has the secret. GitHub signs the body, and Gitea the JSON even when it sends a
// form. GitLab sends its secret token as it is, or signs with its signing token.
func (d delivery) signedWith(secret string) bool {
	has := func(name, want string) bool { return hmac.Equal([]byte(d.header.Get(name)), []byte(want)) }
	for _, signed := range [][]byte{d.body, d.payload} {
		signature := hex.EncodeToString(sign([]byte(secret), signed))
		if has("X-Hub-Signature-256", "sha256="+signature) || has("X-Gitea-Signature", signature) {
			return true
		}
	}
	return has("X-Gitlab-Token", secret) || d.hasStandardSignature(secret)
}

// clockTolerance is how far the time in a Standard Webhooks signature may be from the server's.
const clockTolerance = 5 * time.Minute

// hasStandardSignature checks a signature of the Standard Webhooks specification, which GitLab's signing token makes.
func (d delivery) hasStandardSignature(secret string) bool {
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		var err error
		key, err = base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(key) == 0 {
			return false
		}
	}
	timestamp := d.header.Get("Webhook-Timestamp")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || d.at.Sub(time.Unix(seconds, 0)).Abs() > clockTolerance {
		return false
	}
	signed := slices.Concat([]byte(d.header.Get("Webhook-Id")+"."+timestamp+"."), d.body)
	want := []byte("v1," + base64.StdEncoding.EncodeToString(sign(key, signed)))
	given := strings.Fields(strings.Join(d.header.Values("Webhook-Signature"), " "))
	return slices.ContainsFunc(given, func(signature string) bool { return hmac.Equal([]byte(signature), want) })
}

func sign(key, content []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(content)
	return mac.Sum(nil)
}
