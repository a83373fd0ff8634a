package sdk

import (
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

type item = responses.ResponseInputItemUnionParam

func TestResponses(t *testing.T) {
	for _, c := range []struct {
		id        string
		level     model.Thinking
		reasoning shared.ReasoningParam
	}{
		{"gpt-5.6-sol", "", shared.ReasoningParam{}},
		{"gpt-5.6-sol", model.ThinkingHigh, shared.ReasoningParam{Effort: shared.ReasoningEffortHigh, Summary: shared.ReasoningSummaryAuto}},
		{"gpt-5.6-sol", model.ThinkingOff, shared.ReasoningParam{Effort: shared.ReasoningEffortNone}},
		{"gpt-5", model.ThinkingOff, shared.ReasoningParam{Effort: shared.ReasoningEffortMinimal}},
		{"gpt-6-astra", model.ThinkingOff, shared.ReasoningParam{Effort: shared.ReasoningEffortLow}},
	} {
		api{dialect: modeltest.Responses, connect: openai.NewResponses}.compare(t, c.id, c.level, func(t *testing.T, host string) func() reply {
			return responsesSteps(t, host, responses.ResponseNewParams{Model: c.id, Reasoning: c.reasoning})
		})
	}
}

func responsesSteps(t *testing.T, host string, params responses.ResponseNewParams) func() reply {
	client := openAIClient(host)
	params.Instructions, params.MaxOutputTokens, params.Store = sdk.String(system), sdk.Int(maxOutput), sdk.Bool(false)
	params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	for _, tool := range tools {
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: &responses.FunctionToolParam{
			Name: tool.Name, Description: sdk.String(tool.Description), Parameters: schema(tool), Strict: sdk.Bool(false),
		}})
	}
	params.Input.OfInputItemList = []item{itemMessage(responses.EasyInputMessageRoleUser, responses.ResponseInputMessageContentListParam{
		{OfInputText: &responses.ResponseInputTextParam{Text: prompt}},
		{OfInputImage: &responses.ResponseInputImageParam{
			ImageURL: sdk.String("data:image/png;base64," + encoded(promptImage)), Detail: responses.ResponseInputImageDetailAuto,
		}},
	})}
	return func() reply {
		// belay reads the deltas, so the last event is an independent account.
		var response responses.Response
		stream := client.Responses.NewStreaming(t.Context(), params)
		defer stream.Close()
		for stream.Next() {
			switch e := stream.Current().AsAny().(type) {
			case nil:
				t.Errorf("the SDK does not know %s", stream.Current().RawJSON())
			case responses.ResponseCompletedEvent:
				response = e.Response
			case responses.ResponseIncompleteEvent:
				response = e.Response
			}
		}
		check(t, stream.Err())
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, nextItems(response)...)
		return responsesReply(t, response)
	}
}

func itemMessage[T string | responses.ResponseInputMessageContentListParam](role responses.EasyInputMessageRole, content T) item {
	m := responses.ResponseInputItemParamOfMessage(content, role)
	m.OfMessage.Type = responses.EasyInputMessageTypeMessage
	return m
}

// nextItems replays a response and answers it. Like belay, it leaves out the
// optional IDs of messages and calls.
func nextItems(response responses.Response) []item {
	var said, results []item
	for _, output := range response.Output {
		switch o := output.AsAny().(type) {
		case responses.ResponseReasoningItem:
			said = append(said, item{OfReasoning: new(o.ToParam())})
		case responses.ResponseOutputMessage:
			m := itemMessage(responses.EasyInputMessageRoleAssistant, o.Content[0].Text)
			m.OfMessage.Phase = responses.EasyInputMessagePhase(o.Phase)
			said = append(said, m)
		case responses.ResponseFunctionToolCall:
			said = append(said, responses.ResponseInputItemParamOfFunctionCall(o.Arguments, o.CallID, o.Name))
			results = append(results, itemResult(o))
		}
	}
	if results == nil {
		return append(said, itemMessage(responses.EasyInputMessageRoleUser, followUp))
	}
	return append(said, results...)
}

func itemResult(call responses.ResponseFunctionToolCall) item {
	result := responses.ResponseInputItemParamOfFunctionCallOutput(failure)
	if call.Name == readTool {
		result = responses.ResponseInputItemParamOfFunctionCallOutput(responses.ResponseFunctionCallOutputItemListParam{
			{OfInputText: &responses.ResponseInputTextContentParam{Text: readOutput}},
			{OfInputImage: &responses.ResponseInputImageContentParam{
				ImageURL: sdk.String("data:image/jpeg;base64," + encoded(resultImage)), Detail: responses.ResponseInputImageContentDetailAuto,
			}},
			{OfInputFile: &responses.ResponseInputFileContentParam{
				Filename: sdk.String("document.pdf"), FileData: sdk.String("data:application/pdf;base64," + encoded(resultPDF)),
			}},
		})
	}
	result.OfFunctionCallOutput.CallID = sdk.String(call.CallID)
	return result
}

func responsesReply(t *testing.T, response responses.Response) reply {
	u, cache := response.Usage, response.Usage.InputTokensDetails
	r := reply{
		Usage: model.Usage{
			Input: u.InputTokens - cache.CachedTokens - cache.CacheWriteTokens, Output: u.OutputTokens,
			CacheRead: cache.CachedTokens, CacheWrite: cache.CacheWriteTokens,
		},
		Stop: map[string]model.Stop{
			"": model.StopEnd, "max_output_tokens": model.StopLength, "content_filter": model.StopRefusal,
		}[response.IncompleteDetails.Reason],
	}
	for _, output := range response.Output {
		switch o := output.AsAny().(type) {
		case responses.ResponseReasoningItem:
			r.add(model.Part{Kind: model.Reasoning, Text: o.Summary[0].Text, Opaque: o.ID, Signature: o.EncryptedContent})
		case responses.ResponseOutputMessage:
			r.add(model.Part{Kind: model.Text, Text: o.Content[0].AsOutputText().Text, Opaque: string(o.Phase)})
		case responses.ResponseFunctionToolCall:
			r.add(model.Part{Kind: model.Call, Call: o.CallID, Tool: o.Name, Text: o.Arguments})
		default:
			t.Errorf("unexpected item %s", output.RawJSON())
		}
	}
	return r
}
