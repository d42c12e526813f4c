package signed

import (
	"strconv"
	"strings"
	"time"
)

// urlLifetimes says how long each kind of URL works. The URL of a log must outlast the longest run.
var urlLifetimes = map[Purpose]time.Duration{UploadConfig: time.Hour, UploadState: time.Hour, ReadLog: 48 * time.Hour}

// URLSignature is the secret part of a signed URL. For a limited time it stands for an API token, in doing one thing
// with one object.
type URLSignature string

// NewURLSignature signs a purpose and the ID of an object on behalf of an API token.
func NewURLSignature(keys Keys, purpose Purpose, objectID, tokenID string, now time.Time) URLSignature {
	// The expiry moves in steps, so that reading a run twice gives the same document.
	lifetime := urlLifetimes[purpose]
	expiry := now.Add(lifetime).Truncate(lifetime / 60).Unix()
	terms := strconv.FormatInt(expiry, 10) + "." + tokenID
	return URLSignature(terms + "." + purpose.sign(keys, objectID+"/"+terms))
}

// Verify returns the ID of the API token that the signature stands for. It reports false if the signature has
// expired, or was made for another purpose or object.
func (s URLSignature) Verify(keys Keys, purpose Purpose, objectID string, now time.Time) (tokenID string, ok bool) {
	until, rest, _ := strings.Cut(string(s), ".")
	tokenID, signature, _ := strings.Cut(rest, ".")
	expiry, err := strconv.ParseInt(until, 10, 64)
	if err != nil || now.Unix() > expiry || !purpose.verify(keys, signature, objectID+"/"+until+"."+tokenID) {
		return "", false
	}
	return tokenID, true
}
