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
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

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
			return nil, err
		}
		keys = append(keys, more...)
	}
	if len(keys) == 0 {
		return nil, errors.New("no OpenPGP public key")
	}
	return keys, nil
}

// signedChecksum returns the digest that a trusted key vouches for as that of the version's archive.
// The archive's name holds the version, so one release's signature cannot pass for another's.
func (f *finder) signedChecksum(ctx context.Context, version string) ([]byte, error) {
	source := f.site.file(version, f.site.checksumsName(version))
	var checksums bytes.Buffer
	if err := get(ctx, source, &checksums, maxChecksums, downloadPatience); err != nil {
		return nil, err
	}
	if err := f.checkSignature(ctx, version, checksums.Bytes()); err != nil {
		return nil, err
	}
	sum, ok := findChecksum(checksums.String(), f.site.archiveName(version))
	if !ok {
		return nil, fault.New(fault.Invalid, "%s has no checksum for %s; choose a version that is built for this platform", shown(source), f.site.archiveName(version))
	}
	return sum, nil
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
			if _, rejected = openpgp.CheckDetachedSignature(keys, bytes.NewReader(checksums), &signature, nil); rejected == nil {
				return nil
			}
		case !errors.Is(err, errMissing):
			unreachable = err
		}
	}
	if unreachable != nil {
		return unreachable
	}
	return fault.New(fault.Invalid, "%s has no valid signature (%v); if the mirror signs for itself, give the worker its public key",
		shown(f.site.file(version, name)), rejected)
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
