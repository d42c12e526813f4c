//go:build unix

package daemon

import (
	"crypto/tls"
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
	return tls.X509KeyPair([]byte(certText), []byte(keyText))
}
