package signin_test

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
)

// The example of RFC 7636, appendix B.
const (
	verifier  = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
	challenge = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
	callback  = "http://localhost:10001/login"
)

func request(name, value string) url.Values {
	query := url.Values{
		"response_type": {"code"}, "client_id": {"terraform-cli"}, "redirect_uri": {callback},
		"code_challenge": {challenge}, "code_challenge_method": {"S256"}, "state": {"a&b"},
	}
	query.Set(name, value)
	return query
}

func TestOnlyTheAskerCanRedeem(t *testing.T) {
	a, err := signin.ParseAuthorization(request("", ""))
	if err != nil || a.Granted("c") != callback+"?code=c&state=a%26b" {
		t.Fatalf("%s, %v", a.Granted("c"), err)
	}
	for proof, want := range map[signin.Redemption]bool{
		{Client: signin.StockCLI, RedirectURI: callback, Verifier: verifier}:       true,
		{Client: signin.StockCLI, RedirectURI: callback, Verifier: challenge}:      false,
		{Client: signin.StockCLI, RedirectURI: callback}:                           false,
		{Client: signin.FurrowCLI, RedirectURI: callback, Verifier: verifier}:      false,
		{Client: signin.StockCLI, RedirectURI: callback + "2", Verifier: verifier}: false,
	} {
		if a.Accepts(proof) != want {
			t.Errorf("%+v: accepted is not %t", proof, want)
		}
	}
}

var badRedirects = []string{
	"", "https://example.com:1/login", "http://localhost/login", "http://localhost:0/", "http://localhost:65536/",
	"https://localhost:1/",
	"http://localhost.example.com:1/", "http://localhost:1@example.com/", "http://me@localhost:1/",
	`http://localhost:1\@example.com/`,
	"http://localhost:1/?to=x", "http://localhost:1/#", "http://127.0.0.2:1/", "javascript://localhost:1/",
	"//localhost:1/", "http://localhost:1/a b",
}

func TestBadAuthorizationsNameTheirParameter(t *testing.T) {
	for name, values := range map[string][]string{
		"response_type":         {"", "token"},
		"client_id":             {"", "other"},
		"code_challenge_method": {"", "plain"},
		"code_challenge":        {"", "short", challenge + "="},
		"state":                 {strings.Repeat("s", 513)},
		"scope":                 {"read"},
		"redirect_uri":          badRedirects,
	} {
		for _, value := range values {
			if _, err := signin.ParseAuthorization(request(name, value)); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s=%q gave %v", name, value, err)
			}
		}
	}
}

func FuzzCodesStayOnLoopback(f *testing.F) {
	for _, seed := range append([]string{callback, "http://127.0.0.1:5"}, badRedirects...) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, redirect string) {
		a, err := signin.ParseAuthorization(request("redirect_uri", redirect))
		if err != nil {
			return
		}
		u, err := url.Parse(a.Granted("c"))
		if err != nil || u.Scheme != "http" || u.Hostname() != "localhost" && u.Hostname() != "127.0.0.1" ||
			u.Query().Get("code") != "c" {
			t.Errorf("%q leads to %q", redirect, a.Granted("c"))
		}
	})
}

func TestPasswordRules(t *testing.T) {
	for password, want := range map[string]string{
		strings.Repeat("é", 12): "", strings.Repeat("é", 256): "", " with spaces ": "",
		strings.Repeat("é", 11): "too short", strings.Repeat("a", 257): "too long", "two\nlines of text": "one line",
		"not utf-8 \xff\xfe": "one line", "Ada.Lovelace": "user's name",
	} {
		if err := signin.CheckPassword("ada.lovelace", password); (err == nil) != (want == "") ||
			err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", password, err, want)
		}
	}
}

func TestOneClientHasOneCount(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"2001:db8::1", "2001:db8::ffff:2"}:      true,
		{"2001:db8::1", "2001:db8:0:1::1"}:       false,
		{"192.0.2.1", "::ffff:192.0.2.1"}:        true,
		{"192.0.2.1", "192.0.2.2"}:               false,
		{"::ffff:192.0.2.1", "::ffff:192.0.2.2"}: false,
	} {
		if got := signin.AddressLimit(
			netip.MustParseAddr(pair[0]),
		) == signin.AddressLimit(netip.MustParseAddr(pair[1])); got != same {
			t.Errorf("%s share a count: %t", pair, got)
		}
	}
}

func FuzzUserNamesAreValid(f *testing.F) {
	for _, seed := range []string{
		"", "Ada Lovelace", "ada@example.com", "..", "-x", "李", "invited:a", strings.Repeat("a", 200),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, claim string) {
		if err := ident.CheckName(signin.Identity{Name: claim}.UserName() + "-1000"); err != nil {
			t.Error(err)
		}
	})
}

func TestBrowsersCanReachEveryLoginPort(t *testing.T) {
	// These are the two highest of the Fetch standard's bad ports.
	if ports := signin.ServiceAt("").Ports; ports[0] <= 6697 || ports[1] >= 10080 || ports[0] >= ports[1] {
		t.Errorf("the ports are %v", ports)
	}
}
