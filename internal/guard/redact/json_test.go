package redact_test

import (
	"slices"
	"strings"
	"testing"
)

func TestJSON(t *testing.T) {
	const long = "correct horse battery"
	for _, c := range []struct {
		in, want string // want is empty if nothing changes
		secrets  []string
	}{
		{in: ` { "z" : "\u00e9\/\ud83d\ude00\ud83d", "max_tokens": 1.0e+3, "page_token": "abcdefghijklmnop", "a": ["token", "x"] }`},
		{in: `{"password":true,"token":null,"secret":"","cookie":"[secret]","api_key":"` + mask("x") + `"}`},
		{`{"z":1, "API-Key":"` + long + `","a":"\u00e9"}`, `{"z":1, "API-Key":"` + mask(long) + `","a":"\u00e9"}`, []string{long}},
		{`[{"a":{"pass\u0077ord":"x\"y"}}]`, `[{"a":{"pass\u0077ord":"[secret]"}}]`, []string{`x"y`}},
		{`{"token":1234,"n":5}`, `{"token":"[secret]","n":5}`, nil},
		{`{"credentials":{"u":"a","l":["b",2,false]},"u":"c"}`, `{"credentials":{"u":"[secret]","l":["[secret]","[secret]",false]},"u":"c"}`, []string{"a", "b"}},
		{`{"a":"` + long + `","secret":"` + long + `"}`, `{"a":"` + mask(long) + `","secret":"` + mask(long) + `"}`, []string{long}},
		{`{"` + held + `":` + quoted("\n"+awkward+"\t") + `}`, `{"` + mask(held) + `":"\n` + mask(awkward) + `\t"}`, nil},
		{`"\u0073` + tokens[0][1:] + `"`, `"` + mask(tokens[0]) + `"`, nil},
		{`{"pin":` + number + `}`, `{"pin":"` + mask(number) + `"}`, nil},
	} {
		in := []byte(c.in)
		got, secrets := redactor.JSON(in)
		if c.want == "" && &got[0] != &in[0] || c.want != "" && string(got) != c.want || !slices.Equal(secrets, c.secrets) {
			t.Errorf("JSON(%s)\n got %s %q\nwant %s %q", c.in, got, secrets, c.want, c.secrets)
		}
		checkArguments(t, c.in, []int{1})
	}
}

func TestBrokenArguments(t *testing.T) {
	for in, want := range map[string]string{
		`{"a":"b\u00`:                           `{"a":"b\u00`,
		`{"token":tr`:                           `{"token":tr`,
		`{"a":"b","password":"hunt`:             `{"a":"b","password":"[secret]`,
		`{"a":"` + held[:20]:                    `{"a":"` + mask(held[:20]),
		`{'password': 'it\'s', 'a': 'b'}`:       `{'password': '[secret]', 'a': 'b'}`,
		`{token: abc, a: b}`:                    `{token: "[secret]", a: b}`,
		`user=a&password=b&c=d`:                 `user=a&password="[secret]"&c=d`,
		"use " + tokens[0] + " " + mask("x"):    "use " + mask(tokens[0]) + " " + mask("x"),
		"say " + awkward:                        "say " + mask(awkward),
		`{"token":"abcdefghijkl","abcdefghijkl`: `{"token":"` + mask("abcdefghijkl") + `","` + mask("abcdefghijkl"),
	} {
		if got := redactor.Arguments(in); got != want {
			t.Errorf("Arguments(%s)\n got %s\nwant %s", in, got, want)
		}
		if got := feed(redactor.ArgumentStream(), in, []int{1}); got != want {
			t.Errorf("stream of %s\n got %s\nwant %s", in, got, want)
		}
	}
}

func TestArgumentStreamPassesTextAtOnce(t *testing.T) {
	s := keyed(held).ArgumentStream()
	for _, chunk := range []string{`{"content":"one, `, `two\t, `, strings.Repeat("three, ", 9)} {
		if got := s.Write(chunk); got != chunk {
			t.Errorf("Write(%q) = %q", chunk, got)
		}
	}
}
