package release

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"furrow/internal/testenv"
)

func TestKeyMustHaveBeenValidWhenItSigned(t *testing.T) {
	const (
		day  = 24 * time.Hour
		sums = "checksums"
	)
	made := time.Now().Add(-100 * day)
	onDay := func(n time.Duration) *packet.Config {
		return &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return made.Add(n * day) }}
	}
	key, err := openpgp.NewEntity("Maker", "", "maker@example.com", onDay(0))
	testenv.Must(t, err)
	sign := func(n time.Duration) []byte {
		var signature bytes.Buffer
		testenv.Must(t, openpgp.DetachSign(&signature, key, strings.NewReader(sums), onDay(n)))
		return signature.Bytes()
	}
	early, late := sign(5), sign(50)

	// lasting returns a copy of the key that expires after n days.
	lasting := func(n time.Duration) *openpgp.Entity {
		key.PrimaryIdentity().SelfSignature.KeyLifetimeSecs = new(uint32((n * day).Seconds()))
		var exported bytes.Buffer
		testenv.Must(t, key.SerializePrivate(&exported, onDay(0)))
		ring, err := openpgp.ReadKeyRing(&exported)
		testenv.Must(t, err)
		return ring[0]
	}
	expired, renewed, revoked := lasting(10), lasting(1000), lasting(10)
	testenv.Must(t, revoked.RevokeKey(packet.KeyCompromised, "", onDay(60)))

	for name, c := range map[string]struct {
		keys      openpgp.EntityList
		signature []byte
		want      error
	}{
		"signed before the expiry": {openpgp.EntityList{expired}, early, nil},
		"signed after the expiry":  {openpgp.EntityList{expired}, late, pgperrors.ErrKeyExpired},
		"renewed in a later copy":  {openpgp.EntityList{expired, renewed}, late, nil},
		"revoked in a later copy":  {openpgp.EntityList{renewed, revoked}, early, pgperrors.ErrKeyRevoked},
		"no key":                   {nil, early, pgperrors.ErrUnknownIssuer},
	} {
		if err := verify(c.keys, []byte(sums), c.signature); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if verify(openpgp.EntityList{expired}, []byte("other checksums"), early) == nil {
		t.Error("an expired key vouched for what it never signed")
	}
}
