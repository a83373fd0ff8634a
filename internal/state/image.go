package state

import (
	"iter"
	"slices"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var imageRules = []rule{
	reported((*State).decideImagesDropped, (*State).applyImagesDropped),
}

func (s *State) decideImagesDropped(b session.ImagesDropped, _ time.Time) ([]session.Body, error) {
	if !slices.ContainsFunc(s.Messages, hasImages) {
		return nil, nil
	}
	return []session.Body{b}, nil
}

const imageNote = "\n[The image is not shown: this model does not accept it.]"

func (s *State) applyImagesDropped(_ session.ImagesDropped) {
	s.Messages = slices.Clone(s.Messages)
	for i, m := range s.Messages {
		if !hasImages(m) {
			continue
		}
		bare := &model.Message{Role: m.Role, Parts: slices.Clone(m.Parts), Results: slices.Clone(m.Results)}
		if len(m.Images) > 0 {
			bare.Parts[0].Text += imageNote
		}
		for j, r := range bare.Results {
			if len(r.Images) > 0 {
				bare.Results[j].Images, bare.Results[j].Output = nil, r.Output+imageNote
			}
		}
		s.Messages[i] = bare
	}
	// Or a compaction would bring them back.
	s.Turn.my.Said = slices.Clone(s.Turn.my.Said)
	for i, said := range s.Turn.my.Said {
		if len(said.Images) > 0 {
			s.Turn.my.Said[i].Images, s.Turn.my.Said[i].Text = nil, said.Text+imageNote
		}
	}
}

func hasImages(m *model.Message) bool {
	return len(m.Images) > 0 || slices.ContainsFunc(m.Results, func(r model.Result) bool { return len(r.Images) > 0 })
}

// images yields every image and document of a state that has no open call.
func (s *State) images() iter.Seq[*model.Image] {
	var lists [][]model.Image
	var documents []*model.Image
	for _, m := range s.Messages {
		lists = append(lists, m.Images)
		for _, r := range m.Results {
			lists = append(lists, r.Images)
			for i := range r.Documents {
				documents = append(documents, &r.Documents[i].Image)
			}
		}
	}
	for _, in := range slices.Concat(s.Queue, s.Turn.my.Said) {
		lists = append(lists, in.Images)
	}
	return func(yield func(*model.Image) bool) {
		for _, list := range lists {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
		slices.Values(documents)(yield)
	}
}
