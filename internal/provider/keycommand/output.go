package keycommand

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// key is what a command printed.
type key struct {
	value   string
	expires time.Time // expires is zero if the end is not known.
}

// parse reads a bare key, or the JSON in which OAuth servers and the clouds' tools give one.
// Its errors never quote the output.
func parse(output string, now time.Time) (k key, err error) {
	k.value = strings.TrimSpace(strings.TrimPrefix(output, "\ufeff"))
	if strings.HasPrefix(k.value, "{") {
		if k, err = parseJSON(k.value, now); err != nil {
			return key{}, err
		}
	}
	// A query of JSON prints its answer in quotes unless it is told not to.
	k.value = strings.TrimPrefix(strings.Trim(k.value, `"`), "Bearer ")
	if k.value == "" || strings.ContainsFunc(k.value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return key{}, errors.New("it must print only the key, as one word on one line; anything else belongs on stderr")
	}
	if k.expires.IsZero() {
		k.expires = jwtExpiry(k.value)
	}
	return k, nil
}

func parseJSON(text string, now time.Time) (key, error) {
	var wire struct {
		OAuth     string      `json:"access_token"`
		Azure     string      `json:"accessToken"`
		Token     string      `json:"token"`
		ExpiresIn json.Number `json:"expires_in"`
		ExpiresOn json.Number `json:"expires_on"`
	}
	err := json.Unmarshal([]byte(text), &wire)
	k := key{value: cmp.Or(wire.OAuth, wire.Azure, wire.Token)}
	if err != nil || k.value == "" {
		return k, errors.New("its JSON must have access_token, accessToken or token, and may have expires_in or expires_on in seconds")
	}
	if at, err := wire.ExpiresOn.Float64(); err == nil {
		k.expires = time.Unix(int64(at), 0)
	} else if seconds, err := wire.ExpiresIn.Float64(); err == nil {
		k.expires = time.Unix(now.Unix()+int64(seconds), 0) // This goes by the wall clock, which runs on while the machine sleeps.
	}
	return k, nil
}

// jwtExpiry gives the zero time for anything but a JWT that says when it ends.
func jwtExpiry(token string) time.Time {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	var claims struct{ Exp float64 }
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Exp <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Exp), 0)
}
