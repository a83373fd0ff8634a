package model

import "encoding/json"

// Role says who a message is from.
type Role string

// There is no role for the system prompt, which is a field of the [Request].
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry in a conversation.
type Message struct {
	Role Role `json:"role"`

	// Parts is the content of a user or assistant message. It is not empty and
	// holds no blank text part.
	Parts []Part `json:"parts,omitempty"`

	// Images come with a user message, after its text.
	Images []Image `json:"images,omitempty"`

	// Results is the content of a tool message.
	Results []Result `json:"results,omitempty"`

	// Model names the model that wrote an assistant message. Reasoning and
	// opaque data are only valid for that model.
	Model string `json:"model,omitempty"`
}

// Kind says what a [Part] holds.
type Kind string

// A part is of one of these kinds.
const (
	Text      Kind = "text"
	Reasoning Kind = "reasoning"
	Call      Kind = "call"
)

// Part is a piece of a message: text, reasoning or a tool call.
type Part struct {
	Kind Kind `json:"kind"`

	// Text is the text or the reasoning. On a call it is set only if the
	// arguments were not a JSON object: it then holds them as they came, and
	// Input is the empty object, which any provider accepts back.
	Text string `json:"text,omitempty"`

	// Call, Tool and Input are a call's ID, its tool's name and its arguments.
	Call  string          `json:"call,omitempty"`
	Tool  string          `json:"tool,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	// Given is the provider's own ID for a call, if belay had to give the call
	// another because the session had used that one before.
	Given string `json:"given,omitempty"`

	// Opaque is provider data that belay stores and hands back untouched.
	Opaque string `json:"opaque,omitempty"`

	// Signature is a provider's proof that reasoning has not been changed.
	// Signed reasoning is stored as it came, with no secrets masked.
	Signature string `json:"signature,omitempty"`
}

// Result answers a call.
type Result struct {
	Call   string  `json:"call"`
	Tool   string  `json:"tool"`
	Output string  `json:"output"` // Output is never blank.
	Images []Image `json:"images,omitempty"`
	Failed bool    `json:"failed,omitempty"`

	// Documents may be ignored by a model that takes none. Output says what to do then.
	Documents []Document `json:"documents,omitempty"`
}

// Image is a PNG, JPEG, GIF or WebP picture.
type Image struct {
	MediaType string `json:"media_type"`

	// Hash is the SHA-256 of Data, in hex. belay sets it, and stores the data
	// once under it, outside the event.
	Hash string `json:"hash"`
	Data []byte `json:"-"`
}

// Document is a PDF. Its bytes are held and stored as a picture's are, with the
// media type application/pdf.
type Document struct {
	Image
	Pages int `json:"pages,omitempty"` // Pages is 0 if they could not be counted.
}
