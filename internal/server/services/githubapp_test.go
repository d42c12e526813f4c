package services_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"furrow/internal/core/repository"
	"furrow/internal/core/workspace"
)

func TestAGitHubAppsKeyStaysOnTheServerAndItsTokenIsRenewed(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	keyText := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	eachWorld(t, func(t *testing.T, w *world) {
		var issued atomic.Int64
		github := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			_, err := jwt.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
				func(*jwt.Token) (any, error) { return &key.PublicKey, nil }, jwt.WithIssuer("7"), jwt.WithTimeFunc(w.Now))
			asked, _ := io.ReadAll(r.Body)
			if err != nil || r.URL.Path != "/api/v3/app/installations/8/access_tokens" ||
				strings.TrimSpace(string(asked)) != `{"permissions":{"contents":"read"}}` {
				out.WriteHeader(http.StatusUnauthorized)
				return
			}
			out.WriteHeader(http.StatusCreated)
			fmt.Fprintf(out, `{"token":"token-%d"}`, issued.Add(1))
		}))
		defer github.Close()
		putApp := func(id string) {
			w.putSecret("app", map[string]string{"appID": id, "installationID": "8", "privateKey": string(keyText)})
		}
		putApp("6")
		spec := repository.Spec{URL: github.URL + "/acme/infra.git", Secret: "app", Forge: repository.GitHub}
		must(t, w.tryApply(repositoryDocuments(spec)))
		w.turn(0)
		w.wantRepository(workspace.ReasonInvalidSecret, "answered 401")

		putApp("7")
		for i, wait := range []time.Duration{0, 29 * time.Minute, 2 * time.Minute} {
			w.turn(wait)
			w.wantRepository("")
			w.declare("a", module(fmt.Sprint(i)))
			got := w.plansAndApplies("a").GitCredentials[0].Credentials
			equal(t, "the credentials", got.Username+":"+got.Password, fmt.Sprint("x-access-token:token-", 1+i/2))
		}
	})
}
