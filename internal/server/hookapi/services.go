package hookapi

import (
	"furrow/internal/server/account"
	"furrow/internal/server/dispatch"
	"furrow/internal/server/usecase"
)

// Services are the use cases that this package calls.
type Services struct {
	*usecase.Config
	Dispatch *dispatch.Service
	Tokens   *account.Tokens
}
