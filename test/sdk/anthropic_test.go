package sdk

import (
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

// The SDK is the last of v1, because v2 speaks a later version of the API than
// belay and the compatible servers do.
func TestAnthropic(t *testing.T) {
	type thinking = sdk.ThinkingConfigParamUnion
	adaptive := thinking{OfAdaptive: &sdk.ThinkingConfigAdaptiveParam{Display: sdk.ThinkingConfigAdaptiveDisplaySummarized}}
	for _, c := range []struct {
		id       sdk.Model
		level    model.Thinking
		thinking thinking
		effort   sdk.OutputConfigEffort
	}{
		{sdk.ModelClaudeHaiku4_5, model.ThinkingLow, sdk.ThinkingConfigParamOfEnabled(2048), ""},
		{sdk.ModelClaudeSonnet4_6, "", thinking{}, ""},
		{sdk.ModelClaudeOpus4_7, model.ThinkingMedium, adaptive, sdk.OutputConfigEffortMedium},
		{sdk.ModelClaudeOpus5, model.ThinkingOff, thinking{OfDisabled: new(sdk.NewThinkingConfigDisabledParam())}, ""},
		{sdk.ModelClaudeSonnet5_5, model.ThinkingOff, thinking{OfBetweenTools: new(sdk.NewThinkingConfigBetweenToolsParam())}, ""},
		{sdk.ModelClaudeOpus5_5, model.ThinkingOff, adaptive, sdk.OutputConfigEffortLow},
		{sdk.ModelClaudeFable5_1, model.ThinkingHigh, adaptive, sdk.OutputConfigEffortHigh},
	} {
		params := sdk.MessageNewParams{Model: c.id, Thinking: c.thinking, OutputConfig: sdk.OutputConfigParam{Effort: c.effort}}
		api{dialect: modeltest.Anthropic, connect: anthropic.New}.compare(t, c.id, c.level, func(t *testing.T, host string) func() reply {
			return anthropicSteps(t, host, params)
		})
	}
}

func anthropicSteps(t *testing.T, host string, params sdk.MessageNewParams) func() reply {
	client := sdk.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(host), option.WithAPIKey(key), option.WithMaxRetries(0))
	marker := sdk.NewCacheControlEphemeralParam()
	params.MaxTokens = maxOutput
	params.System = []sdk.TextBlockParam{{Text: system, CacheControl: marker}}
	for _, tool := range tools {
		var input sdk.ToolInputSchemaParam
		check(t, input.UnmarshalJSON(tool.Schema))
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{Name: tool.Name, Description: sdk.String(tool.Description), InputSchema: input}})
	}
	params.Tools[len(tools)-1].OfTool.CacheControl = marker
	params.Messages = []sdk.MessageParam{sdk.NewUserMessage(sdk.NewTextBlock(prompt), sdk.NewImageBlockBase64("image/png", encoded(promptImage)))}

	var marked []*sdk.CacheControlEphemeralParam
	return func() reply {
		// This request's end is marked, and so is the end of the one before.
		last := params.Messages[len(params.Messages)-1].Content
		marked = append(marked, last[len(last)-1].GetCacheControl())
		*marked[len(marked)-1] = marker
		if len(marked) > 2 {
			*marked[len(marked)-3] = sdk.CacheControlEphemeralParam{}
		}

		var message sdk.Message
		stream := client.Messages.NewStreaming(t.Context(), params)
		defer stream.Close()
		for stream.Next() {
			check(t, message.Accumulate(stream.Current()))
		}
		check(t, stream.Err())
		params.Messages = append(params.Messages, message.ToParam(), anthropicAnswer(message))
		return anthropicReply(t, message)
	}
}

func anthropicAnswer(message sdk.Message) sdk.MessageParam {
	var blocks []sdk.ContentBlockParamUnion
	for _, block := range message.Content {
		switch call, ok := block.AsAny().(sdk.ToolUseBlock); {
		case !ok:
		case call.Name == readTool:
			blocks = append(blocks, sdk.ContentBlockParamUnion{OfToolResult: &sdk.ToolResultBlockParam{
				ToolUseID: call.ID,
				Content: []sdk.ToolResultBlockParamContentUnion{
					{OfText: &sdk.TextBlockParam{Text: readOutput}},
					{OfImage: sdk.NewImageBlockBase64("image/jpeg", encoded(resultImage)).OfImage},
					{OfDocument: sdk.NewDocumentBlock(sdk.Base64PDFSourceParam{Data: encoded(resultPDF)}).OfDocument},
				},
			}})
		default:
			blocks = append(blocks, sdk.NewToolResultBlock(call.ID, failure, true))
		}
	}
	if blocks == nil {
		return sdk.NewUserMessage(sdk.NewTextBlock(followUp))
	}
	return sdk.NewUserMessage(blocks...)
}

func anthropicReply(t *testing.T, message sdk.Message) reply {
	u := message.Usage
	r := reply{
		Usage: model.Usage{Input: u.InputTokens, Output: u.OutputTokens, CacheRead: u.CacheReadInputTokens, CacheWrite: u.CacheCreationInputTokens},
		Stop: map[sdk.StopReason]model.Stop{
			sdk.StopReasonEndTurn: model.StopEnd, sdk.StopReasonToolUse: model.StopEnd,
			sdk.StopReasonMaxTokens: model.StopLength, sdk.StopReasonRefusal: model.StopRefusal,
		}[message.StopReason],
	}
	for _, block := range message.Content {
		switch b := block.AsAny().(type) {
		case sdk.TextBlock:
			r.add(model.Part{Kind: model.Text, Text: b.Text})
		case sdk.ThinkingBlock:
			r.add(model.Part{Kind: model.Reasoning, Text: b.Thinking, Signature: b.Signature})
		case sdk.RedactedThinkingBlock:
			r.add(model.Part{Kind: model.Reasoning, Opaque: string(b.Type), Signature: b.Data})
		case sdk.ToolUseBlock:
			r.add(model.Part{Kind: model.Call, Call: b.ID, Tool: b.Name, Text: string(b.Input)})
		default:
			t.Errorf("unexpected block %s", block.RawJSON())
		}
	}
	return r
}
