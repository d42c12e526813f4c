package hcpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
)

func optionalTimestamp(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(timestamp(t))
}

func tokenResource(t protocol.APIToken) resource {
	description := &t.Description
	if t.Sole {
		description = nil
	}
	creator := related("users", t.CreatedByID)
	if strings.HasPrefix(t.CreatedByID, "team-") {
		creator = related("teams", t.CreatedByID)
	} else if name, ok := strings.CutPrefix(t.CreatedBy, "organization:"); ok {
		creator = related("organizations", name)
	}
	relationships := map[string]relationship{"created-by": creator}
	if t.Kind == access.KindTeam {
		relationships["team"] = related("teams", t.OwnerID)
	}
	return resource{Type: "authentication-tokens", ID: t.ID, Relationships: relationships, Attributes: struct {
		Description *string `json:"description"`
		CreatedAt   string  `json:"created-at"`
		ExpiredAt   *string `json:"expired-at"`
		LastUsedAt  *string `json:"last-used-at"`
		Token       string  `json:"token,omitempty"`
	}{description, timestamp(t.CreatedAt), optionalTimestamp(t.ExpiresAt), optionalTimestamp(t.LastUsedAt), t.Token}}
}

func tokenOwner(r *http.Request, kind access.Kind) (account.TokenOwner, error) {
	switch purpose := r.URL.Query().Get("token"); {
	case purpose == "audit-trails" && kind == access.KindOrganization:
		kind = access.KindAudit
	case purpose != "":
		return account.TokenOwner{}, unsupported("token=" + purpose)
	}
	return account.TokenOwner{Kind: kind, Ref: authz.Ref{Org: r.PathValue("org"), ID: r.PathValue("id")}}, nil
}

type tokenOptions struct {
	Description string    `json:"description"`
	ExpiredAt   time.Time `json:"expired-at"`
}

func (a api) createToken(kind access.Kind, sole bool) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		owner, err := tokenOwner(r, kind)
		var req request[tokenOptions]
		if err == nil && r.ContentLength != 0 {
			req, err = decode[tokenOptions](r)
		}
		if err != nil {
			return err
		}
		wanted := protocol.TokenRequest{
			Description: req.attributes.Description,
			ExpiresAt:   req.attributes.ExpiredAt,
			Sole:        sole,
		}
		if kind == access.KindTeam && !sole {
			if taken, err := a.refusedDescription(w, r, owner, wanted.Description); taken || err != nil {
				return err
			}
		}
		return answerWith(w, http.StatusCreated, tokenResource)(a.Tokens.CreateToken(r.Context(), caller(r), owner, wanted))
	}
}

// refusedDescription answers for a description that one of a team's tokens has, since HCP's clients
// tell them apart by it. go-tfe knows the refusal by its exact words.
func (a api) refusedDescription(
	w http.ResponseWriter, r *http.Request, owner account.TokenOwner, description string,
) (bool, error) {
	tokens, err := a.Tokens.Tokens(r.Context(), caller(r), owner)
	taken := slices.ContainsFunc(tokens, func(t protocol.APIToken) bool { return !t.Sole && t.Description == description })
	if taken {
		writeProblem(w, http.StatusUnprocessableEntity, "invalid attributes",
			"Validation failed: Description has already been taken")
	}
	return taken, err
}

// soleToken reads or revokes the token of a team or an organization that has no description, as the method says.
func (a api) soleToken(kind access.Kind) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		owner, err := tokenOwner(r, kind)
		if err != nil {
			return err
		}
		tokens, err := a.Tokens.Tokens(r.Context(), caller(r), owner)
		i := slices.IndexFunc(tokens, func(t protocol.APIToken) bool { return t.Sole })
		switch {
		case err != nil || i < 0:
			if err != nil {
				return err
			}
			return fault.New(fault.NotFound, "there is no such %s token", owner.Kind)
		case r.Method == http.MethodDelete:
			return answerEmpty(w, a.Tokens.RevokeToken(r.Context(), caller(r), tokens[i].ID))
		}
		return writeOne(w, http.StatusOK, tokenResource(tokens[i]))
	}
}

func (a api) listUserTokens(w http.ResponseWriter, r *http.Request) error {
	tokens, err := a.Tokens.Tokens(r.Context(), caller(r), account.TokenOwner{Kind: access.KindUser, Ref: byID(r)})
	if err != nil {
		return err
	}
	return writeAll(w, tokens, tokenResource)
}

func (a api) listTeamTokens(w http.ResponseWriter, r *http.Request) error {
	tokens, err := a.Tokens.TeamTokens(r.Context(), caller(r), r.PathValue("org"))
	field, descending := strings.CutPrefix(r.URL.Query().Get("sort"), "-")
	if err != nil {
		return err
	}
	if err := onlyFilters(r); err != nil {
		return err
	}
	if err := fault.OneOf(field, "team-name", "created-by", "expired-at", "last-used-at"); err != nil {
		return err
	}
	tokens = slices.DeleteFunc(tokens, func(t protocol.APIToken) bool { return !matchesQuery(r, t.Owner) })
	slices.SortStableFunc(tokens, func(a, b protocol.APIToken) int {
		switch field {
		case "created-by":
			return cmp.Compare(a.CreatedBy, b.CreatedBy)
		case "expired-at":
			return a.ExpiresAt.Compare(b.ExpiresAt)
		case "last-used-at":
			return a.LastUsedAt.Compare(b.LastUsedAt)
		}
		return 0 // They come by team.
	})
	if descending {
		slices.Reverse(tokens)
	}
	return writePage(w, pagingOf(r), pageOf(pagingOf(r), tokens), len(tokens), tokenResource)
}

func (a api) getToken(w http.ResponseWriter, r *http.Request) error {
	return answerWith(w, http.StatusOK, tokenResource)(a.Tokens.Token(r.Context(), caller(r), r.PathValue("id")))
}

func (a api) deleteToken(w http.ResponseWriter, r *http.Request) error {
	return answerEmpty(w, a.Tokens.RevokeToken(r.Context(), caller(r), r.PathValue("id")))
}
