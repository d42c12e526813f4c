package release

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed" // for the makers' keys
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
)

const maxChecksums = 1 << 20

// The makers' public keys, as their own download clients (hc-install and tofudl) carry them.
var (
	//go:embed keys/hashicorp.asc
	hashicorpKey string
	//go:embed keys/opentofu.asc
	opentofuKey string
)

// trustedKeys returns the keys that may sign for binary. Neither maker may sign for the other.
func (c Config) trustedKeys(binary engine.Binary) (openpgp.EntityList, error) {
	own := opentofuKey
	if binary == engine.Terraform {
		own = hashicorpKey
	}
	keys, err := parseKeys(own)
	if err != nil {
		return nil, fmt.Errorf("read the built-in key: %w", err)
	}
	extra, err := readKeyFile(c.KeyFile)
	return append(keys, extra...), err
}

func readKeyFile(path string) (openpgp.EntityList, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.New(fault.Invalid, "cannot read the release key file: %v", err)
	}
	keys, err := parseKeys(string(text))
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s: %v; it should hold the output of `gpg --export --armor`", path, err)
	}
	return keys, nil
}

// parseKeys reads every armored block in text, where the library would stop after the first.
func parseKeys(text string) (openpgp.EntityList, error) {
	const begin = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	var keys openpgp.EntityList
	for _, block := range strings.Split(text, begin)[1:] {
		more, err := openpgp.ReadArmoredKeyRing(strings.NewReader(begin + block))
		if err != nil {
			return nil, fmt.Errorf("parse a public key: %w", err)
		}
		keys = append(keys, more...)
	}
	if len(keys) == 0 {
		return nil, errors.New("no OpenPGP public key")
	}
	return keys, nil
}

// signedArchive returns the name of the version's archive, and the digest that a trusted key vouches for.
// The name holds the version, so one release's signature cannot pass for another's.
func (f *finder) signedArchive(ctx context.Context, version string) (name string, checksum []byte, err error) {
	source := f.site.file(version, f.site.checksumsName(version))
	var checksums bytes.Buffer
	err = get(ctx, source, &checksums, maxChecksums, downloadPatience)
	if errors.Is(err, errMissing) {
		return "", nil, fmt.Errorf("%w (%w)", errNoRelease, err)
	}
	if err != nil {
		return "", nil, err
	}
	if err := f.checkSignature(ctx, version, checksums.Bytes()); err != nil {
		return "", nil, err
	}
	names := f.site.archiveNames(version)
	for _, name := range names {
		if sum, ok := findChecksum(checksums.String(), name); ok {
			return name, sum, nil
		}
	}
	return "", nil, fault.New(fault.Invalid, "%s has no checksum for %s; choose a version that is built for this platform",
		shown(source), names[0])
}

func (f *finder) checkSignature(ctx context.Context, version string, checksums []byte) error {
	keys, err := f.trustedKeys(f.binary)
	if err != nil {
		return err
	}
	name := f.site.checksumsName(version)
	rejected := errors.New("there is none")
	var unreachable error
	for _, suffix := range f.site.signatureSuffixes() {
		var signature bytes.Buffer
		switch err := get(ctx, f.site.file(version, name+suffix), &signature, maxChecksums, downloadPatience); {
		case err == nil:
			rejected = verify(keys, checksums, signature.Bytes())
			if rejected == nil {
				return nil
			}
		case !errors.Is(err, errMissing):
			unreachable = err
		}
	}
	if unreachable != nil {
		return unreachable
	}
	return fault.New(fault.Invalid,
		"%s has no valid signature (%v); if the mirror signs for itself, or the key has been renewed, "+
			"give the worker the public key with --release-key",
		shown(f.site.file(version, name)), rejected)
}

// verify returns nil if one of the keys made the signature while that key was valid: a release outlives the key
// that signed it. The keys are tried one by one, because the library stops at the first copy of a key,
// and a later copy may be the renewed one.
func verify(keys openpgp.EntityList, signed, signature []byte) error {
	accepted := false
	rejected := pgperrors.ErrUnknownIssuer
	for _, key := range keys {
		ring := openpgp.EntityList{key}
		sig, _, err := openpgp.VerifyDetachedSignature(ring, bytes.NewReader(signed), bytes.NewReader(signature), nil)
		switch {
		case errors.Is(err, pgperrors.ErrKeyRevoked):
			// If any copy of a key is revoked, an older copy without the revocation must not be trusted.
			return fmt.Errorf("check the signing key: %w", err)
		case err == nil, errors.Is(err, pgperrors.ErrKeyExpired) && validWhenSigned(ring, sig):
			accepted = true
		case !errors.Is(err, pgperrors.ErrUnknownIssuer):
			rejected = err
		}
	}
	if accepted {
		return nil
	}
	return rejected
}

// validWhenSigned reports whether a signature that has no fault but its key's expiry was made before that expiry.
func validWhenSigned(ring openpgp.EntityList, sig *packet.Signature) bool {
	if sig.SigExpired(time.Now()) {
		return false
	}
	return slices.ContainsFunc(ring.KeysByIdUsage(*sig.IssuerKeyId, packet.KeyFlagSign), func(key openpgp.Key) bool {
		self, _ := key.Entity.PrimarySelfSignature()
		primaryExpired := key.Entity.PrimaryKey.KeyExpired(self, sig.CreationTime)
		return !primaryExpired && !key.PublicKey.KeyExpired(key.SelfSignature, sig.CreationTime)
	})
}

// findChecksum reads the output of sha256sum.
func findChecksum(checksums, name string) ([]byte, bool) {
	for line := range strings.Lines(checksums) {
		if fields := strings.Fields(line); len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == name {
			sum, err := hex.DecodeString(fields[0])
			return sum, err == nil && len(sum) == sha256.Size
		}
	}
	return nil, false
}
