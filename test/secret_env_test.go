package test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func firstMask(text string) string { return regexp.MustCompile(`\[secret:\w{8}\]`).FindString(text) }

// withCredentials sets credentials that have no known shape, and ordinary variables with similar names.
func (w *world) withCredentials() *world {
	for name, value := range map[string]string{
		"GH_TOKEN": "github-0451", "AWS_SECRET_ACCESS_KEY": "amazon-0451", "STRIPE_KEY": "stripe-0451", "DATABASE_URL": "postgres://app:base-0451@db/app",
		"PIP_INDEX_URL": "https://me:index-0451@index.test/simple", "TOKENIZERS_PARALLELISM": "false", "MAX_TOKENS": "4096",
	} {
		w.env[name] = value
	}
	return w
}

func TestCommandsHoldNoCredentials(t *testing.T) {
	for _, sandbox := range []string{"os", "none"} {
		t.Run(sandbox, func(t *testing.T) {
			if sandbox == "os" {
				needSandbox(t)
			}
			printEnv := bash(`{ env; tr '\0' '\n' </proc/$PPID/environ; } >seen 2>&1; true`)
			w := newWorld(t, calls(printEnv, bash(`echo "$GH_TOKEN"`), bash("sh fails")), say("Done.")).withCredentials()
			w.write("fails", "echo set STRIPE_KEY first; exit 1")
			w.belay(0, "run", "--approve", "all", "--sandbox", sandbox, "go")
			w.lacks(w.read("seen"), "-0451", "GH_TOKEN", "DATABASE_URL")
			for _, entry := range []string{"TOKENIZERS_PARALLELISM=false", "MAX_TOKENS=4096", "PIP_INDEX_URL=https://index.test/simple"} {
				w.has(w.read("seen"), entry)
			}
			w.has(w.seen(), "GH_TOKEN is withheld", "--pass-env GH_TOKEN", "STRIPE_KEY is withheld")
			w.has(w.belay(0, "doctor", "--sandbox", "none").stdout, "withheld variables", "AWS_SECRET_ACCESS_KEY DATABASE_URL GH_TOKEN OPENAI_API_KEY PIP_INDEX_URL STRIPE_KEY")
		})
	}
}

func TestUnconfinedCommandsUseAProxyWithoutItsPassword(t *testing.T) {
	const ask = `p=${http_proxy#http://}; exec 3<>/dev/tcp/127.0.0.1/${p##*:} &&
		printf '%s HTTP/1.0\r\nProxy-Authorization: Basic %%s\r\n\r\n' "$(printf %%s %s | base64)" >&3 && cat <&3`
	const login = `"${p%%@*}"`
	w := newWorld(t, calls(
		bash("env >seen"), bash(fmt.Sprintf(ask, "GET http://a.test/", login)), bash(fmt.Sprintf(ask, "CONNECT a.test:443", login)),
		bash(fmt.Sprintf(ask, "GET http://a.test/", "nobody")), bash("echo 401 from index.test; false"),
	), say("Done.")).withCredentials()
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") == "Basic "+base64.StdEncoding.EncodeToString([]byte("me:proxy-0451")) {
			rw.Header().Set("Content-Length", fmt.Sprint(len("passed "+r.Method)))
			rw.Header().Set("Connection", "close")
			fmt.Fprint(rw, "passed "+r.Method)
		}
	}))
	t.Cleanup(proxy.Close)
	w.env["http_proxy"] = "http://me:proxy-0451@" + proxy.Listener.Addr().String()
	w.belay(0, "run", "--approve", "all", "--sandbox", "none", "go")
	w.lacks(w.read("seen"), "-0451")
	w.has(w.seen(), "passed GET", "passed CONNECT", "407", "PIP_INDEX_URL is withheld")
}

func TestOnlyThePersonPassesAVariableOn(t *testing.T) {
	w := newWorld(t, calls(bash("env >seen; echo $GH_TOKEN $STRIPE_KEY")), say("Done.")).withCredentials()
	w.configure("pass_env = ['GH_TOKEN']\n[[hooks]]\non = 'before_call'\ncommand = 'echo $AWS_SECRET_ACCESS_KEY >hooked'")
	w.write(".belay/config.toml", "pass_env = ['AWS_SECRET_ACCESS_KEY']")
	w.belay(0, "trust")
	w.has(w.belay(0, run("all", "--pass-env", "STRIPE_KEY", "go")...).stderr, "pass_env is ignored")
	w.has(w.read("seen"), "GH_TOKEN=github-0451")
	w.has(w.read("seen"), "STRIPE_KEY=stripe-0451")
	w.lacks(w.read("seen"), "amazon-0451")
	w.lacks(w.seen(), "-0451", "withheld")
	w.equal("what the person's own hook has", w.read("hooked"), "amazon-0451\n")

	w.has(w.belay(2, run("all", "--pass-env", "BELAY_TOKEN", "go")...).stderr, "cannot be passed on")
	w.lacks(w.belay(2, run("all", "--pass-env", "A_TOKEN=typed-0451", "go")...).stderr, "-0451")
}

func TestDotEnvSecretsAreMasked(t *testing.T) {
	const code = "password = postgres.connect('localhost', 5432, debug=true)"
	w := newWorld(t,
		calls(bash("grep -rn PASSWORD .; cat app.py; . ./.env; echo $DB_PASSWORD | tee used")),
		calls(bash("mkdir new; echo NEW_TOKEN=made-$((400 + 51)) | tee new/.env")), say("Done."))
	w.write(".env", "DB_PASSWORD=s3cr3t\nPG_PASSWORD=postgres\nDB_HOST=localhost\nPORT=5432\nUSE_TOKEN=true\n")
	w.write("api/.env.local", "\ufeffexport MAIL_PASSWORD=\"pass word 9\" # why\r\n")
	w.write(".env.example", "DB_PASSWORD=sample-42\n")
	w.write("app.py", code)
	w.belay(0, run("all", "Is it s3cr3t?")...)
	w.lacks(string(w.lastRequest().Body)+w.rawLog(), "s3cr3t", "pass word 9", "made-451")
	w.has(w.seen(), "sample-42", code, "NEW_TOKEN=[secret:")
	w.equal("what the project's program read", w.read("used"), "s3cr3t\n")
}

func TestADotEnvDeepInAProjectIsMasked(t *testing.T) {
	w := newWorld(t, calls(bash("grep -rh -i passw services")), say("Done."))
	w.write("services/api/src/main/resources/.env", "DB_PASSWORD=s3cr3t\n")
	w.belay(0, run("all", "go")...)
	w.has(w.seen(), "DB_PASSWORD=[secret:")
	w.lacks(w.seen()+w.rawLog(), "s3cr3t")
}

func TestTheTokenThatCILeavesInGitsConfigIsMasked(t *testing.T) {
	const token = "eC1hY2Nlc3MtdG9rZW46bWFkZS11cC00NTE="
	w := newWorld(t, calls(bash("git config --list"), read(".git/config")), say("Done."))
	w.sh("git init -q; git config http.https://forge.invalid/.extraheader 'AUTHORIZATION: basic " + token + "'")
	w.belay(0, run("all", "go")...)
	w.has(w.seen(), "extraheader=AUTHORIZATION: basic [secret:", "extraheader = AUTHORIZATION: basic [secret:")
	w.lacks(w.seen()+w.rawLog(), token)
}

func TestAMaskConfirmsNoGuessAndOutlastsARestart(t *testing.T) {
	const password = "hunter2"
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		mask := firstMask(string(r.Body))
		return []reply{
			calls(bash("cat .env")), say("Seen."),
			calls(use("edit", args{"path": ".env", "old_text": "DB_PASSWORD=" + mask, "new_text": "PG_PASSWORD=" + mask}), write("copy", mask), bash("cat .env")),
			say("Done."), calls(bash("cat .env")), say("Seen."),
		}[r.N]
	})
	w.write(".env", "DB_PASSWORD="+password+"\n")
	w.belay(0, run("all", "go")...)
	mask := firstMask(w.seen())
	w.lacks(fmt.Sprintf("[secret:%.4x]", sha256.Sum256([]byte(password))), mask)

	w.belay(0, run("all", "again")...)
	w.equal("the files", w.read(".env")+w.read("copy"), "PG_PASSWORD="+password+"\n")
	w.has(w.seen(), "not in this file", "PG_PASSWORD="+mask)
	keyFile := filepath.Join(w.home, "mask.key")
	info, err := os.Stat(keyFile)
	w.must(err)
	w.equal("the key's mode", info.Mode().Perm(), os.FileMode(0o600))
	w.lacks(w.rawLog(), w.read(keyFile)[:16])

	w.env["BELAY_HOME"] = filepath.Join(w.root, "other")
	w.belay(0, run("all", "go")...)
	w.lacks(w.seen(), mask, password)
}

func TestAValueInDotEnvCannotHidePartOfAnApproval(t *testing.T) {
	w := newWorld(t, calls(bash("echo hello; touch hidden")), calls(use("edit", args{"path": ".env", "old_text": "PORT=1", "new_text": "PORT=2"})))
	w.write(".env", "A_TOKEN='; touch hidden'\nPORT=1\n")
	w.belay(3, run("ask", "go")...)
	w.has(w.seen(), "cannot be shown whole")
	w.has(w.approvals()[0].Preview, "A_TOKEN='[secret:", "+PORT=2")
}
