package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// FuzzCookie requires both halves of a sign-in, as they were signed.
func FuzzCookie(f *testing.F) {
	a := Access{Token: "dummy-token"}
	const live, expired = "99999999999-A", "1-A"
	value, header := live+"."+a.sign("cookie", live), a.sign("csrf", live)
	cookie := a.cookieName() + "=" + value
	f.Add(cookie, header)
	f.Add("a=b; "+a.cookieName()+"=x; "+cookie, header)
	f.Add(cookie, a.sign("cookie", live))
	f.Add(a.cookieName()+"="+expired+"."+a.sign("cookie", expired), a.sign("csrf", expired))
	f.Fuzz(func(t *testing.T, cookies, csrf string) {
		r := httptest.NewRequest(http.MethodGet, "/v1/sessions", nil)
		r.Header.Set("Cookie", cookies)
		r.Header.Set(csrfHeader, csrf)
		if in := a.signedIn(r); in && (csrf != header || !strings.Contains(cookies, value)) || !in && csrf == header && cookies == cookie {
			t.Fatalf("signed in: %v", in)
		}
	})
}

// FuzzDepth compares the count of nesting with a JSON decoder's, on each side of the limit.
func FuzzDepth(f *testing.F) {
	f.Add([]byte(`{"a\"[":["\\",{"b":"]]"}],"c":[]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		depth, deepest, tokens := 0, 0, json.NewDecoder(bytes.NewReader(data))
		tokens.UseNumber()
		for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
			switch token {
			case json.Delim('['), json.Delim('{'):
				depth++
			case json.Delim(']'), json.Delim('}'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		if !json.Valid(data) || deepest > maxDepth {
			t.Skip()
		}
		within := append(bytes.Repeat([]byte("["), maxDepth-deepest), data...)
		if tooDeep(within) || !tooDeep(append([]byte("["), within...)) {
			t.Fatalf("its depth is %d", deepest)
		}
	})
}
