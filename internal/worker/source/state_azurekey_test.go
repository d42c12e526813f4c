package source

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// scopeAsToken is an identity whose token says what it was asked for.
type scopeAsToken struct{}

func (scopeAsToken) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: options.Scopes[0]}, nil
}

func TestAStorageAccountsKeyIsListedThroughResourceManager(t *testing.T) {
	mux := http.NewServeMux()
	manager := httptest.NewServer(mux)
	defer manager.Close()
	mux.HandleFunc("POST /subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/ours/listKeys",
		func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "Bearer "+manager.URL+"/.default" {
				fmt.Fprint(w, `{"keys":[{"keyName":"key1","value":"a2V5"}]}`)
			}
		})
	key, err := azureAccount{"s", "g", "ours"}.listKey(t.Context(), manager.URL+"/", scopeAsToken{}, manager.Client())
	if key != "a2V5" || err != nil {
		t.Errorf("got %q, %v", key, err)
	}
	_, err = azureAccount{"s", "g", "theirs"}.listKey(t.Context(), manager.URL, scopeAsToken{}, manager.Client())
	if err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("for another account: %v", err)
	}
}
