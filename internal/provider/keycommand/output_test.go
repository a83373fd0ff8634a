package keycommand

import (
	"encoding/base64"
	"testing"
	"time"
)

func TestAKeyIsReadAsToolsPrintIt(t *testing.T) {
	jwt := "eyJ." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":5000}`)) + ".x"
	for output, want := range map[string]key{
		"abc\n": {value: "abc"}, "\ufeffabc\r\n": {value: "abc"}, "\"abc\"\n": {value: "abc"}, "Bearer abc": {value: "abc"},
		jwt: {jwt, time.Unix(5000, 0)},
		`{"access_token": "abc", "expires_in": 3599}`:                         {"abc", time.Unix(4599, 0)},
		"{\n\"accessToken\": \"abc\",\n\"expires_on\": \"7000\", \"a\": 1}\n": {"abc", time.Unix(7000, 0)},

		"Updates are available.\nabc": {}, "abc\x1b[0m": {}, `{"error": "abc"}`: {}, `{"token": "a\r\nb"}`: {}, `""`: {},
	} {
		got, err := parse(output, time.Unix(1000, 0))
		if got.value != want.value || !got.expires.Equal(want.expires) || (err != nil) != (want.value == "") {
			t.Errorf("%q gives %+v (%v), want %+v", output, got, err, want)
		}
	}
}
