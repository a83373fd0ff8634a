package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

const maxImages = 8 // of one result

// convert puts a result into text and images. What a model cannot take is named in its place.
func convert(from *sdk.CallToolResult, visits []visit) (tool.Result, error) {
	var r result
	for _, content := range from.Content {
		r.add(content)
	}
	if structured, _ := decodeExact(keptExact(from.Meta)); structured != nil {
		r.parts = withStructured(r.parts, structured)
	}
	for _, v := range visits {
		r.note("%s", v)
	}
	text := strings.Join(r.parts, "\n")
	if from.IsError {
		return tool.Result{Text: text, Images: r.images}, errors.New("the tool reported an error")
	}
	return tool.Result{Text: text, Images: r.images}, nil
}

type result struct {
	parts  []string
	images []model.Image
}

func (r *result) note(format string, args ...any) {
	r.parts = append(r.parts, "["+fmt.Sprintf(format, args...)+"]")
}

func (r *result) add(content sdk.Content) {
	switch c := content.(type) {
	case *sdk.TextContent:
		r.parts = append(r.parts, c.Text)
	case *sdk.ImageContent:
		r.addImage(c.Data)
	case *sdk.AudioContent:
		r.note("%d bytes of %s, left out", len(c.Data), cmp.Or(c.MIMEType, "audio"))
	case *sdk.ResourceLink:
		r.note("link to the resource %s", strings.Join(strings.Fields(c.URI+" "+cmp.Or(c.Title, c.Name)+" "+c.Description), " "))
	case *sdk.EmbeddedResource:
		if c.Resource != nil {
			r.addResource(c.Resource)
		}
	default:
		r.note("content of another kind, left out")
	}
}

func (r *result) addResource(c *sdk.ResourceContents) {
	r.note("resource %s", c.URI)
	switch {
	case len(c.Blob) == 0:
		r.parts = append(r.parts, c.Text)
	case picture.Is(c.Blob):
		r.addImage(c.Blob)
	case utf8.Valid(c.Blob) && !slices.Contains(c.Blob, 0):
		r.parts = append(r.parts, string(c.Blob))
	default:
		r.note("%d bytes of %s, left out", len(c.Blob), cmp.Or(c.MIMEType, "binary data"))
	}
}

func (r *result) addImage(data []byte) {
	if len(r.images) == maxImages {
		r.note("an image, left out: the limit is %d", maxImages)
	} else if p, err := picture.Fit(mendPNG(data)); err != nil {
		r.note("an image, left out: %v", err)
	} else {
		r.images = append(r.images, p.Image)
	}
}
