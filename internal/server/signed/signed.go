// Package signed makes and checks the tokens that are signed instead of stored, so that every server of a cluster
// can check them: signed URLs, run tokens, task tokens and device cookies. Each signature covers a purpose, so a token
// of one kind is never accepted as another.
//
// Tokens stay in use across an upgrade, so their formats and purposes must not change.
package signed

import "furrow/internal/server/seal"

// Keys are the keys of a server. A *store.Store has them.
type Keys interface {
	// Key returns the key that signs.
	Key() *seal.Key
	// Keys returns every key whose signatures are accepted, so that a rotation ends no token.
	Keys() *seal.Ring
}

// Purpose says what a signature allows.
type Purpose string

// The purposes of signed URLs.
const (
	UploadConfig Purpose = "upload-config"
	UploadState  Purpose = "upload-state"
	ReadLog      Purpose = "read-log"
)

// The purposes of the other tokens.
const (
	forRun    Purpose = "furrow_run_"
	forTask   Purpose = "task-token"
	forDevice Purpose = "sign-in device"
)

func (p Purpose) sign(keys Keys, claim string) string {
	return keys.Key().Digest(string(p), []byte(claim))
}

func (p Purpose) verify(keys Keys, signature, claim string) bool {
	return keys.Keys().Signed(signature, string(p), []byte(claim))
}
