package config_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/settings/config"
)

func TestOAuthAsOtherAgentsWriteIt(t *testing.T) {
	const id, secret, back = "a-long-public-client-id", "short", "http://localhost:8080/callback"
	for written, want := range map[string]config.OAuth{
		`"oauth": {"clientId": "${ID}", "callbackPort": 8080, "scopes": "a b"}`:                                      {ClientID: id, RedirectURL: back, Scopes: []string{"a", "b"}},
		`"auth": {"CLIENT_ID": "${env:ID}", "CLIENT_SECRET": "short", "scopes": ["a"]}`:                              {ClientID: id, ClientSecret: secret, Scopes: []string{"a"}},
		`"oauth": {"enabled": true, "client_id": 12345678901234567890, "redirectUri": "` + back + `", "scope": "a"}`: {ClientID: "12345678901234567890", RedirectURL: back, Scopes: []string{"a"}},
		`"oauth": false`:              {Off: true},
		`"oauth": {"enabled": false}`: {Off: true},
		`"auth": "oauth"`:             {},
		`"oauth": null`:               {},
	} {
		cfg, err := loadServers(t, `{"s": {"url": "https://mcp.invalid", `+written+`}}`, "ID="+id)
		if err != nil {
			t.Fatal(err)
		}
		got := cfg.Servers[0].OAuth
		if len(got.Scopes) == 0 {
			got.Scopes = nil
		}
		if !reflect.DeepEqual(got, want) || len(cfg.Warnings) > 0 {
			t.Errorf("%s gave %+v, %q", written, got, cfg.Warnings)
		}
		if slices.Contains(cfg.Secrets, id) || slices.Contains(cfg.Secrets, secret) != (want.ClientSecret != "") {
			t.Errorf("%s has the secrets %q", written, cfg.Secrets)
		}
	}
}

func TestOAuthMistakesAreNamed(t *testing.T) {
	for written, want := range map[string]string{
		`{"callbackPort": 70000}`:                              "callbackPort must be from 1 to 65535",
		`{"clientSecret": "x"}`:                                "needs a clientId",
		`{"clientId": "${UNSET}"}`:                             "UNSET is not set",
		`{"grantType": "password"}`:                            `grantType is "password"`,
		`{"grantType": "client_credentials", "clientId": "a"}`: "a clientSecret or privateKey",
		`{"scopes": 5}`:                                        "a JSON number where none belongs",
	} {
		cfg, err := loadServers(t, `{"s": {"url": "https://mcp.invalid", "oauth": `+written+`}}`)
		if err != nil || !strings.Contains(fmt.Sprint(cfg.Warnings), want) {
			t.Errorf("%s gave %q, %v", written, cfg.Warnings, err)
		}
	}
}

func TestTrustFromWhenAHelperWasIgnoredDoesNotCoverIt(t *testing.T) {
	for extra, want := range map[string]string{
		`"headers": {}`:           "",
		`"headersHelper": "true"`: config.Untrusted,
		`"oauth": {"clientId": "a", "clientSecret": "\u0024{WORD}"}`: config.Untrusted,
	} {
		home, dir := t.TempDir(), t.TempDir()
		path, text := filepath.Join(dir, ".mcp.json"), `{"s": {"url": "https://mcp.invalid", `+extra+`}}`
		sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
		record := filepath.Join(home, "trusted", sum(path))
		for name, content := range map[string]string{path: text, record: sum(text)} {
			if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
				t.Fatal(err)
			} else if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		cfg, err := config.Load(config.Paths{Home: home, Config: home}, config.Env{"WORD=x"}, dir)
		if err != nil || cfg.Servers[0].Off != want {
			t.Fatalf("%s gave %+v, %v", extra, cfg.Servers, err)
		}
		if shown := fmt.Sprint(cfg.Projects); strings.Contains(extra, "WORD") && !strings.Contains(shown, "it is given your WORD") {
			t.Errorf("the person is shown %s", shown)
		}
	}
}
