package gemini

import "github.com/go-json-experiment/json/jsontext"

// These are the roles. Results come from the user.
const (
	roleUser  = "user"
	roleModel = "model"
)

// belay both sends and receives these types.
type (
	content struct {
		Role  string `json:"role,omitempty"`
		Parts []part `json:"parts"`
	}
	part struct {
		Text      *string `json:"text,omitzero"` // An empty text can carry a signature.
		Thought   bool    `json:"thought,omitzero"`
		Image     *blob   `json:"inlineData,omitzero"`
		Call      *call   `json:"functionCall,omitzero"`
		Result    *result `json:"functionResponse,omitzero"`
		Signature string  `json:"thoughtSignature,omitempty"` // Signature stays in base64, so that it goes back as it came.
	}
	blob struct {
		MediaType string `json:"mimeType"`
		Data      string `json:"data"`
	}
	call struct {
		ID   string         `json:"id,omitempty"`
		Name string         `json:"name"`
		Args jsontext.Value `json:"args"`
	}
)

// belay sends these types.
type (
	head struct {
		System     *content   `json:"systemInstruction,omitzero"`
		Tools      []toolset  `json:"tools,omitempty"`
		Generation generation `json:"generationConfig,omitzero"`
		Contents   []content  `json:"contents"` // Contents is last, so that the history can be appended.
	}
	toolset struct {
		Functions []function `json:"functionDeclarations"`
	}
	function struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parametersJsonSchema"`
	}
	result struct {
		ID       string `json:"id,omitempty"`
		Name     string `json:"name"`
		Response struct {
			Output string `json:"output,omitempty"`
			Error  string `json:"error,omitempty"`
		} `json:"response"`
		Images []part `json:"parts,omitempty"`
	}
	generation struct {
		MaxOutput int      `json:"maxOutputTokens,omitzero"`
		Thinking  thinking `json:"thinkingConfig,omitzero"`
	}
	thinking struct {
		Show   bool   `json:"includeThoughts,omitzero"`
		Level  string `json:"thinkingLevel,omitempty"`
		Budget *int   `json:"thinkingBudget,omitzero"`
	}
)

// belay receives these types.
type (
	chunk struct {
		Candidates []candidate `json:"candidates"`
		Feedback   struct {
			Blocked string `json:"blockReason"`
		} `json:"promptFeedback"`
		Usage jsontext.Value `json:"usageMetadata"`
		Error any            `json:"error"`
	}
	candidate struct {
		Content content `json:"content"`
		Finish  string  `json:"finishReason"`
		Why     string  `json:"finishMessage"`
	}
)
