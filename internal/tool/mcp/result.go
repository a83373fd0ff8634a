package mcp

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

const maxImages = 8 // One result may have this many images.

// convert puts a result into text and images. What a model cannot take is named in its place.
func convert(from *sdk.CallToolResult, visits []visit) (tool.Result, error) {
	var r result
	for _, content := range from.Content {
		r.add(content)
	}
	if structured, _ := tool.DecodeJSON(keptExact(from.Meta)); structured != nil {
		r.parts = withStructured(r.parts, structured)
	}
	for _, v := range visits {
		r.note("%s", v)
	}
	result := tool.Result{Text: strings.Join(r.parts, "\n"), Images: r.images}
	if from.IsError {
		return result, errors.New("the tool reported an error")
	}
	return result, nil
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

// withStructured adds a result's structured content to its texts, unless they say it already, as most servers' do. The SDKs
// put a value that is no object in an object's only field, and the Python SDK gives each item of a list a text of its own.
func withStructured(texts []string, structured any) []string {
	values := []any{structured}
	if fields, _ := structured.(map[string]any); len(fields) == 1 {
		values = slices.AppendSeq(values, maps.Values(fields))
	}
	for _, value := range values {
		items, _ := value.([]any)
		isItemized := len(items) > 0 && slices.EqualFunc(texts, items, saysSame)
		if isItemized || slices.ContainsFunc(texts, func(text string) bool { return saysSame(text, value) }) {
			return texts
		}
		// The Python SDK flattens a list of lists and drops its nulls, and the texts then say less than the list does.
		if slices.EqualFunc(texts, leaves(items), saysSame) {
			return []string{string(tool.EncodeJSON(structured))}
		}
	}
	return append(texts, string(tool.EncodeJSON(structured)))
}

func leaves(items []any) (flat []any) {
	for _, item := range items {
		if inner, isList := item.([]any); isList {
			flat = append(flat, leaves(inner)...)
		} else if item != nil {
			flat = append(flat, item)
		}
	}
	return flat
}

func saysSame(text string, value any) bool {
	if same, isText := value.(string); isText && same == text {
		return true
	}
	parsed, ok := tool.DecodeJSON([]byte(text))
	return ok && equal(parsed, value)
}

// equal compares decoded JSON, in which 2 is 2.0 but every digit counts.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && strings.TrimSuffix(a.String(), ".0") == strings.TrimSuffix(b.String(), ".0")
	}
	return a == b
}

// mendPNG drops the optional chunks of a PNG whose checksums are wrong. Viewers pass over
// them, so servers send them, the reference server among them; Go's decoder gives up.
func mendPNG(data []byte) []byte {
	const (
		signature = "\x89PNG\r\n\x1a\n"
		frame     = 12 // A chunk's length, type and checksum take this many bytes.
	)
	rest, ok := bytes.CutPrefix(data, []byte(signature))
	if !ok {
		return data
	}
	mended := append(make([]byte, 0, len(data)), signature...)
	for len(rest) >= frame && int64(binary.BigEndian.Uint32(rest)) <= int64(len(rest)-frame) {
		end := frame + int(binary.BigEndian.Uint32(rest))
		if optional := rest[4] >= 'a'; !optional || crc32.ChecksumIEEE(rest[4:end-4]) == binary.BigEndian.Uint32(rest[end-4:]) {
			mended = append(mended, rest[:end]...)
		}
		rest = rest[end:]
	}
	return append(mended, rest...)
}
