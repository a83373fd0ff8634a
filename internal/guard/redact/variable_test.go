package redact_test

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/guard/redact"
)

func TestIsCredential(t *testing.T) {
	credentials := []string{
		"GH_TOKEN=x1", "AWS_SECRET_ACCESS_KEY=/K7/e", "AWS_ACCESS_KEY_ID=dummy", "AWS_SESSION_TOKEN=dummy", "STRIPE_KEY=dummy", "PGPASSWORD=1234",
		"DB_PASS=postgres", "MYSQL_PWD=abc", "SSHPASS=abc", "GITHUB_PAT=abc", "GH_TOKEN_WORK=abc1", "API_KEY2=abc", "SECRET_KEY_BASE=abc",
		"TF_TOKEN_app_terraform_io=abc", "TF_VAR_dbPassword=abc", "npm_config__auth=abc", "npm_config_//r.test/:_authToken=abc",
		"ORG_GRADLE_PROJECT_signingKey=abc", "AWS_BEARER_TOKEN_BEDROCK=abc", "CI_JOB_JWT=abc", "BW_SESSION=abc", "OP_SESSION_my=abc",
		"BUNDLE_GEMS__ACME__COM=me:abc", `DOCKER_AUTH_CONFIG={"auths":{}}`, `COMPOSER_AUTH={"a":1}`, `GOOGLE_CREDENTIALS={"type":"x"}`,
		"INNOCENT=" + tokens[0], "DATABASE_URL=postgres://app:p@ss!w0rd@db/app", "REDIS_URL=redis://:abc@cache", "https_proxy=http://me:pw1@proxy:3128",
		"REMOTE=https://0123456789abcdef0123@git.test/a", "SENTRY_DSN=https://0123456789abcdef0123@sentry.test/1",
		"SLACK_WEBHOOK_URL=https://hooks.test/services/T0/B0/a1B2c3D4e5F6g7H8i9", "STORAGE=AccountName=a;AccountKey=abc123==", "ODBC=Server=a;Pwd=abc123",
		"JAVA_OPTS=-Xmx1g -Dhttp.proxyPassword=abc123", "FEED=https://a.test/?access_token=abc123", "HEADERS=Authorization: Basic YTpi",
		"MYSQL_DSN=app:Xk39dLq0mZ@tcp(db:3306)/app", "CONN=app:a/b@c1@unix(/run/db)/app", "CONN=app:Xk39@/app", "CONN=app:Xk39@db:5432", "CONN=app:Xk39@db/app",
		"URL=postgres://app:ab/cd12@db/app", "URL=postgres://app:12/cd@db/app", "URL=https://me:/b1@h.test/a", "PGPASS=abc", "DBPWD=abc", "APP_PASSCODE=1234",
		"STRIPE_KEY=anything-long", "S3_KEY=a1B2/c3D4e5", "COSMOS_PRIMARY_KEY=a1B2c3D4==", "DB_PASSWORD_REPLICA=swordfish", "SMTP_PASSWORD=correct.horse.key",
		"OTEL_EXPORTER_OTLP_HEADERS=x-team=Ab12Cd34Ef56Gh78Ij90Kl",
	}
	ordinary := []string{
		"TOKENIZERS_PARALLELISM=false", "KEYMAP=us", "GIT_AUTHOR_NAME=Pat", "SSH_AUTH_SOCK=/tmp/ssh-a/agent.1", "MAX_TOKENS=4096", "PWD=/w", "OLDPWD=/",
		"TOKEN_LIMIT=4096", "MAX_TOKEN=4096", "DB_PASSWORD_FILE=pw", "TOKEN_URL=https://a.test/token", "KEYTIMEOUT=20", "MONKEY=banana", "BYPASS=a",
		"GOOGLE_APPLICATION_CREDENTIALS=/key.json", "SSH_KEY=~/.ssh/id", "CACHE_KEY=linux-go", "GPG_KEY=A035C8C19219BA821ECEA86B64E628F8D684696D",
		"STRIPE_PUBLISHABLE_KEY=pk_1", "GIT_CONFIG_KEY_0=user.name", "NPM_CONFIG_ALWAYS_AUTH=true", "SSH_ASKPASS=ksshaskpass", "XAUTHORITY=x",
		"PYTHON_KEYRING_BACKEND=keyring.backends.null", "GCM_CREDENTIAL_STORE=gpg", "PASSWORD_STORE_DIR=store", "SECRET_NAME=prod/db", "GOAUTH=netrc",
		"GITHUB_SHA=0123456789abcdef0123456789abcdef01234567", "DATABASE_URL=postgres://postgres:postgres@localhost/app", "REPO=ssh://git@git.test/a",
		"LS_COLORS=di=01;34:*.key=01;35:*.token=38;5", "PATH=/opt/token:/bin", "BUNDLE_BUILD__PG=--with-pg=a:b", "SUBJECT=fix token: refresh", "GH_TOKEN=",
		"PRIMARY_KEY=id", "S3_KEY=uploads/a.csv", "TOKEN_CLASSIFICATION_MODEL=bert-base", "TEST_TOKEN_DECIMALS=18", "TOKEN_REFRESH_MARGIN=30s",
		"TOKEN_SPLITTER=white-space", "ACCESS_TOKEN_VALIDITY=86400000", "PASSWORD_HASHER=bcrypt", "CSRF_TOKEN_COOKIE=accessToken", "SUDO_ASKPASS=ask",
		"TO=mailto:me@h.test", "IMAGE=node:20@sha256:12ab", "DEP=npm:a@1.0", "DEP=github:a/b@fix/c", "URL=https://h.test:8443/@scope/a", "URL=https://h.test/a:b@c",
		"URL=http://[::1]:80/@a", "URL=postgres://db:5432/app?user=me@h.test", "REPO=git@h.test:a/b", "CONN=root:root@tcp(localhost:3306)/app",
	}
	for want, entries := range map[bool][]string{true: credentials, false: ordinary} {
		for _, entry := range entries {
			if name, value, _ := strings.Cut(entry, "="); redact.IsCredential(name, value) != want {
				t.Errorf("%s: want %v", entry, want)
			}
		}
	}
}

func withVariables(entries ...string) *redact.Redactor {
	var variables []redact.Variable
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		variables = append(variables, redact.Variable{Name: name, Value: value, Lead: name + "="})
	}
	return keyed().WithVariables(variables, func(secret string) bool { return secret == "flowershop" })
}

func TestSecretsOfVariables(t *testing.T) {
	const random = "f3A9c71bE2d4e58a90b1C2d3e4f5a6b7"
	for _, c := range []struct{ entry, text, want string }{
		{"DB_PASSWORD=hunter2", "DB_PASSWORD=hunter2 -phunter2", "DB_PASSWORD=«hunter2» -p«hunter2»"},
		{"DB_PASSWORD=a!1b", "'a!1b' a%211b", "'«a!1b»' «a%211b»"},
		{"DB_PASSWORD=qzkwvhxpj", `qzkwvhxpj, qzkwvhxpjes, my_qzkwvhxpj, \nqzkwvhxpj`, `«qzkwvhxpj», qzkwvhxpjes, my_qzkwvhxpj, \n«qzkwvhxpj»`},
		{"POSTGRES_PASSWORD=inventory", "POSTGRES_PASSWORD=inventory // inventory", "POSTGRES_PASSWORD=«inventory» // inventory"},
		{"VITE_STORAGE_TOKEN=authToken", "VITE_STORAGE_TOKEN=authToken; const authToken", "VITE_STORAGE_TOKEN=«authToken»; const authToken"},
		{"ACCESS_TOKEN_VALIDITY=86400000", "ACCESS_TOKEN_VALIDITY=86400000", "ACCESS_TOKEN_VALIDITY=86400000"},
		{"DB_PASSWORD=correct horse battery staple", "a correct horse battery staple", "a «correct horse battery staple»"},
		{"DB_PASSWORD=${OTHER:-Fallb4ck}", "a Fallb4ck", "a «Fallb4ck»"},
		{"DSN=app:Xk39dLq0mZ@tcp(db:3306)/app", "app:Xk39dLq0mZ@tcp(db:3306)/app", "app:«Xk39dLq0mZ»@tcp(db:3306)/app"},
		{"URL=postgres://app:p#ss/w@rd9@db/app", "postgres://app:p#ss/w@rd9@db/app", "postgres://app:«p#ss/w@rd9»@db/app"},
		{"CONN=Password=hunter2;Token=swordfish", "CONN=Password=hunter2;Token=swordfish", "CONN=Password=«hunter2»;Token=«swordfish»"},
		{"SESSION_COOKIE=sessionid", "SESSION_COOKIE=sessionid; get(sessionid)", "SESSION_COOKIE=«sessionid»; get(sessionid)"},
		{"PIN_SECRET=739204", "739204 17392041", "«739204» 17392041"},
		{"DB_PASSWORD=tiger", "DB_PASSWORD=tiger; a tiger", "DB_PASSWORD=«tiger»; a tiger"},
		{"DB_PASSWORD=flowershop", "DB_PASSWORD=flowershop; import flowershop", "DB_PASSWORD=«flowershop»; import flowershop"},
		{"URL=mysql://app:tiger@db/tiger", "URL=mysql://app:tiger@db/tiger", "URL=mysql://app:«tiger»@db/tiger"},
		{"URL=mysql://app:p%40ss1@db/app", "mysql://app:p%40ss1@db/app, p@ss1", "mysql://app:«p%40ss1»@db/app, «p@ss1»"},
		{"API_KEY=" + random, random + " " + random[:20], "«" + random + "» «" + random[:20] + "»"},
		{"SECRET_KEY=django-insecure-a1b2c3d4e5", "django-insecure-a1b2c3d4e5 'django-insecure-'", "«django-insecure-a1b2c3d4e5» 'django-insecure-'"},
		{"PASSPHRASE=first line 1\nsecond line 2", "1\tfirst line 1\n2\tsecond line 2", "1\t«first line 1»\n2\t«second line 2»"},
		{`CREDENTIALS={"type": "service_account", "client_secret": "abc123"}`, "service_account abc123", "service_account «abc123»"},
	} {
		parts := strings.FieldsFunc(" "+c.want, func(r rune) bool { return r == '«' || r == '»' })
		for i := 1; i < len(parts); i += 2 {
			parts[i] = mask(parts[i])
		}
		r := withVariables(c.entry)
		if got, want := r.Text(c.text), strings.Join(parts, "")[1:]; got != want {
			t.Errorf("with %s\n got %q\nwant %q", c.entry, got, want)
		}
		checkText(t, r, c.text, []int{1})
	}
}

func TestCommonWordsAreNoSecrets(t *testing.T) {
	for _, value := range []string{
		"password", "Postgres", "true", "localhost", "5432", "changeme", "secret_key", "dev-secret", "your-api-key-here", "<token>", "sk-xxxx",
		"${OTHER}", "$OTHER", "development", "function", "********", "./keys/private.pem",
	} {
		if text := "x = " + value; withVariables("DB_PASSWORD="+value).Text(text) != text {
			t.Errorf("%s was masked", value)
		}
	}
}

func TestAnyTextWithVariables(t *testing.T) {
	r := withVariables("A_TOKEN=hunter2", "B_TOKEN=hunter2-and-more", "C_TOKEN=swordfish", "D_TOKEN=tiger")
	pieces := rapid.SampledFrom([]string{"hunter2", "-and", "-more", "hunt", " swordfish", "sword", "fish", " D_TOKEN=", "tiger ", " ", "_", `\n`, "[", mask("x")})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "")
		masked := r.Text(text)
		wantNone(t, masked, "hunter2")
		if got := feed(r.Stream(), text, chunkSizes.Draw(t, "sizes")); got != masked {
			t.Fatalf("stream of %q\n got %q\nwant %q", text, got, masked)
		}
		if got, err := r.Restore(masked+"!", text); err != nil || got != text+"!" {
			t.Fatalf("Restore(%q) = %q, %v", masked, got, err)
		}
	})
}

func TestMasksDependOnTheKeyAndOlderOnesStillGoBack(t *testing.T) {
	unkeyed := fmt.Sprintf("[secret:%.4x]", sha256.Sum256([]byte(held)))
	other := redact.Keyed(func() string { return "another" }).With(held)
	if a, b := redactor.Text(held), other.Text(held); a == b || a == unkeyed || redact.New(held).Text(held) == unkeyed {
		t.Errorf("the masks are %s and %s", a, b)
	}
	if got, err := redactor.Restore("b="+unkeyed, "a="+held); err != nil || got != "b="+held {
		t.Errorf("a mask from before there were keys gave %q, %v", got, err)
	}
	if _, err := redactor.Restore(other.Text(held), "a="+held); err == nil || !strings.Contains(err.Error(), "read the file again") {
		t.Errorf("the mask of another home gave %v", err)
	}
}

func TestLettersPickedByChanceAreSeldomPlain(t *testing.T) {
	const small, tries = "abcdefghijklmnopqrstuvwxyz", 10_000
	random := rand.New(rand.NewPCG(1, 2))
	for _, letters := range []string{small, small + strings.ToUpper(small)} {
		for length, most := range map[int]int{8: tries / 50, 12: tries / 400, 16: tries / 1000, 24: 0} {
			plain := 0
			for range tries {
				value := make([]byte, length)
				for i := range value {
					value[i] = letters[random.IntN(len(letters))]
				}
				if redact.IsPlain(string(value)) {
					plain++
				}
			}
			if t.Logf("%d of %d letters: %d are plain", length, len(letters), plain); plain > most {
				t.Errorf("at most %d should be", most)
			}
		}
	}
}
