package native

import (
	"slices"

	"github.com/belay/belay/model"
)

// suspectsImages reports whether images are the likely reason for a refusal that names
// no known one: the model has replied before, and images have been added since.
func (a attempt) suspectsImages() bool {
	ownReply := func(m *model.Message) bool { return isReply(m) && m.Model == a.choice.Name }
	return slices.ContainsFunc(a.req.Messages, ownReply) && slices.ContainsFunc(since(a.req.Messages, ownReply), hasImages)
}

func hasImages(m *model.Message) bool {
	return len(m.Images) > 0 || slices.ContainsFunc(m.Results, func(r model.Result) bool { return len(r.Images) > 0 })
}
