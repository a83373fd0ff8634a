package provider

import (
	"errors"
	"slices"

	"github.com/belay/belay/model"
)

// ErrDocuments is from an encoder that knows that its server takes no PDFs.
// The request fails as if the server had refused it, so the model is told in the same way.
var ErrDocuments = errors.New("the model takes no PDFs")

// HasDocuments reports whether any of the messages holds a PDF.
func HasDocuments(messages []*model.Message) bool {
	return slices.ContainsFunc(messages, func(m *model.Message) bool {
		return slices.ContainsFunc(m.Results, func(r model.Result) bool { return len(r.Documents) > 0 })
	})
}
