package sdk

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/bedrock"
	"github.com/anthropics/anthropic-sdk-go/foundry"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/genai"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/internal/provider/gemini"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/model"
)

// cloudRequest is the part of a request in which a cloud differs from a model's maker.
type cloudRequest struct {
	URL    string
	Header map[string]string
	Body   object
}

// RoundTrip notes an SDK's request and refuses it, so that nothing is sent anywhere.
func (c *cloudRequest) RoundTrip(r *http.Request) (*http.Response, error) {
	c.URL, c.Header = r.URL.String(), map[string]string{}
	for _, name := range []string{"Authorization", "Api-Key", "X-Api-Key", "X-Goog-Api-Key", "Anthropic-Version", "Content-Type"} {
		c.Header[name] = r.Header.Get(name)
	}
	err := json.NewDecoder(r.Body).Decode(&c.Body)
	return &http.Response{StatusCode: http.StatusBadRequest, Header: http.Header{}, Body: http.NoBody, Request: r}, err
}

// ourCloudRequest gives the first request that belay would make for a model, in an environment.
func ourCloudRequest(t *testing.T, vendor, id string, connect func(provider.Config) model.Model, env ...string) (got cloudRequest) {
	cfg, err := config.Load(config.Paths{Home: t.TempDir(), Config: t.TempDir()}, env, t.TempDir())
	check(t, err)
	v, err := cfg.Vendor(vendor + "/" + id)
	check(t, err)
	access, err := cfg.Access(v, vendor+"/"+id, "")
	check(t, err)
	meant, err := url.Parse(access.BaseURL)
	check(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme, r.URL.Host = meant.Scheme, meant.Host
		if _, err := got.RoundTrip(r); err != nil {
			t.Error(err)
		}
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	m := connect(provider.Config{ID: id, BaseURL: server.URL + meant.Path, Key: access.Key, KeyHeaders: access.KeyHeaders(access.Key, false)})
	for _, err := range m.Stream(t.Context(), &model.Request{MaxOutput: maxOutput, Messages: []*model.Message{say(prompt)}}) {
		if err == nil {
			t.Error("a refused request gave a reply")
		}
	}
	return got
}

func askClaude(t *testing.T, messages sdk.MessageService, id string) {
	text := sdk.NewTextBlock(prompt)
	text.OfText.CacheControl = sdk.NewCacheControlEphemeralParam()
	params := sdk.MessageNewParams{Model: id, MaxTokens: maxOutput, Messages: []sdk.MessageParam{sdk.NewUserMessage(text)}}
	messages.NewStreaming(t.Context(), params).Close()
}

func sameCloudRequest(t *testing.T, theirs, ours cloudRequest) {
	t.Helper()
	if diff := cmp.Diff(theirs, ours); diff != "" || ours.URL == "" {
		t.Errorf("the requests differ (-SDK +belay):\n%s", diff)
	}
}

func TestClaudeAtBedrock(t *testing.T) {
	for _, id := range []string{"us.anthropic.claude-haiku-4-5-20251001-v1:0", "arn:aws:bedrock:us-west-2:1:application-inference-profile/x"} {
		var theirs cloudRequest
		account := aws.Config{Region: "us-west-2", BearerAuthTokenProvider: bedrock.NewStaticBearerTokenProvider(key)}
		askClaude(t, sdk.NewClient(option.WithHTTPClient(&http.Client{Transport: &theirs}), bedrock.WithConfig(account)).Messages, id)
		sameCloudRequest(t, theirs, ourCloudRequest(t, "bedrock", id, anthropic.NewBedrock, "AWS_REGION=us-west-2", "AWS_BEARER_TOKEN_BEDROCK="+key))
	}
}

func TestClaudeAtAzure(t *testing.T) {
	const id = "claude-haiku-4-5"
	var theirs cloudRequest
	client, err := foundry.NewClient(foundry.ClientConfig{APIKey: key, Resource: "mine"}, option.WithHTTPClient(&http.Client{Transport: &theirs}))
	check(t, err)
	askClaude(t, client.Messages, id)
	sameCloudRequest(t, theirs, ourCloudRequest(t, "azure", id, anthropic.New, "ANTHROPIC_FOUNDRY_RESOURCE=mine", "ANTHROPIC_FOUNDRY_API_KEY="+key))
}

func TestGeminiAtVertex(t *testing.T) {
	const id = "gemini-4-carbon"
	for _, location := range []string{"", "global", "eu", "us-central1"} {
		var theirs cloudRequest
		// With a client of its own, the SDK looks for no credentials.
		settings := genai.ClientConfig{Backend: genai.BackendVertexAI, HTTPClient: &http.Client{Transport: &theirs}, HTTPOptions: genai.HTTPOptions{APIVersion: "v1"}}
		env := []string{"GOOGLE_CLOUD_PROJECT=p", "GOOGLE_CLOUD_LOCATION=" + location, "CLOUDSDK_AUTH_ACCESS_TOKEN=" + key}
		if location == "" {
			settings.APIKey, env = key, []string{"GOOGLE_API_KEY=" + key}
		} else {
			settings.Project, settings.Location, settings.HTTPOptions.Headers = "p", location, http.Header{"Authorization": {"Bearer " + key}}
		}
		client, err := genai.NewClient(t.Context(), &settings)
		check(t, err)
		generation := &genai.GenerateContentConfig{MaxOutputTokens: maxOutput, ThinkingConfig: &genai.ThinkingConfig{IncludeThoughts: true}}
		for _, err := range client.Models.GenerateContentStream(t.Context(), id, genai.Text(prompt), generation) {
			if err == nil {
				t.Error("a refused request gave a reply")
			}
		}
		sameCloudRequest(t, theirs, ourCloudRequest(t, "vertex", id, gemini.NewVertex, env...))
	}
}

func TestFramesFromTheEncoderOfAWSAreRead(t *testing.T) {
	var frames bytes.Buffer
	for _, event := range []string{
		`{"type":"message_start","message":{"role":"assistant","usage":{"input_tokens":7,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Grüß dich."}}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":3}}`,
		`{"type":"message_stop","amazon-bedrock-invocationMetrics":{"inputTokenCount":7}}`,
	} {
		payload, err := json.Marshal(object{"bytes": []byte(event), "p": "padding"})
		check(t, err)
		headers := eventstream.Headers{
			{Name: ":event-type", Value: eventstream.StringValue("chunk")}, {Name: "flag", Value: eventstream.BoolValue(true)},
			{Name: "id", Value: eventstream.UUIDValue{}}, {Name: ":message-type", Value: eventstream.StringValue("event")},
		}
		check(t, eventstream.NewEncoder().Encode(&frames, eventstream.Message{Headers: headers, Payload: payload}))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
		_, _ = io.Copy(w, &frames)
	}))
	defer server.Close()
	got := ask(t, anthropic.NewBedrock(provider.Config{ID: "claude", BaseURL: server.URL}), &model.Request{Messages: []*model.Message{say(prompt)}})
	if len(got.Parts) != 1 || got.Parts[0].Text != "Grüß dich." || got.Usage != (model.Usage{Input: 7, Output: 3}) {
		t.Errorf("got %+v", got)
	}
}
