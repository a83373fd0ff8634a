package provider_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

func TestClassesOfOtherVendors(t *testing.T) {
	const failedCall = `{"error":{"message":"Failed to call a function. Please adjust your prompt.","type":"invalid_request_error",` +
		`"code":"tool_use_failed","failed_generation":"the context window"}}`
	for _, tt := range []struct {
		status int
		body   string
		class  model.Class
	}{
		{400, failedCall, model.Unavailable},
		{400, `{"error":{"message":"Parsing failed.","type":"invalid_request_error","code":"output_parse_failed"}}`, model.Unavailable},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"code\":\"tool_use_failed\"}}"}}}`, model.Unavailable},
		{400, says("Input length 300000 exceeds the maximum allowed input length of 131040 tokens."), model.Overflow},
		{400, `{"error":{"code":"1261","message":"Prompt exceeds max length"}}`, model.Overflow},
		{400, says("decoded body exceeds 4194304 bytes"), model.Overflow},
		{400, says("Request payload size exceeds the limit: 20971520 bytes."), model.Overflow},
		{400, `{"error":{"message":"Provider returned error","metadata":{"error_type":"context_length_exceeded"}}}`, model.Overflow},
		{429, `{"error":{"type":"GoUsageLimitError","message":"wait"}}`, model.Quota},
		{429, `{"error":{"code":"1308","message":"Usage limit reached for 5 hour."}}`, model.Quota},
		{400, `{"error":{"type":"budget_exceeded","message":"Budget has been exceeded!"}}`, model.Quota},
		{500, says("unsupported content[].type"), model.Invalid},
	} {
		if got, ok := errors.AsType[*model.Error](canned{status: tt.status, body: tt.body}.err(t)); !ok || got.Class != tt.class {
			t.Errorf("%s: got %+v, want %s", tt.body, got, tt.class)
		}
	}
}

func TestConformingNumbersStayExact(t *testing.T) {
	const input = `{"id":1311768467463790321,"more":[-18446744073709551617,1.10,1e400]}`
	eachVendor(t, func(t *testing.T, v vendor) {
		c := v.start(t)
		got, _ := c.step(modeltest.Reply{Calls: []modeltest.Call{{Tool: "read", Input: input}}})
		if call := got.parts[len(got.parts)-1]; string(call.Input) != input {
			t.Errorf("received %s", call.Input)
		}
		if _, sent := c.handOver(t, v).step(answer); sent.Messages[2].Calls[0].Input != input {
			t.Errorf("sent %s", sent.Messages[2].Raw)
		}
	})
}

func TestConformingDocuments(t *testing.T) {
	pdf := []model.Document{{Image: model.Image{MediaType: "application/pdf", Data: []byte("%PDF-1.7 pages")}}}
	eachVendor(t, func(t *testing.T, v vendor) {
		c := v.start(t)
		c.step(twoCalls)
		results := c.req.Messages[2].Results
		results[0].Documents, results[1].Documents, results[1].Failed = pdf, pdf, true
		_, err := c.ask(t.Context(), answer, nil)
		if v.name == "llama" {
			if err == nil || len(c.server.Requests()) != 1 {
				t.Errorf("a PDF went to llama-server: %v", err)
			}
			return
		}
		if err != nil || strings.Count(transcript(c.sent()), "[pdf]") != 2 || !bytes.Contains(c.sent().Body, []byte("JVBERi0xLjcgcGFnZXM=")) {
			t.Errorf("got %v, having sent %s", err, c.sent().Body)
		}
	})
}

func TestSchemasThatStrictServersWouldRefuseAreMended(t *testing.T) {
	for schema, want := range map[string]string{
		`{"properties":{"a":{"required":true,"description":null,"minimum":0,"exclusiveMinimum":true},"required":{"default":null}},"required":null}`: `{"properties":{"a":{"minimum":0},"required":{"default":null}},"type":"object"}`,

		`{"properties":{"p":{"type":"array","items":[{"type":"number"},{"type":"object"}]}}}`: `{"properties":{"p":{"type":"array","items":{"anyOf":[{"type":"number"},{"type":"object","properties":{}}]}}},"type":"object"}`,

		`{"$ref":"#/$defs/In","$defs":{"In":{"properties":{"a":{}},"required":["a"]}}}`: `{"$defs":{"In":{"properties":{"a":{}},"required":["a"]}},"properties":{"a":{}},"required":["a"],"type":"object"}`,

		`{"oneOf":[{"$ref":"#/definitions/A"}],"definitions":{"A":{"properties":{"a":{}}}}}`: `{"definitions":{"A":{"properties":{"a":{}}}},"type":"object","properties":{"a":{}}}`,
	} {
		if got, err := provider.Schema([]byte(schema)); err != nil || string(got) != want {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
}
