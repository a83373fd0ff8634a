package redact_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/redact"
)

func TestNamesInVariablesAreMaskedOnlyThere(t *testing.T) {
	for entry := range strings.FieldsSeq(`
		JWT_SECRET=process.env.JWT_SECRET JWT_SECRET=HS256 NPM_TOKEN=npm_token DB_PASSWORD=myapp_dev DB_PASSWORD=testdb DB_PASSWORD=python3
		DB_PASSWORD=graphql DB_PASSWORD=postgis DB_PASSWORD=utf-8 DB_PASSWORD=127.0.0.1 DB_PASSWORD=index.html DB_PASSWORD=пароль REDIS_AUTH=localhost:6379
		SECRET_KEY=src/config SECRET=application/json SECRET_KEY=django.contrib.auth.models.User STORAGE_KEY=app:user:settings
		AUTH_COOKIE=next-auth.session-token CSRF_TOKEN=X-CSRF-Token SSH_KEY=id_ed25519 TLS_KEY=certs/server API_AUTH=/login AUTH=auth0
		FORGOT_PASSWORD=/forgot-password OAUTH_TOKEN=https://oauth2.googleapis.com/token NEXT_AUTH=http://localhost:3000
		ENCRYPTION_KEY=aes-256-cbc MAP_KEY=getUserByIdAndName MODEL_KEY=gpt-4o-mini TOKEN=0x0000000000000000000000000000000000000000`) {
		name, value, _ := strings.Cut(entry, "=")
		r, code := withVariables(entry), `use("`+value+`")`
		if got := r.Text(code); got != code {
			t.Errorf("%s made code into %s", entry, got)
		}
		if got := r.Text(entry); got != name+"="+mask(value) {
			t.Errorf("%s itself became %s", entry, got)
		}
	}
}

func TestPasswordsThatPeopleMakeAreNotTakenForNames(t *testing.T) {
	for entry := range strings.FieldsSeq(`
		DB_PASSWORD=Admin.123 DB_PASSWORD=Welcome/2024 DB_PASSWORD=Admin@123 DB_PASSWORD=mysql123 DB_PASSWORD=summer2024 DB_PASSWORD=S3cret.pass
		DB_PASSWORD=correct.horse.battery.staple STRIPE_KEY=correct-horse-battery-staple API_KEY=prod/Xk39dLq0mZ APP_KEY=base64:Xk39dLq0mZ8a
		WEBHOOK_SECRET=https://hooks.example.com/api/service/a1B2c3D4e5F6g7H8i9`) {
		_, value, _ := strings.Cut(entry, "=")
		if got := withVariables(entry).Text("x " + value); strings.Contains(got, value) {
			t.Errorf("%s was not masked", entry)
		}
	}
}

func TestRandomKeysAreNotTakenForNames(t *testing.T) {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
	random := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		key := []byte("k")
		for range 15 + random.IntN(24) {
			key = append(key, alphabet[random.IntN(len(alphabet))])
		}
		if got := withVariables("STRIPE_KEY=" + string(key)).Text("x " + string(key)); !redact.HasMask(got) {
			t.Errorf("%s was not masked", key)
		}
	}
}

func TestNumbersInArgumentsKeepTheirDigits(t *testing.T) {
	const numbers = `"id":1311768467463790321,"price":1.10,"big":1e400,"zero":-0.0`
	got, _ := redactor.JSON([]byte(`{` + numbers + `,"note":"` + held + `"}`))
	if want := `{` + numbers + `,"note":"` + mask(held) + `"}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestMasksAreKnownWhenEscaped(t *testing.T) {
	got := redact.Masks(`sed 's/x/\[secret:0123abcd\]/' secret:name [secret:ffff0000]`)
	if !slices.Equal(got, []string{"[secret:0123abcd]", "[secret:ffff0000]"}) {
		t.Errorf("got %q", got)
	}
	for input, want := range map[string]bool{`{"password":"[secret]"}`: true, `{"code":"[secret]"}`: false, `{"password":"a"}`: false} {
		if redact.HasShortMask([]byte(input)) != want {
			t.Errorf("%s: want %v", input, want)
		}
	}
}

func TestSettingsAndPlaceholdersUnderASecretsNameAreNotMasked(t *testing.T) {
	for entry := range strings.FieldsSeq(`MASK_TOKEN=[MASK] SHORTCUT_KEY=Ctrl+K API_KEY=REPLACE_WITH_YOUR_KEY`) {
		if got := withVariables(entry).Text(entry); got != entry {
			t.Errorf("%s became %s", entry, got)
		}
	}
}
