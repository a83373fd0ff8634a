package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// countingKey prints printed-dummy-key-N on its Nth run.
const countingKey = `echo >>$HOME/runs; n=$(($(wc -l <$HOME/runs))); key=printed-dummy-key-$n; `

func (w *world) keyCommand(provider, script string) {
	w.configure(fmt.Sprintf("[providers.%s]\nkey_command = '''%s '''\n", provider, script))
}

func (w *world) keyCommandRuns() int { return len(w.read(filepath.Join(w.root, "runs"))) }

func TestAKeyCommandRunsWhenNeededAndAgainAfterARefusal(t *testing.T) {
	w := newWorld(t)
	revoked := func(rw http.ResponseWriter, r *http.Request) bool {
		refuse := len(w.model.Requests()) == 2 && strings.HasSuffix(r.Header.Get("Authorization"), "-1")
		if refuse {
			http.Error(rw, "expired: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
		return refuse
	}
	door := w.newFrontDoor(modeltest.Responses, revoked, calls(bash("env")), calls(read("note")), say("Done."))
	w.env["AZURE_OPENAI_ENDPOINT"], w.env["SSL_CERT_DIR"] = door.URL, w.root
	w.keyCommand("azure", countingKey+`echo "$PWD $HTTPS_PROXY $SSL_CERT_DIR" >$HOME/setting; echo $key`)
	w.write("note", "printed-dummy-key-1")
	w.belay(0, "models", "azure/")
	w.equal("runs before it is needed", w.keyCommandRuns(), 0)

	w.belay(0, run("all", "go")...)
	const request = "/openai/v1/responses Authorization=Bearer printed-dummy-key-"
	w.equal("requests", door.seen(), strings.Repeat(request+"1\n", 3)+request+"2")
	w.equal("runs", w.keyCommandRuns(), 2)
	w.equal("its folder and settings", w.read(filepath.Join(w.root, "setting")), w.home+" "+w.env["HTTPS_PROXY"]+" "+w.root+"\n")
	w.lacks(string(w.lastRequest().Body)+w.belay(0, "log", "s", "--json").stdout, "printed-dummy-key")
	w.has(w.belay(0, "doctor", "--sandbox", "none").stdout, "azure/gpt", door.URL+"/openai/v1 (key: key_command)")
}

func TestAPrintedKeyIsMaskedInACallThatIsResumed(t *testing.T) {
	w := newWorld(t, calls(bash("touch made; cat note")), say("Done."))
	w.keyCommand("openai", "echo printed-dummy-key")
	w.write("note", "it is printed-dummy-key")
	w.belay(3, run("ask", "go")...)
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.has(w.seen(), "it is [secret:")
	w.lacks(w.rawLog(), "printed-dummy-key")
}

func TestAKeyThatIsAboutToExpireIsReplaced(t *testing.T) {
	w := newWorld(t)
	door := w.newFrontDoor(modeltest.Chat, nil, calls(bash("true")), say("Done."))
	w.env["OPENAI_BASE_URL"] = door.URL + "/v1"
	w.keyCommand("openai", countingKey+`printf '{"access_token": "%s", "expires_in": %d}' $key $((n == 1 ? 1 : 3600))`)
	w.belay(0, run("all", "go")...)
	w.equal("runs", w.keyCommandRuns(), 2)
	w.equal("the last key", w.lastRequest().Header.Get("Authorization"), "Bearer printed-dummy-key-2")
}

func TestAKeyThatIsAlwaysRefusedIsReplacedOnce(t *testing.T) {
	w := newWorld(t, reply{Status: 401}, reply{Status: 401, Body: "bad: printed-dummy-key-2"})
	w.keyCommand("openai", countingKey+"echo $key")
	w.lacks(w.belay(1, run("all", "go")...).stderr, "printed-dummy-key")
	w.equal("runs", w.keyCommandRuns(), 2)
}

func TestAKeyCommandThatFailsSaysWhyAndSendsNothing(t *testing.T) {
	for want, script := range map[string]string{
		"exit code 3: Please run az login": `echo Please run az login >&2; exit 3`,
		"exit code 1":                      `set -x; echo $key; exit 1`,
		"it printed nothing":               `true`,
		"only the key":                     `echo An update is available; echo $key`,
		"over 64 KiB":                      `yes $key | head -c 100000`,
		"did not finish within 100ms":      "exec sleep 600'''\nkey_timeout = '100ms'\n#",
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			w.keyCommand("openai", countingKey+script)
			said := w.belay(1, run("all", "go")...).stderr
			w.has(said, "the key_command of openai failed", want)
			w.lacks(said, "printed-dummy-key")
			w.equal("it ran at most once", w.keyCommandRuns() <= 1, true)
			w.has(w.belay(0, "doctor", "--sandbox", "none").stdout, "NO", "model", want)
		})
	}
}

func TestNeitherAProjectNorARequestGetsAKeyCommand(t *testing.T) {
	w := newWorld(t, say("One."), say("Two."))
	w.write(".belay/config.toml", fmt.Sprintf("[providers.openai]\nkey_command = '%s'", countingKey+"echo $key"))
	w.belay(0, "trust")
	w.has(w.belay(0, run("all", "go")...).stderr, "providers is ignored")

	w.keyCommand("openai", countingKey+"echo $key")
	w.runnerStdio(0, args{"prompt": "hi", "model": "openai/m", "secrets": args{"OPENAI_BASE_URL": w.model.URL}})
	w.equal("the key at a request's endpoint", w.lastRequest().Header.Get("Authorization"), "")
	w.equal("runs", w.keyCommandRuns(), 0)
}

func TestAPresetIsLentTheKeyOfACommand(t *testing.T) {
	w := newWorld(t, say("Hello."))
	program := filepath.Join(w.root, "bin", "claude-agent-acp")
	ask := strings.NewReplacer("${OPENAI_BASE_URL#http://}", "${ANTHROPIC_BASE_URL#http://}/v1", "$OPENAI_API_KEY", "$ANTHROPIC_API_KEY").Replace(askModel)
	w.write(program, "#!/usr/bin/env bash\n"+ask+" >/dev/null; echo has $ANTHROPIC_API_KEY >&2")
	w.must(os.Chmod(program, 0o700))
	w.configure(fmt.Sprintf("[agents.claude]\ncommand = [%q]\n[providers.anthropic]\nkey_command = 'echo printed-dummy-key'", program))
	w.has(w.belay(1, run("all", "--agent", "claude", "--model", "anthropic/m", "--base-url", w.model.URL, "go")...).stderr, "has belay-placeholder")
	w.equal("the key that the provider got", w.lastRequest().Header.Get("Authorization"), "Bearer printed-dummy-key")
}
