package signed

import (
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
)

// NewDeviceCookie returns the cookie that marks a browser in which the user has given the right password.
// It covers the password's hash, and so ends when the password changes.
func NewDeviceCookie(keys Keys, user access.User, now time.Time) string {
	terms := strconv.FormatInt(now.Add(signin.DeviceLife).Unix(), 10) + "_" + ident.New("device")
	return terms + "." + forDevice.sign(keys, deviceClaim(terms, user))
}

// VerifyDeviceCookie reports whether a cookie was made for the user's present password, and has not expired.
func VerifyDeviceCookie(keys Keys, cookie string, user access.User, now time.Time) bool {
	terms, signature, _ := strings.Cut(cookie, ".")
	until, _, _ := strings.Cut(terms, "_")
	expiry, err := strconv.ParseInt(until, 10, 64)
	return err == nil && now.Unix() < expiry && forDevice.verify(keys, signature, deviceClaim(terms, user))
}

func deviceClaim(terms string, user access.User) string {
	return terms + " " + user.ID + " " + user.PasswordHash
}
