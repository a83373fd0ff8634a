package test

import (
	"maps"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestACommandWithACopiedMaskIsRefused(t *testing.T) {
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		copied := bash("cat >copy <<'X'\n" + firstMask(string(r.Body)) + "\nX")
		return []reply{calls(bash("cat .env")), say("Seen."), calls(copied, bash("echo '[secret:00000000]' >own")), say("Done.")}[r.N]
	})
	w.write(".env", "DB_PASSWORD=hunter2\n")
	w.belay(0, run("all", "go")...)
	w.belay(0, run("all", "again")...)
	w.has(w.seen(), "only a mask for a secret")
	w.equal("the files", w.read("copy")+w.read("own"), "[secret:00000000]\n")
}

func TestWordsFromDotEnvStayInCodeAndApprovals(t *testing.T) {
	const code = "const authToken = 86400000; // inventory"
	w := newWorld(t, calls(use("read", args{"path": "a.js"})), calls(bash("pytest -k hunter2")), calls(bash("pytest -k inventory")))
	w.write(".env", "VITE_STORAGE_TOKEN=authToken\nACCESS_TOKEN_VALIDITY=86400000\nPOSTGRES_PASSWORD=inventory\nDB_PASSWORD=hunter2\n")
	w.write("a.js", code)
	w.belay(3, run("ask", "go")...)
	w.has(w.seen(), code, "spells out a secret from a .env file")
	w.lacks(w.seen(), "that you gave")
	w.has(w.approvals()[0].Preview, "pytest -k inventory")
}

func TestWordsFromTheEnvironmentStayInCode(t *testing.T) {
	const code = `post(authenticity_token, "<|endoftext|>", "administrator", "certs/server.key", "your-api-key-here")`
	w := newWorld(t, calls(read("a.rb"), bash("env | grep CSRF_TOKEN"), read("notes")), say("Done."))
	maps.Copy(w.env, map[string]string{
		"CSRF_TOKEN": "authenticity_token", "EOS_TOKEN": "<|endoftext|>", "DB_PASSWORD": "administrator", "TLS_PRIVATE_KEY": "certs/server.key",
		"MAPS_API_KEY": "your-api-key-here", "VAULT_PASSPHRASE": "correct-horse-battery",
	})
	w.write("a.rb", code)
	w.write("notes", "It is correct-horse-battery.")
	w.belay(0, run("auto", "--pass-env", "CSRF_TOKEN", "go")...)
	w.has(w.seen(), code, "CSRF_TOKEN=[secret:", "It is [secret:")
}

func TestAMaskDoesNotLandInAFileEscapedOrShort(t *testing.T) {
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N == 0 {
			return calls(read("a.txt"), use("log_in", args{"password": "tulip9"}))
		} else if r.N > 1 {
			return say("Done.")
		}
		inner := strings.Trim(firstMask(string(r.Body)), "[]")
		return calls(
			write("b.md", `The key is \[`+inner+`\].`),
			write("c.url", "https://example.test/?key=%5B"+strings.Replace(inner, ":", "%3A", 1)+"%5D"),
			write("d.ini", `password = "[secret]"`),
			bash("echo PASSWORD=[secret] > e.txt"),
			write("f.py", "print(vault[secret])"),
		)
	})
	w.write("a.txt", "postgres://app:Xk39dLq0mZ@db/app")
	w.belay(0, run("all", "go")...)
	w.equal("the files", w.sh("ls"), "a.txt\nf.py\n")
}
