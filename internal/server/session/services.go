package session

import (
	"furrow/internal/server/account"
	"furrow/internal/server/usecase"
)

// Services are the use cases that this package calls.
type Services struct {
	*usecase.Config
	SignIn *account.SignIn
}
