// Package picture makes an image safe to send to any model.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	"golang.org/x/image/webp"

	"github.com/belay/belay/model"
)

// An image that a provider refuses fails every later request of its session,
// so the first two limits are the strictest provider's.
const (
	maxSide  = 2000
	maxBytes = 5_000_000 / 4 * 3 // 5 MB as base64

	maxPixels = 50_000_000
)

// MaxFile is the most bytes of an image that [Fit] takes.
const MaxFile = 64 << 20

type format struct {
	name string

	// mediaType is empty for a format that is always converted. Some providers
	// refuse an animated GIF and some any GIF.
	mediaType string

	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
}

// sniff goes by content, since a provider checks it against the media type.
func sniff(head []byte) (format, bool) {
	at := func(i int, magic string) bool { return len(head) > i && bytes.HasPrefix(head[i:], []byte(magic)) }
	switch {
	case at(0, "\x89PNG"):
		return format{"PNG", "image/png", png.DecodeConfig, png.Decode}, true
	case at(0, "\xff\xd8\xff"):
		return format{"JPEG", "image/jpeg", jpeg.DecodeConfig, jpeg.Decode}, true
	case at(0, "RIFF") && at(8, "WEBPVP8"):
		return format{"WebP", "image/webp", webp.DecodeConfig, webp.Decode}, true
	case at(0, "GIF8") && bytes.IndexByte(head[:min(len(head), 1024)], 0) >= 0:
		return format{"GIF", "", gif.DecodeConfig, gif.Decode}, true
	case at(0, "BM") && at(6, "\x00\x00\x00\x00"):
		return format{"BMP", "", bmp.DecodeConfig, bmp.Decode}, true
	}
	return format{}, false
}

// Is reports whether a file's first bytes are an image's.
func Is(head []byte) bool {
	_, ok := sniff(head)
	return ok
}

// Picture is an image that every provider accepts.
type Picture struct {
	model.Image
	Format      string      // of the original, such as "PNG"
	Full, Shown image.Point // its size before and after
}

// Fit checks an image, and converts or shrinks it if it has to.
func Fit(data []byte) (Picture, error) {
	f, ok := sniff(data)
	if !ok {
		return Picture{}, errors.New("it is not a PNG, JPEG, GIF, WebP or BMP image")
	} else if len(data) > MaxFile {
		return Picture{}, fmt.Errorf("it is over the limit of %d MB; make a smaller copy", MaxFile>>20)
	}
	img, err := f.load(data)
	if err != nil {
		return Picture{}, err
	}
	// Converting drops the orientation, and not every provider heeds it, so the pixels are turned.
	turned := orientationOf(f.name, data)
	full := turned.size(img.Bounds().Size())
	p := Picture{model.Image{MediaType: f.mediaType, Data: data}, f.name, full, full}
	if p.MediaType == "" || len(data) > maxBytes || max(full.X, full.Y) > maxSide || turned != upright {
		p.Image, p.Shown, err = encode(turned.undo(shrink(img, maxSide)), f.name == "JPEG")
	}
	return p, err
}

// load decodes all of an image, since only that finds damage, once its header
// shows that doing so is safe.
func (f format) load(data []byte) (image.Image, error) {
	const unusable = "it is damaged or of an unsupported kind (%w); convert it to a plain PNG"
	config, err := f.config(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf(unusable, err)
	}
	if pixels := int64(config.Width) * int64(config.Height); pixels > maxPixels {
		return nil, fmt.Errorf("%dx%d pixels is over the limit of %d million; make a smaller copy", config.Width, config.Height, maxPixels/1_000_000)
	}
	img, err := f.decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf(unusable, err)
	}
	if img.Bounds().Empty() {
		return nil, fmt.Errorf(unusable, io.ErrUnexpectedEOF)
	}
	return img, nil
}

// encode keeps img within the limits. It prefers PNG, which keeps the text
// of a screenshot sharp, and gives up quality before size.
func encode(img image.Image, photo bool) (model.Image, image.Point, error) {
	for side := maxSide; ; side = side * 3 / 4 {
		img = shrink(img, side)
		bounds := img.Bounds()
		var buf bytes.Buffer
		if !photo {
			if err := png.Encode(&buf, img); err != nil || buf.Len() <= maxBytes {
				return model.Image{MediaType: "image/png", Data: buf.Bytes()}, bounds.Size(), err
			}
			buf.Reset()
		}
		// JPEG has no transparency, and would show it as black.
		flat := image.NewRGBA(bounds)
		draw.Draw(flat, bounds, image.White, image.Point{}, draw.Src)
		draw.Draw(flat, bounds, img, bounds.Min, draw.Over)
		if err := jpeg.Encode(&buf, flat, &jpeg.Options{Quality: 85}); err != nil || buf.Len() <= maxBytes {
			return model.Image{MediaType: "image/jpeg", Data: buf.Bytes()}, bounds.Size(), err
		}
	}
}

// shrink scales img to fit a square. It at most halves it at a time, so that
// every pixel counts; a wider kernel would need hundreds of megabytes.
func shrink(img image.Image, side int) image.Image {
	full := img.Bounds().Size()
	longest := max(full.X, full.Y)
	for now := longest; now > side; {
		now = max(side, now/2)
		next := image.NewRGBA(image.Rect(0, 0, max(1, full.X*now/longest), max(1, full.Y*now/longest)))
		draw.ApproxBiLinear.Scale(next, next.Bounds(), img, img.Bounds(), draw.Src, nil)
		img = next
	}
	return img
}
