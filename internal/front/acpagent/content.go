package acpagent

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// readPrompt keeps each mention in its place in the sentence, and puts what is embedded after it.
func readPrompt(blocks []acp.ContentBlock) (p service.Prompt, err error) {
	var said, attached strings.Builder
	var images []string
	apart := false // Two texts in a row must not run together.
	for _, b := range blocks {
		switch {
		case b.Text != nil:
			if apart {
				said.WriteString("\n")
			}
			said.WriteString(b.Text.Text)
		case b.Image != nil:
			images = append(images, b.Image.Data)
		case b.ResourceLink != nil:
			said.WriteString(mention(b.ResourceLink.Uri))
		case b.Resource != nil && b.Resource.Resource.TextResourceContents != nil:
			r := b.Resource.Resource.TextResourceContents
			said.WriteString(mention(r.Uri))
			fmt.Fprintf(&attached, "\n\n%s:\n%s", mention(r.Uri), fenced(r.Text))
		case b.Resource != nil && b.Resource.Resource.BlobResourceContents != nil:
			r := b.Resource.Resource.BlobResourceContents
			said.WriteString(mention(r.Uri))
			if r.MimeType != nil && strings.HasPrefix(*r.MimeType, "image/") {
				images = append(images, r.Blob)
			}
		default:
			return p, fmt.Errorf("%w prompt: belay takes text, images and resources", session.ErrInvalid)
		}
		apart = b.Text != nil || b.Image != nil && apart
	}
	for i, encoded := range images {
		data, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return p, fmt.Errorf("%w image %d of the prompt: %w", session.ErrInvalid, i+1, err)
		}
		p.Images = append(p.Images, model.Image{Data: data})
	}
	p.Text = said.String() + attached.String()
	if strings.TrimSpace(p.Text) == "" && len(images) > 0 {
		p.Text = "[image]"
	}
	return p, state.CheckPrompt(p.Text)
}

// mention names a file by the path that tools take. A fragment says which lines are meant.
func mention(uri string) string {
	if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
		uri = strings.TrimSuffix(u.Path+"#"+u.Fragment, "#")
	}
	return "[@" + uri + "]"
}

// fenced makes text a block of Markdown that nothing in it can end.
func fenced(text string) string {
	longest, run := 2, 0
	for _, c := range []byte(text) {
		run++
		if c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}
