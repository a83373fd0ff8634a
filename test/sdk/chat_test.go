package sdk

import (
	"encoding/json"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"

	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

// chatReasoning is an extension of compatible servers, which the SDK has no type for.
const chatReasoning = "reasoning_content"

func TestChat(t *testing.T) {
	chat := api{dialect: modeltest.Chat, connect: openai.New, normalise: func(body object) {
		messages, _ := body["messages"].([]any)
		for _, m := range messages {
			drop(m, "content", nil) // chat templates need the null, which the SDK leaves out
		}
	}}
	limit := sdk.Int(maxOutput)
	for _, c := range []struct {
		level  model.Thinking
		params sdk.ChatCompletionNewParams
	}{
		{"", sdk.ChatCompletionNewParams{Model: "qwen3", MaxTokens: limit}},
		{model.ThinkingMedium, sdk.ChatCompletionNewParams{Model: "gpt-5.1", MaxCompletionTokens: limit, ReasoningEffort: shared.ReasoningEffortMedium}},
		{model.ThinkingOff, sdk.ChatCompletionNewParams{Model: shared.ChatModelGPT5_2, MaxCompletionTokens: limit, ReasoningEffort: shared.ReasoningEffortNone}},
	} {
		chat.compare(t, c.params.Model, c.level, func(t *testing.T, host string) func() reply { return chatSteps(t, host, c.params) })
	}
}

func openAIClient(host string) sdk.Client {
	return sdk.NewClient(option.WithBaseURL(host+"/v1"), option.WithUnsafeAllowHTTP(), option.WithAPIKey(key), option.WithMaxRetries(0))
}

func chatSteps(t *testing.T, host string, params sdk.ChatCompletionNewParams) func() reply {
	client := openAIClient(host)
	params.StreamOptions.IncludeUsage = sdk.Bool(true)
	for _, tool := range tools {
		params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: tool.Name, Description: sdk.String(tool.Description), Parameters: schema(tool),
		}))
	}
	params.Messages = []sdk.ChatCompletionMessageParamUnion{sdk.SystemMessage(system), chatImage(prompt, "data:image/png;base64,"+encoded(promptImage))}
	return func() reply {
		var all sdk.ChatCompletionAccumulator
		var reasoning string
		stream := client.Chat.Completions.NewStreaming(t.Context(), params)
		defer stream.Close()
		for stream.Next() {
			chunk := stream.Current()
			if !all.AddChunk(chunk) {
				t.Fatalf("the SDK refuses %s", chunk.RawJSON())
			}
			for _, choice := range chunk.Choices {
				if field, ok := choice.Delta.JSON.ExtraFields[chatReasoning]; ok {
					var text string
					check(t, json.Unmarshal([]byte(field.Raw()), &text))
					reasoning += text
				}
			}
		}
		check(t, stream.Err())
		message := all.Choices[0].Message
		said := message.ToParam()
		if reasoning != "" {
			said.OfAssistant.SetExtraFields(object{chatReasoning: reasoning})
		}
		params.Messages = append(append(params.Messages, said), chatAnswer(message)...)
		return chatReply(all.ChatCompletion, reasoning)
	}
}

func chatImage(text, url string) sdk.ChatCompletionMessageParamUnion {
	return sdk.UserMessage([]sdk.ChatCompletionContentPartUnionParam{
		sdk.TextContentPart(text), sdk.ImageContentPart(sdk.ChatCompletionContentPartImageImageURLParam{URL: url}),
	})
}

// chatAnswer puts images after the results, whose type has room only for text.
func chatAnswer(message sdk.ChatCompletionMessage) []sdk.ChatCompletionMessageParamUnion {
	var results, after []sdk.ChatCompletionMessageParamUnion
	for _, call := range message.ToolCalls {
		if call.Function.Name != readTool {
			results = append(results, sdk.ToolMessage(failure, call.ID))
			continue
		}
		results = append(results, sdk.ToolMessage(readOutput, call.ID))
		attached := chatImage("Images from the result of read call "+call.ID+":", "data:image/jpeg;base64,"+encoded(resultImage))
		attached.OfUser.Content.OfArrayOfContentParts = append(attached.OfUser.Content.OfArrayOfContentParts,
			sdk.TextContentPart("The PDF from the result of read call "+call.ID+":"),
			sdk.FileContentPart(sdk.ChatCompletionContentPartFileFileParam{
				Filename: sdk.String("document.pdf"), FileData: sdk.String("data:application/pdf;base64," + encoded(resultPDF)),
			}))
		after = append(after, sdk.AssistantMessage("Understood."), attached)
	}
	if results == nil {
		return append(results, sdk.UserMessage(followUp))
	}
	return append(results, after...)
}

func chatReply(c sdk.ChatCompletion, reasoning string) reply {
	choice, cached := c.Choices[0], c.Usage.PromptTokensDetails.CachedTokens
	r := reply{
		Usage: model.Usage{Input: c.Usage.PromptTokens - cached, CacheRead: cached, Output: c.Usage.CompletionTokens},
		Stop: map[string]model.Stop{
			"stop": model.StopEnd, "tool_calls": model.StopEnd, "length": model.StopLength, "content_filter": model.StopRefusal,
		}[choice.FinishReason],
	}
	if reasoning != "" {
		r.add(model.Part{Kind: model.Reasoning, Text: reasoning, Opaque: chatReasoning})
	}
	if choice.Message.Content != "" {
		r.add(model.Part{Kind: model.Text, Text: choice.Message.Content})
	}
	for _, call := range choice.Message.ToolCalls {
		r.add(model.Part{Kind: model.Call, Call: call.ID, Tool: call.Function.Name, Text: call.Function.Arguments})
	}
	return r
}
