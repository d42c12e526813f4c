package store

import (
	"strings"
	"testing"

	"furrow/internal/testenv"
)

func TestAFailedConnectionSaysWhyOnOneLine(t *testing.T) {
	t.Parallel()
	// Without sslmode, the driver tries twice.
	good := strings.TrimSuffix(testenv.Postgres(t), "?sslmode=disable")
	for address, want := range map[string]string{
		good + "x": "x\"; create it",
		strings.Replace(good, "furrow@", "nobody:hunter2@", 1):       `role "nobody" does not exist; check the user`,
		"postgres://furrow:hunter2@" + testenv.FreeAddr(t) + "/test": "connection refused; start it",
	} {
		_, opened := Open(t.Context(), address, keyOf(1))
		_, found := OpenExisting(t.Context(), address, keyOf(1))
		for _, err := range []error{opened, found, Load(t.Context(), address, 1, now, nil)} {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") ||
				strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v, want %s", address, err, want)
			}
		}
	}
}
