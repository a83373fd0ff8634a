package config

import (
	"strings"
	"testing"
)

// accessLine gives a model's format, base URL, key and the key's headers, or the error.
func accessLine(t *testing.T, user, env, model string) string {
	t.Helper()
	c, err := load(t, user, "", strings.Split(env, " "))
	if err != nil {
		return err.Error()
	}
	v, err := c.Vendor(model)
	if err != nil {
		return err.Error()
	}
	a, err := c.Access(v, model, "")
	if err != nil {
		return err.Error()
	}
	if a.Key == "" && a.KeyCommand.Script == "" && a.KeyAdvice != "" {
		return "needs " + a.KeyAdvice
	}
	return strings.Join(strings.Fields(strings.Join(append([]string{a.Format, a.BaseURL, a.Key}, a.KeyHeaders(a.Key, false)...), " ")), " ")
}

func TestEachModelIsReachedAsItsVendorsSDKReachesIt(t *testing.T) {
	const (
		azureKey  = "AZURE_OPENAI_API_KEY=k AZURE_OPENAI_ENDPOINT="
		azureV1   = "openai-responses https://r.openai.azure.com/openai/v1 k Api-Key"
		awsKey    = "AWS_BEARER_TOKEN_BEDROCK=k "
		project   = "CLOUDSDK_AUTH_ACCESS_TOKEN=t GOOGLE_CLOUD_PROJECT=p "
		anthropic = "ANTHROPIC_API_KEY=k ANTHROPIC_AUTH_TOKEN=t "
	)
	for _, c := range []struct{ user, env, model, want string }{
		{"", anthropic, "anthropic/m", "anthropic k"},
		{"", anthropic + "ANTHROPIC_BASE_URL=https://gw.test/a\r", "anthropic/m", "anthropic https://gw.test/a t Authorization"},
		{"", "GEMINI_API_KEY=k GOOGLE_GEMINI_BASE_URL=https://gw.test", "gemini/m", "gemini https://gw.test k"},
		{"", "OLLAMA_API_KEY=k OLLAMA_HOST=box", "ollama/m", "openai http://box:11434/v1"},
		{"", "OLLAMA_API_KEY=k OLLAMA_HOST=https://ollama.com", "ollama/m", "openai https://ollama.com/v1 k Authorization"},

		{"", azureKey + "https://r.openai.azure.com/", "azure/prod", azureV1},
		{"", azureKey + "https://r.openai.azure.com/openai/v1/", "azure/prod", azureV1},
		{"", azureKey + "https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=2025-01-01-preview", "azure/prod", azureV1},
		{"", azureKey + "https://r.openai.azure.com/api/projects/mine", "azure/prod", azureV1},
		{"", azureKey + " AZURE_OPENAI_RESOURCE_NAME=r", "azure/prod", azureV1},
		{"", azureKey + "https://r.openai.azure.com", "azure/DeepSeek-V4", "openai https://r.openai.azure.com/openai/v1 k Api-Key"},
		{"", azureKey + "https://g.azure-api.net/ai/openai/deployments/d?api-version=1", "azure/e", "openai https://g.azure-api.net/ai/openai/deployments/e?api-version=1 k Api-Key"},
		{"", azureKey + "https://r.services.ai.azure.com", "azure/claude-opus-5", "anthropic https://r.services.ai.azure.com/anthropic k"},
		{"", "AZURE_OPENAI_AD_TOKEN=t AZURE_OPENAI_RESOURCE_NAME=r", "azure/prod", "openai-responses https://r.openai.azure.com/openai/v1 t Authorization"},
		{"", "ANTHROPIC_FOUNDRY_API_KEY=f ANTHROPIC_FOUNDRY_RESOURCE=c " + azureKey + "https://r.openai.azure.com", "azure/claude-opus-5", "anthropic https://c.services.ai.azure.com/anthropic f"},
		{"[providers.azure]\nbase_url = 'https://r.openai.azure.com'", azureKey, "azure/prod", azureV1},

		{"", awsKey + "AWS_REGION=eu-west-1 AWS_DEFAULT_REGION=us-east-1", "bedrock/eu.anthropic.claude-opus-5", "bedrock-claude https://bedrock-runtime.eu-west-1.amazonaws.com k"},
		{"", awsKey + "AWS_DEFAULT_REGION=us-east-1", "bedrock/us.openai.gpt-6.2-sol", "openai-responses https://bedrock-runtime.us-east-1.amazonaws.com/openai/v1 k"},
		{"", awsKey + "AWS_REGION=cn-north-1", "bedrock/openai.gpt-oss-120b-1:0", "openai https://bedrock-runtime.cn-north-1.amazonaws.com.cn/openai/v1 k"},
		{"", awsKey + "AWS_REGION=us-east-1", "bedrock/arn:aws:bedrock:us-west-2:1:application-inference-profile/x", "bedrock-claude https://bedrock-runtime.us-west-2.amazonaws.com k"},
		{"", awsKey + "AWS_ENDPOINT_URL_BEDROCK_RUNTIME=https://vpc.test/", "bedrock/anthropic.claude-opus-5", "bedrock-claude https://vpc.test k"},
		{"[providers.bedrock]\nregion = 'ca-central-1'", awsKey + "AWS_REGION=us-east-1", "bedrock/claude", "bedrock-claude https://bedrock-runtime.ca-central-1.amazonaws.com k"},

		{"", "GOOGLE_API_KEY=k", "vertex/gemini-4-carbon", "vertex-gemini https://aiplatform.googleapis.com/v1 k"},
		{"", project, "vertex/gemini-4-carbon", "vertex-gemini https://aiplatform.googleapis.com/v1/projects/p/locations/global t Authorization"},
		{"", project + "GOOGLE_API_KEY=k GOOGLE_CLOUD_LOCATION=eu", "vertex/gemini-4-carbon", "vertex-gemini https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu t Authorization"},
		{"", project + "GOOGLE_CLOUD_LOCATION=eu CLOUD_ML_REGION=us-east5", "vertex/claude-opus-5", "vertex-claude https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5 t Authorization"},
		{"", project, "vertex/xai/grok-4.7", "openai https://aiplatform.googleapis.com/v1/projects/p/locations/global/endpoints/openapi t Authorization"},
		{"", project + "ANTHROPIC_VERTEX_BASE_URL=https://gw.test/v1", "vertex/claude-opus-5", "vertex-claude https://gw.test/v1/projects/p/locations/global t Authorization"},

		// A provider of the person's own gets none of a built-in one's keys, even under its name.
		{"[providers.azure]\nbase_url = 'https://gw.test/v1'", azureKey, "azure/m", "openai https://gw.test/v1"},
		{"[providers.work]\napi = 'azure'\nbase_url = 'https://gw.test'", azureKey, "work/m", "openai-responses https://gw.test/openai/v1 Api-Key"},
		{"[providers.work]\napi = 'anthropic'\nbase_url = 'https://gw.test'\nkey_env = 'MY_TOKEN'", anthropic + "MY_TOKEN=m ANTHROPIC_BASE_URL=https://other.test", "work/m", "anthropic https://gw.test m"},
	} {
		if got := accessLine(t, c.user, c.env, c.model); got != c.want {
			t.Errorf("%s with %q %q:\n got %s\nwant %s", c.model, c.env, c.user, got, c.want)
		}
	}
}

func TestWhatAProviderLacksIsNamed(t *testing.T) {
	for _, c := range []struct{ user, env, model, want string }{
		{"", "AZURE_OPENAI_API_KEY=k OPENAI_BASE_URL=https://gw.test", "azure/m", "set AZURE_OPENAI_ENDPOINT"},
		{"", "OPENAI_API_KEY=k AZURE_OPENAI_RESOURCE_NAME=r", "azure/m", "needs a key in AZURE_OPENAI_API_KEY, or a key_command"},
		{"", "AZURE_OPENAI_API_KEY=k ANTHROPIC_FOUNDRY_RESOURCE=c", "azure/claude-opus-5", "needs a key in ANTHROPIC_FOUNDRY_API_KEY"},
		{"", "AWS_BEARER_TOKEN_BEDROCK=k", "bedrock/claude", "set AWS_REGION"},
		{"", "AWS_REGION=other.test/", "bedrock/claude", "AWS_REGION is \"other.test/\""},
		{"", "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=other.test/x", "vertex/gemini", "only letters, digits and hyphens"},
		{"", "GOOGLE_API_KEY=k GOOGLE_CLOUD_PROJECT=p", "vertex/claude-opus-5", "key_command under [providers.vertex]"},
		{"", "CLOUDSDK_AUTH_ACCESS_TOKEN=t", "vertex/gemini", "set GOOGLE_CLOUD_PROJECT"},
		{"", "ANTHROPIC_API_KEY=k ANTHROPIC_BASE_URL=gw.test", "anthropic/m", "ANTHROPIC_BASE_URL: base URL must be like"},
		{"[providers.openai]\nkey_command = 'a'\nkey_env = 'B'", "", "openai/m", "not both"},
		{"[providers.openai]\nkey_command = ['a', 'b']", "", "openai/m", `key_command = "COMMAND"`},
		{"[providers.openai]\nkey_timeout = 'soon'", "", "openai/m", "key_timeout"},
		{"", "AWS_REGION=us-east-1", "bedrock/arn:aws:bedrock:s3-us-west-2:1:inference-profile/claude", "must be a region"},
		{"[providers.azure]\nregion = 'x'", "", "azure/m", "only bedrock and vertex"},
	} {
		if got := accessLine(t, c.user, c.env, c.model); !strings.Contains(got, c.want) {
			t.Errorf("%s with %q %q: got %s, want %s", c.model, c.env, c.user, got, c.want)
		}
	}
}

func TestOllamaHostIsReadAsOllamaReadsIt(t *testing.T) {
	for value, want := range map[string]string{
		"": "http://127.0.0.1:11434", "0.0.0.0": "http://127.0.0.1:11434", ":8000": "http://127.0.0.1:8000",
		"0.0.0.0:9": "http://127.0.0.1:9", "[::]:9": "http://127.0.0.1:9", "::1": "http://[::1]:11434", "[::1]": "http://[::1]:11434",
		"box": "http://box:11434", "\"box:9\"\r": "http://box:9", "http://box": "http://box", "https://box/": "https://box",
		"https://box:9/ollama/": "https://box:9/ollama", "http://box:9/v1": "http://box:9", "box/api": "http://box:11434", "ollama.com": "https://ollama.com",
	} {
		if got := OllamaURL(Env{"OLLAMA_HOST=" + value}); got != want+"/v1" {
			t.Errorf("%q gives %s, want %s/v1", value, got, want)
		}
	}
}

func TestAKeyChoosesAModelThatTheCatalogueHas(t *testing.T) {
	for _, c := range []struct{ user, env, want string }{
		{"", "OPENAI_API_KEY=k", "openai/gpt-6"},
		{"", "ANTHROPIC_AUTH_TOKEN=t", "anthropic/claude"},
		{"", "OPENROUTER_API_KEY=k", "openrouter/anthropic/"},
		{"", "GOOGLE_API_KEY=k", "gemini/gemini-3.8-flash"}, // A free key has no quota for a larger one.
		{"", "GOOGLE_API_KEY=k GOOGLE_GENAI_USE_VERTEXAI=True", "vertex/gemini"},
		{"", "AZURE_OPENAI_API_KEY=k AZURE_OPENAI_RESOURCE_NAME=r", "azure/gpt"},
		{"", "AWS_BEARER_TOKEN_BEDROCK=k AWS_REGION=us-east-1", "bedrock/global.anthropic"},
		{"[providers.anthropic]\nkey_command = 'true'", "", "anthropic/claude"},
	} {
		cfg, err := load(t, c.user, "", strings.Split(c.env, " "))
		if err != nil {
			t.Fatal(err)
		}
		model := cfg.Model(cfg.Defaults)
		if e := cfg.Catalog.Find(model); !strings.HasPrefix(model, c.want) || e.Input == 0 || e.ContextWindow == 0 {
			t.Errorf("%s%s chose %+v, want a listed %s…", c.user, c.env, e, c.want)
		}
	}
}

func TestAPrintedKeyGoesInTheHeaderOfItsKind(t *testing.T) {
	for _, c := range []struct {
		access    Access
		key, want string
	}{
		{Access{cloud: azure, Format: "openai-responses"}, "eyJ.e30.x", "Authorization"},
		{Access{cloud: azure, Format: "openai-responses"}, strings.Repeat("a1", 42), "Api-Key"},
		{Access{cloud: vertex, Format: VertexGemini}, "ya29.x", "Authorization"},
		{Access{cloud: vertex, Format: VertexGemini}, "AQ.x", ""},
		{Access{Format: "anthropic"}, "k", "X-Api-Key Authorization"},
		{Access{Format: "gemini"}, "k", ""},
	} {
		if got := strings.Join(c.access.KeyHeaders(c.key, true), " "); got != c.want {
			t.Errorf("%s at %+v goes in %q, want %q", c.key, c.access, got, c.want)
		}
	}
}
