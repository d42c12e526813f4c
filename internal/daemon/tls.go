//go:build unix

package daemon

import (
	"crypto/tls"
	"fmt"
	"os"

	"furrow/internal/core/plaintext"
)

func readKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := os.ReadFile(certFile)
	key, keyErr := os.ReadFile(keyFile)
	if certErr != nil {
		return tls.Certificate{}, certErr
	}
	if keyErr != nil {
		return tls.Certificate{}, keyErr
	}
	// What stands between PEM blocks need not be text.
	certText, _ := plaintext.Decode(cert)
	keyText, _ := plaintext.Decode(key)
	pair, err := tls.X509KeyPair([]byte(certText), []byte(keyText))
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("parse the key pair: %w", err)
	}
	return pair, nil
}
