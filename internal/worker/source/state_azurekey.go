package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// azureAccount is a storage account, as Resource Manager names it.
type azureAccount struct {
	subscription, group, name string
}

// listKey asks Resource Manager, at manager, for the account's key. The engines do the same unless
// use_azuread_auth is set, so an identity that can plan may have no role for reading blobs.
func (a azureAccount) listKey(
	ctx context.Context, manager string, identity azcore.TokenCredential, client *http.Client,
) (string, error) {
	manager = strings.TrimRight(manager, "/")
	token, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{manager + "/.default"}})
	if err != nil {
		return "", fmt.Errorf("sign in to Azure: %w", withoutURL(err))
	}
	address := fmt.Sprintf(
		"%s/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Storage/storageAccounts/%s"+
			"/listKeys?api-version=2023-01-01",
		manager, url.PathEscape(a.subscription), url.PathEscape(a.group), url.PathEscape(a.name),
	)
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, address, nil)
	if err != nil {
		return "", withoutURL(err)
	}
	r.Header.Set("Authorization", "Bearer "+token.Token)
	resp, err := client.Do(r)
	if err != nil {
		return "", withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", statusError(resp.StatusCode, "")
	}
	var listed struct {
		Keys []struct {
			Value string `json:"value"`
		} `json:"keys"`
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&listed)
	if err != nil || len(listed.Keys) == 0 {
		return "", errors.New("the answer holds no key")
	}
	return listed.Keys[0].Value, nil
}
