package test

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestTheVendorsVariablesSayWhereAKeyGoesAndCommandsNeverGetIt(t *testing.T) {
	for name, c := range map[string]struct {
		dialect          modeltest.Dialect
		model, url, key  string
		request, setting string
	}{
		"Anthropic's key":   {modeltest.Anthropic, "", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "/v1/messages X-Api-Key=", ""},
		"Anthropic's token": {modeltest.Anthropic, "", "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "/v1/messages Authorization=Bearer ", ""},
		"Gemini": {
			modeltest.Gemini, "", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY",
			"/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse X-Goog-Api-Key=", "",
		},
		"Azure":           {modeltest.Responses, "", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "/openai/v1/responses Api-Key=", ""},
		"Azure's token":   {modeltest.Responses, "", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_AD_TOKEN", "/openai/v1/responses Authorization=Bearer ", ""},
		"Claude at Azure": {modeltest.Anthropic, "azure/claude-sonnet-5-5", "ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_API_KEY", "/anthropic/v1/messages X-Api-Key=", ""},
		"GPT at Bedrock": {
			modeltest.Responses, "bedrock/us.openai.gpt-6.2-sol", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_BEARER_TOKEN_BEDROCK",
			"/openai/v1/responses Authorization=Bearer ", "",
		},
		"Vertex's express mode": {
			modeltest.Gemini, "", "GOOGLE_VERTEX_BASE_URL", "GOOGLE_CLOUD_API_KEY",
			"/v1/publishers/google/models/gemini-4-carbon:streamGenerateContent?alt=sse X-Goog-Api-Key=", "",
		},
		"Claude at Vertex": {
			modeltest.Anthropic, "vertex/claude-sonnet-4-5@20250929", "ANTHROPIC_VERTEX_BASE_URL", "CLOUDSDK_AUTH_ACCESS_TOKEN",
			"/v1/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-4-5@20250929:streamRawPredict Authorization=Bearer ",
			"[providers.vertex]\nproject = 'p'",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			door := w.newFrontDoor(c.dialect, nil, calls(bash("echo key:${"+c.key+":+set}:; cat note")), say("Done."))
			w.env[c.url], w.env[c.key], w.env["BELAY_MODEL"] = door.URL, dummyKey, c.model
			w.configure(c.setting)
			w.write("note", dummyKey)
			lines := decodeLines[priced](w, w.belay(0, run("all", "--json", "--max-cost", "5", "go")...).stdout)
			w.equal("requests", door.seen(), c.request+dummyKey+"\n"+c.request+dummyKey)
			w.equal("priced", lines[len(lines)-1].Usage.Estimated, true)
			w.has(string(w.lastRequest().Body), "key::", "[secret")
			w.equal("stored", w.homeHolds(dummyKey), false)
		})
	}
}

func TestAFallbackGoesThroughItsOwnGatewayWithTheSDKsHeaders(t *testing.T) {
	w := newWorld(t, say("Done."))
	gateway := w.model
	door := w.newFrontDoor(modeltest.Anthropic, nil, reply{Status: 402})
	w.env["ANTHROPIC_BASE_URL"], w.env["ANTHROPIC_CUSTOM_HEADERS"] = door.URL, "X-Team: search\r\nHelicone-Auth: Bearer the-gateways-secret"
	w.env["OPENAI_BASE_URL"], w.env["OPENAI_ORG_ID"], w.env["OPENAI_PROJECT_ID"] = gateway.URL, "org-1", "proj-1"
	w.belay(0, run("all", "--model", "anthropic/m", "--fallback", "openai/m", "Is the-gateways-secret safe?")...)
	first, second := w.lastRequest(), gateway.Requests()[0]
	w.equal("Anthropic's", first.Header.Get("X-Team")+" "+first.Header.Get("Helicone-Auth"), "search Bearer the-gateways-secret")
	w.equal("OpenAI's", second.Header.Get("OpenAI-Organization")+second.Header.Get("OpenAI-Project")+second.Header.Get("Helicone-Auth"), "org-1proj-1")
	w.lacks(string(second.Body), "the-gateways-secret")
}

func TestAllProxyAloneCarriesRequests(t *testing.T) {
	for _, scheme := range []string{"http", "socks5", "socks5h"} {
		t.Run(scheme, func(t *testing.T) {
			w := newWorld(t, say("Hello."))
			target, err := url.Parse(w.model.URL)
			w.must(err)
			proxy := target.Host // The mock answers whatever host a request names.
			if scheme != "http" {
				proxy = w.socksTo(target.Host)
			}
			delete(w.env, "HTTPS_PROXY")
			w.env["ALL_PROXY"], w.env["OPENAI_BASE_URL"] = scheme+"://"+proxy, "http://model.invalid/v1"
			w.configure("retries = 0")
			w.equal("answer", w.belay(0, run("all", "go")...).stdout, "Hello.\n")
		})
	}
}

// socksTo starts a SOCKS 5 proxy that connects every request for model.invalid to one address.
func (w *world) socksTo(address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.Cleanup(func() { listener.Close() })
	serve := func(client net.Conn) {
		defer client.Close()
		for _, step := range [][2]string{{"\x05\x01\x00", "\x05\x00"}, {"\x05\x01\x00\x03\x0dmodel.invalid\x00\x50", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"}} {
			got := make([]byte, len(step[0]))
			if _, err := io.ReadFull(client, got); err != nil || string(got) != step[0] {
				return
			}
			_, _ = io.WriteString(client, step[1])
		}
		if server, err := net.Dial("tcp", address); err == nil {
			defer server.Close()
			go io.Copy(client, server) //nolint:errcheck // It ends when either side closes.
			_, _ = io.Copy(server, client)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return listener.Addr().String()
}

func TestAFreeGeminiKeyIsToldAtOnceOfAModelThatItCannotUse(t *testing.T) {
	w := newWorld(t)
	door := w.newFrontDoor(modeltest.Gemini, nil, reply{Status: 429, Body: `{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message":
		"Quota exceeded for metric: generate_content_free_tier_requests, limit: 0, model: gemini-4-carbon\nPlease retry in 28s."}}`})
	w.env["GOOGLE_GEMINI_BASE_URL"], w.env["GEMINI_API_KEY"] = door.URL, dummyKey
	w.has(w.belay(1, run("all", "--model", "gemini/gemini-4-carbon", "go")...).stderr, "only for the Flash models")
	w.equal("requests", len(w.model.Requests()), 1)
}

func TestOllamaIsFoundByItsVariableAndItsLoadedContextBringsCompaction(t *testing.T) {
	w := newWorld(t)
	running := func(rw http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/api/ps" {
			_, _ = io.WriteString(rw, `{"models": [{"name": "m:latest", "context_length": 8000}]}`)
		}
		return r.URL.Path == "/api/ps"
	}
	w.write("a", strings.Repeat("some words on a line\n", 300))
	w.write("b", strings.Repeat("more words on a line\n", 300))
	w.write("c", strings.Repeat("last words on a line\n", 300))
	door := w.newFrontDoor(modeltest.Chat, running, calls(read("a")), calls(read("b")), calls(read("c")), say("Done."))
	w.env["OLLAMA_HOST"] = strings.Replace(door.URL, "http://127.0.0.1", "0.0.0.0", 1)
	w.has(w.belay(0, run("all", "--model", "ollama/m", "go")...).stderr, "only 8000 tokens")
	w.equal("compacted", len(w.log("s").of("context.compacted")) > 0, true)
}

func TestARequestsAzureKeyGoesToItsOwnResource(t *testing.T) {
	w := newWorld(t)
	door := w.newFrontDoor(modeltest.Responses, nil, say("Done."))
	w.env["AZURE_OPENAI_ENDPOINT"], w.env["AZURE_OPENAI_API_KEY"] = door.URL+"/operators", dummyKey
	secrets := args{"AZURE_OPENAI_ENDPOINT": door.URL + "/tenants", "AZURE_OPENAI_API_KEY": "the-tenants-key"}
	w.runnerStdio(0, args{"prompt": "hi", "model": "azure/m", "secrets": secrets})
	w.equal("requests", door.seen(), "/tenants/openai/v1/responses Api-Key=the-tenants-key")
}

func TestADeploymentThatDoesNotReasonIsNotAskedForReasoningAgain(t *testing.T) {
	w := newWorld(t)
	refusal := reply{Status: 400, Body: `{"error": {"message": "Encrypted content is not supported with this model.", "param": "include"}}`}
	w.env["AZURE_OPENAI_ENDPOINT"] = w.newFrontDoor(modeltest.Responses, nil, refusal, say("Done.")).URL
	w.belay(0, run("all", "--model", "azure/prod", "go")...)
	w.lacks(string(w.lastRequest().Body), "encrypted_content")
}
