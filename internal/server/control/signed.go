package control

import (
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/fault"
)

// Grant is the secret part of a signed URL. It allows one thing with one object, for a time.
type Grant string

// Purpose is what a Grant allows.
type Purpose string

// The purposes. A log's grant must outlast the longest run.
const (
	UploadConfig Purpose = "upload-config"
	UploadState  Purpose = "upload-state"
	ReadLog      Purpose = "read-log"
)

var grantLifetimes = map[Purpose]time.Duration{UploadConfig: time.Hour, UploadState: time.Hour, ReadLog: 48 * time.Hour}

// Grant signs a purpose and an ID, for a caller whose right to it has been checked.
func (s *Service) Grant(purpose Purpose, id string) Grant {
	// The expiry moves in steps, so that reading a run twice gives the same document.
	lifetime := grantLifetimes[purpose]
	return s.sign(purpose, id, s.Now().Add(lifetime).Truncate(lifetime/60).Unix())
}

func (s *Service) sign(purpose Purpose, id string, expiry int64) Grant {
	prefix := strconv.FormatInt(expiry, 10)
	return Grant(prefix + "." + s.store.Key().Digest(string(purpose), []byte(id+"/"+prefix)))
}

// CheckGrant returns an error unless the grant was made for this purpose and ID, and is still good.
func (s *Service) CheckGrant(g Grant, purpose Purpose, id string) error {
	prefix, digest, _ := strings.Cut(string(g), ".")
	expiry, err := strconv.ParseInt(prefix, 10, 64)
	if err != nil || !s.store.Keys().Signed(digest, string(purpose), []byte(id+"/"+prefix)) || s.Now().Unix() > expiry {
		return fault.New(fault.Forbidden, "this URL is not valid, or has expired; ask the API for a new one")
	}
	return nil
}
