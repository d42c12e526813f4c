package cli

import (
	"cmp"
	"crypto/tls"
	"os"
	"strings"

	"furrow/internal/core/plaintext"
)

// readText reads a file as any editor may have saved it.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return plaintext.Decode(data)
}

func readKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := os.ReadFile(certFile)
	key, keyErr := os.ReadFile(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	// What stands between PEM blocks need not be text.
	certText, _ := plaintext.Decode(cert)
	keyText, _ := plaintext.Decode(key)
	return tls.X509KeyPair([]byte(certText), []byte(keyText))
}

// environmentToken returns FURROW_TOKEN, less the byte-order mark and line end that $(cat FILE) may leave on it.
func environmentToken() string {
	return strings.TrimFunc(os.Getenv("FURROW_TOKEN"), func(c rune) bool { return c <= ' ' || c > '~' })
}
