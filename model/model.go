// Package model is the contract between belay and a language model: what a
// request holds, how a reply streams back and how failures are classified.
// It imports nothing of belay's, and knows of no provider.
package model

import (
	"context"
	"encoding/json"
	"iter"
)

// Model streams replies. It must not retry: belay has one retry layer, which
// acts on the [Error] that a stream yields.
type Model interface {
	// Stream yields the chunks of one reply and ends with a [Done] or an error.
	// A stream that ends with neither counts as cut and is retried.
	Stream(ctx context.Context, req *Request) iter.Seq2[Chunk, error]
}

// Request asks for the next reply in a conversation. A model must not change it.
type Request struct {
	Session string // The session's ID lets a model keep its requests near their cache.

	System string
	Tools  []Tool // Tools are sorted by name.

	// Messages starts with a user message and never ends with an assistant
	// message. An assistant message with calls is followed by one tool message
	// that answers them all, in order. A message never changes, so a model may
	// cache its encoding by pointer.
	Messages []*Message

	// MaxOutput caps the tokens of the reply, reasoning included; 0 leaves it to the model.
	MaxOutput int
	Thinking  Thinking
}

// Thinking is how hard a model should reason. The empty level is the model's own default.
type Thinking string

// A model takes the nearest level that it has.
const (
	ThinkingOff    Thinking = "off"
	ThinkingLow    Thinking = "low"
	ThinkingMedium Thinking = "medium"
	ThinkingHigh   Thinking = "high"
)

// Tool describes a tool that the model may call.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage // Schema is the JSON Schema of the arguments.
}

// Usage counts tokens. The four counts do not overlap: the size of the prompt
// is Input + CacheRead + CacheWrite, and Output includes reasoning.
type Usage struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`

	// CacheWrite1h is the part of CacheWrite that is kept for an hour, which costs more.
	CacheWrite1h int64 `json:"cache_write_1h,omitempty"`

	// Cost is in US dollars, or nil if it is not known. It is as the provider
	// reported it, unless some of it was Estimated from a list of prices.
	Cost      *float64 `json:"cost"`
	Estimated bool     `json:"cost_estimated,omitempty"`
}

// Plus adds usage. A total with an unknown cost in it is unknown.
func (u Usage) Plus(v Usage) Usage {
	total := Usage{
		Input: u.Input + v.Input, Output: u.Output + v.Output,
		CacheRead: u.CacheRead + v.CacheRead, CacheWrite: u.CacheWrite + v.CacheWrite,
		CacheWrite1h: u.CacheWrite1h + v.CacheWrite1h,
	}
	if u.Cost != nil && v.Cost != nil {
		total.Cost = new(*u.Cost + *v.Cost)
		total.Estimated = u.Estimated || v.Estimated
	}
	return total
}
