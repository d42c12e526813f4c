package server

import (
	"furrow/internal/server/api"
	"furrow/internal/server/hcpapi"
	"furrow/internal/server/hookapi"
	"furrow/internal/server/oauthapi"
	"furrow/internal/server/services"
	"furrow/internal/server/session"
	"furrow/internal/server/web"
	"furrow/internal/server/workerapi"
)

func nativeServices(all *services.All) api.Services {
	return api.Services{
		Config:        &all.Config,
		Documents:     all.Documents,
		Mend:          all.Mend,
		Operations:    all.Operations,
		Organizations: all.Organizations,
		Pools:         all.Pools,
		Runs:          all.Runs,
		SignIn:        all.SignIn,
		States:        all.States,
		Teams:         all.Teams,
		Tokens:        all.Tokens,
		Users:         all.Users,
		Variables:     all.Variables,
		Views:         all.Views,
		Workspaces:    all.Workspaces,
	}
}

func hcpServices(all *services.All) hcpapi.Services {
	return hcpapi.Services{
		Config:        &all.Config,
		Operations:    all.Operations,
		Organizations: all.Organizations,
		Policies:      all.Policies,
		Pools:         all.Pools,
		Runs:          all.Runs,
		States:        all.States,
		Teams:         all.Teams,
		Tokens:        all.Tokens,
		Users:         all.Users,
		Variables:     all.Variables,
		Views:         all.Views,
		Workspaces:    all.Workspaces,
	}
}

func hookServices(all *services.All) hookapi.Services {
	return hookapi.Services{
		Config:   &all.Config,
		Dispatch: all.Dispatch,
		Tokens:   all.Tokens,
	}
}

func oauthServices(all *services.All) oauthapi.Services {
	return oauthapi.Services{
		Config: &all.Config,
		SignIn: all.SignIn,
		Tokens: all.Tokens,
	}
}

func sessionServices(all *services.All) session.Services {
	return session.Services{
		Config: &all.Config,
		SignIn: all.SignIn,
	}
}

func webServices(all *services.All) web.Services {
	return web.Services{
		Config:        &all.Config,
		Documents:     all.Documents,
		Operations:    all.Operations,
		Organizations: all.Organizations,
		Pools:         all.Pools,
		Runs:          all.Runs,
		SignIn:        all.SignIn,
		States:        all.States,
		Teams:         all.Teams,
		Tokens:        all.Tokens,
		Users:         all.Users,
		Variables:     all.Variables,
		Views:         all.Views,
		Workspaces:    all.Workspaces,
	}
}

func workerServices(all *services.All) workerapi.Services {
	return workerapi.Services{
		Config:     &all.Config,
		Dispatch:   all.Dispatch,
		Operations: all.Operations,
		Tokens:     all.Tokens,
	}
}
