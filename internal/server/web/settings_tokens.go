package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/signin"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
	"furrow/internal/server/session"
)

const day = 24 * time.Hour

// lifeField chooses how long a token lasts.
func lifeField() (input, []option) {
	return input{Name: "days", Label: "Expires", Value: strconv.Itoa(int(signin.DefaultTokenLife / day))},
		[]option{{"1", "In a day"}, {"7", "In 7 days"}, {"30", "In 30 days"}, {"90", "In 90 days"}, {"365", "In a year"}}
}

func postedLife(r *http.Request) (time.Duration, error) {
	days := r.PostFormValue("days")
	_, options := lifeField()
	offered := slices.ContainsFunc(options, func(o option) bool { return o.Value == days })
	n, err := strconv.Atoi(days)
	if err != nil || !offered {
		return 0, fault.New(fault.Invalid, "choose when the token expires")
	}
	return time.Duration(n) * day, nil
}

// tokensView is the tokens that the visitor may manage.
type tokensView struct {
	Own []protocol.APIToken
	// Shared are those of teams and of the organization.
	Shared []protocol.APIToken
	// Owners are whom a new token may be for, each as a kind, and for a team its ID.
	Owners []option
}

func (s settings) tokens() (p pane, err error) {
	v := tokensView{Owners: []option{{string(access.KindUser), "You"}}}
	v.Own, err = s.service.Tokens.Tokens(s.Context(), s.caller, account.TokenOwner{Kind: access.KindUser})
	if err == nil && s.org.ID != "" {
		err = s.addSharedTokens(&v)
	}
	return pane{"Tokens", tokensPane(s, v)}, err
}

func (s settings) addSharedTokens(v *tokensView) error {
	teams, err := s.service.Teams.Teams(s.Context(), s.caller, s.org.Name)
	if err != nil {
		return err
	}
	for _, team := range teams {
		if team.Manageable || team.MembersManageTokens && slices.Contains(s.caller.Teams, team.ID) {
			v.Owners = append(v.Owners, option{string(access.KindTeam) + " " + team.ID, "The team " + team.Name})
		}
	}
	v.Shared, err = s.service.Tokens.TeamTokens(s.Context(), s.caller, s.org.Name)
	if err != nil || !s.can(access.OrgOwner) {
		return err
	}
	for _, o := range []option{
		{string(access.KindOrganization), "The organization"}, {string(access.KindAudit), "Reading the audit log"},
	} {
		tokens, err := s.service.Tokens.Tokens(s.Context(), s.caller, account.TokenOwner{
			Kind: access.Kind(o.Value),
			Ref:  authz.Ref{Org: s.org.Name},
		})
		if err != nil {
			return err
		}
		v.Owners = append(v.Owners, o)
		v.Shared = append(v.Shared, tokens...)
	}
	return nil
}

func (s settings) createToken() (secret, error) {
	made := secret{Title: "New token", Back: s.url(topicTokens)}
	kind, id, _ := strings.Cut(s.text("owner"), " ")
	owner := account.TokenOwner{Kind: access.Kind(kind), Ref: authz.Ref{Org: s.org.Name, ID: id}}
	if !slices.Contains([]access.Kind{
		access.KindUser, access.KindTeam, access.KindOrganization, access.KindAudit,
	}, owner.Kind) {
		return made, fault.New(fault.Invalid, "choose whom the token is for")
	}
	life, err := postedLife(s.Request)
	if err != nil {
		return made, err
	}
	token, err := s.service.Tokens.CreateToken(s.Context(), s.caller, owner, protocol.TokenRequest{
		Description: s.text("description"),
		ExpiresAt:   s.service.Now().Add(life),
	})
	made.Value = token.Token
	made.About = "For " + tokenOwner(token) + ", until " + token.ExpiresAt.Format("January 2, 2006") + "."
	made.Use = "Give it to `furrow` as `FURROW_TOKEN`, or to `tofu` and `terraform` in a `credentials` block."
	if owner.Kind == access.KindUser {
		made.Use = made.Use + " Or run this, and paste it:"
		made.Command = "furrow login " + s.base + " --with-token"
	}
	return made, err
}

func tokenOwner(t protocol.APIToken) string {
	switch t.Kind {
	case access.KindUser:
		return t.Owner
	case access.KindAudit:
		return "the audit log"
	}
	return string(t.Kind) + " " + t.Owner
}

func (s settings) revokeToken() (outcome, error) {
	return outcome{
		session.LocalPath(s.text("back")), "The token is revoked.",
	}, s.service.Tokens.RevokeToken(s.Context(), s.caller, s.PathValue("id"))
}
