package workerapi

import (
	"furrow/internal/server/account"
	"furrow/internal/server/dispatch"
	"furrow/internal/server/operations"
	"furrow/internal/server/usecase"
)

// Services are the use cases that this package calls.
type Services struct {
	*usecase.Config
	Dispatch   *dispatch.Service
	Operations *operations.Service
	Tokens     *account.Tokens
}
