package llamacpp

import (
	"slices"

	"github.com/belay/belay/model"
)

const imageNote = "\n[The image is not shown: this model does not accept it.]"

// withoutImages leaves images out of a request, but not out of the session, whose next model
// may take them. A message keeps one stand-in, since encodings are cached by pointer.
func (m *Model) withoutImages(req *model.Request) *model.Request {
	if !slices.ContainsFunc(req.Messages, hasImage) {
		return req
	}
	if m.standIns == nil {
		m.opts.Warn(m.opts.Name + " is not shown images: llama-server has no vision projector (--mmproj) loaded")
	}
	bare, used := *req, map[*model.Message]*model.Message{}
	bare.Messages = slices.Clone(req.Messages)
	for i, message := range req.Messages {
		if !hasImage(message) {
			continue
		}
		used[message] = m.standIns[message]
		if used[message] == nil {
			used[message] = standIn(message)
		}
		bare.Messages[i] = used[message]
	}
	m.standIns = used
	return &bare
}

func standIn(m *model.Message) *model.Message {
	bare := &model.Message{Role: m.Role, Parts: slices.Clone(m.Parts), Results: slices.Clone(m.Results)}
	if len(m.Images) > 0 {
		bare.Parts[0].Text += imageNote
	}
	for i, r := range bare.Results {
		if len(r.Images) > 0 {
			bare.Results[i].Images, bare.Results[i].Output = nil, r.Output+imageNote
		}
	}
	return bare
}

func hasImage(m *model.Message) bool {
	return len(m.Images) > 0 || slices.ContainsFunc(m.Results, func(r model.Result) bool { return len(r.Images) > 0 })
}
