// Package password hashes passwords with Argon2id, a few at a time.
package password

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/argon2"

	"furrow/internal/core/fault"
)

// The cost is one of the settings that OWASP recommends. Each hash records its cost, so it can be raised.
const (
	memoryKiB = 19 << 10
	passes    = 2
	saltSize  = 16
	keySize   = 32
	costForm  = "$argon2id$v=19$m=%d,t=%d,p=1"
)

const (
	// Concurrency is how many hashes a process computes at once. Each uses 19 MiB.
	Concurrency = 2
	// maxWait is how long a request waits for its turn.
	maxWait = 10 * time.Second
)

var turns = make(chan struct{}, Concurrency)

type hash struct {
	memoryKiB, passes uint32
	salt, key         []byte
}

func fresh() hash {
	h := hash{memoryKiB: memoryKiB, passes: passes, salt: make([]byte, saltSize)}
	rand.Read(h.salt)
	return h
}

func (h hash) derive(ctx context.Context, password string) ([]byte, error) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
		return argon2.IDKey([]byte(password), h.salt, h.passes, h.memoryKiB, 1, keySize), nil
	case <-time.After(maxWait):
		return nil, fault.New(fault.RateLimited, "too many people are signing in at once; try again in a minute")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Hash returns the form in which a password is stored, a PHC string.
func Hash(ctx context.Context, password string) (string, error) {
	h := fresh()
	key, err := h.derive(ctx, password)
	if err != nil {
		return "", err
	}
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf(costForm+"$%s$%s", h.memoryKiB, h.passes, encode(h.salt), encode(key)), nil
}

// Matches reports whether stored is the hash of the password. An empty stored matches nothing,
// and takes as long to say so, which hides whether there is such a user.
func Matches(ctx context.Context, stored, password string) (bool, error) {
	h := fresh()
	if stored != "" {
		var err error
		h, err = parse(stored)
		if err != nil {
			return false, err
		}
	}
	key, err := h.derive(ctx, password)
	return err == nil && subtle.ConstantTimeCompare(key, h.key) == 1, err
}

func parse(stored string) (h hash, err error) {
	damaged := errors.New("a stored password hash is damaged")
	parts := strings.Split(stored, "$")
	if len(parts) != 6 {
		return h, damaged
	}
	var errs [3]error
	_, errs[0] = fmt.Sscanf(stored, costForm, &h.memoryKiB, &h.passes)
	h.salt, errs[1] = base64.RawStdEncoding.DecodeString(parts[4])
	h.key, errs[2] = base64.RawStdEncoding.DecodeString(parts[5])
	if errors.Join(errs[:]...) != nil || h.passes == 0 || len(h.key) != keySize {
		return h, damaged
	}
	return h, nil
}
