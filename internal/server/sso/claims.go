package sso

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"furrow/internal/core/fault"
	"furrow/internal/core/signin"
)

// claims are named by the operator, so their shape is not known here.
type claims map[string]json.RawMessage

// find returns a claim. A name that no claim has may be a path, such as realm_access.roles.
func (c claims) find(name string) json.RawMessage {
	if value, ok := c[name]; ok {
		return value
	}
	var inner claims
	if head, rest, ok := strings.Cut(name, "."); ok && json.Unmarshal(c[head], &inner) == nil {
		return inner.find(rest)
	}
	return nil
}

func (c claims) text(name string) (value string) {
	_ = json.Unmarshal(c.find(name), &value) // A claim of another type is as good as none.
	return value
}

// list reads a claim that is an array of strings, or one string.
func (c claims) list(name string) (values []string, err error) {
	if one := c.text(name); one != "" {
		return []string{one}, nil
	}
	if raw := c.find(name); raw != nil && string(raw) != `""` && json.Unmarshal(raw, &values) != nil {
		return nil, fmt.Errorf("the claim %q is not a list of strings; name another with --oidc-groups-claim", name)
	}
	return values, nil
}

func (p *Provider) identify(
	ctx context.Context, found *oidc.Provider, token *oidc.IDToken, tokens *oauth2.Token,
) (signin.Identity, error) {
	id := signin.Identity{Issuer: p.Issuer, Subject: token.Subject}
	name := cmp.Or(p.NameClaim, "preferred_username")
	groups := cmp.Or(p.GroupsClaim, "groups")
	var c claims
	if err := token.Claims(&c); err != nil {
		return id, fmt.Errorf("read the ID token: %w", err)
	}
	// Entra ID does this beyond 200 groups. To read it as no groups would take the user off every team.
	if c.find("_claim_names."+groups) != nil {
		return id, fault.New(fault.Forbidden,
			"the identity provider left out your groups, because they are too many; "+
				"its admin can have it send only those assigned to Furrow")
	}
	// Some providers keep their ID tokens small, and tell the rest when asked. Entra ID, which is known by its
	// tenant's ID, has nothing more to tell, and its user info may be out of reach.
	complete := c.find(groups) != nil && c.find(name) != nil && c["email_verified"] != nil
	fromEntra := c["tid"] != nil && c["ver"] != nil
	if !complete && !fromEntra && found.UserInfoEndpoint() != "" {
		info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil {
			// The error quotes the provider's answer, which may quote the access token.
			cause := strings.ReplaceAll(err.Error(), tokens.AccessToken, "(token)")
			id.InfoError = errors.New("ask for the user's claims: " + cause)
			id.GroupsUnknown = c.find(groups) == nil
		} else if err := c.addInfo(info, token.Subject); err != nil {
			return id, err
		}
	}
	id.Name = c.text(name)
	id.Email = c.text("email")
	id.EmailVerified = c.isTrue("email_verified")
	if c["email_verified"] == nil {
		// Entra ID says instead that the owner of the address's domain has been verified.
		id.EmailVerified = c.isTrue("xms_edov")
	}
	var err error
	id.Groups, err = c.list(groups)
	if err != nil {
		return id, err
	}
	return id, id.Check()
}

// isTrue reads a boolean claim, which Amazon Cognito and Entra ID may send as a string.
func (c claims) isTrue(name string) bool {
	return string(c[name]) == "true" || c.text(name) == "true" || c.text(name) == "1"
}

// addInfo adds the claims that only the user info has.
func (c claims) addInfo(info *oidc.UserInfo, subject string) error {
	var more claims
	if info.Subject != subject || info.Claims(&more) != nil {
		return errors.New("the provider's user info is not that of the ID token's subject")
	}
	// The verification of one email address says nothing of a different address.
	for _, verdict := range []string{"email_verified", "xms_edov"} {
		if c.text("email") == "" {
			delete(c, verdict)
		} else if c.text("email") != more.text("email") {
			delete(more, verdict)
		}
	}
	if c.text("email") == "" {
		delete(c, "email")
	}
	for key, value := range more {
		if c[key] == nil {
			c[key] = value
		}
	}
	return nil
}
