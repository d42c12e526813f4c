package web

import (
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/pool"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
)

func (s settings) workers() (pane, error) {
	pools, err := s.service.Pools.Pools(s.Context(), s.caller, s.org.Name)
	if err != nil {
		return pane{}, err
	}
	workers, err := s.service.Pools.Workers(s.Context(), s.caller, s.org.Name)
	return pane{"Workers", workersPane(s, pools, workers)}, err
}

// poolHealth says whether a pool's jobs get done.
func poolHealth(p protocol.Pool) (tone, string) {
	switch {
	case p.Workers == 0 && p.Queued > 0:
		return toneBad, "No worker"
	case p.Workers == 0:
		return tonePlain, "No worker"
	case p.Queued > 0:
		return toneWarn, "Queueing"
	}
	return toneGood, "Ready"
}

// poolView is a pool, and what the visitor may see and do of it.
type poolView struct {
	protocol.Pool
	Heard  []protocol.Worker
	Tokens []protocol.PoolToken
	// Managed is whether they may manage its tokens. Those of the default pool are for site admins.
	Managed bool
}

func (v poolView) isDefault() bool { return v.Name == pool.DefaultName }

func (s settings) poolRef() authz.Ref {
	return authz.Ref{Org: s.org.Name, Name: s.PathValue("pool")}
}

func (s settings) pool() (pane, error) {
	p, err := s.service.Pools.Pool(s.Context(), s.caller, s.poolRef())
	if err != nil {
		return pane{}, err
	}
	workers, err := s.service.Pools.Workers(s.Context(), s.caller, s.org.Name)
	v := poolView{Pool: p.Pool, Managed: s.can(access.ManagePools), Heard: slices.DeleteFunc(workers,
		func(w protocol.Worker) bool {
			return w.Pool != p.Name
		})}
	if v.isDefault() {
		v.Managed = s.can(access.SiteAdmin)
	}
	if err == nil && v.Managed {
		v.Tokens, err = s.service.Pools.PoolTokens(s.Context(), s.caller, s.poolRef())
	}
	return pane{p.Name, poolPane(s, v)}, err
}

func (s settings) toPool(message string) outcome {
	return outcome{s.url(topicWorkers, s.PathValue("pool")), message}
}

func (s settings) createPool() (outcome, error) {
	p, err := s.service.Pools.CreatePool(s.Context(), s.caller, s.org.Name, protocol.PoolChange{
		Name:          new(s.text("name")),
		AllWorkspaces: new(s.checked("all")),
	})
	if err != nil {
		return outcome{To: s.url(topicWorkers)}, err
	}
	return outcome{s.url(topicWorkers, p.Name), "The pool is created. Make a token for its workers."}, nil
}

func (s settings) updatePool() (outcome, error) {
	_, err := s.service.Pools.UpdatePool(s.Context(), s.caller, s.poolRef(), protocol.PoolChange{
		AllWorkspaces: ifEdited(s, "all", s.checked), Projects: ifEdited(s, "projects", s.lines),
		Workspaces: ifEdited(s, "workspaces", s.lines), Excluded: ifEdited(s, "excluded", s.lines),
	})
	return s.toPool("The pool is saved."), missing(err)
}

func (s settings) deletePool() (outcome, error) {
	if err := s.service.Pools.DeletePool(s.Context(), s.caller, s.poolRef()); err != nil {
		return s.toPool(""), err
	}
	return outcome{s.url(topicWorkers), "The pool is deleted."}, nil
}

func (s settings) createPoolToken() (secret, error) {
	token, err := s.service.Pools.CreatePoolToken(
		s.Context(), s.caller, s.poolRef(), protocol.PoolTokenRequest{Description: s.text("description")},
	)
	return secret{
		Title:   "New worker token",
		About:   "It can take the jobs of the pool " + s.PathValue("pool") + ", with their secrets, and nothing else.",
		Value:   token.Token,
		Back:    s.toPool("").To,
		Use:     "Save it as the file `token` on the worker's machine, and run:",
		Command: "FURROW_URL=" + s.base + " FURROW_TOKEN=$(cat token) furrow worker --data /var/lib/furrow-worker",
	}, err
}

func (s settings) revokePoolToken() (outcome, error) {
	return s.toPool("The token is revoked."), s.service.Pools.RevokePoolToken(
		s.Context(), s.caller, s.poolRef(), s.PathValue("id"),
	)
}
