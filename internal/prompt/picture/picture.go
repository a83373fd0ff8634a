// Package picture makes an image safe to send to any model. It works on bytes alone, and opens no file.
package picture

import (
	"bytes"
	"encoding/binary"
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
	maxBytes = 5_000_000 / 4 * 3 // This makes 5 MB of base64.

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

// sniff finds an image's format by its content, since a provider checks the content against the media type.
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
	Format      string      // This names the original's format, such as "PNG".
	Full, Shown image.Point // These are the sizes before and after shrinking.
}

// Fit checks an image, and converts or shrinks it if it has to.
func Fit(data []byte) (Picture, error) {
	f, ok := sniff(data)
	if !ok {
		return Picture{}, errors.New("it is not a PNG, JPEG, GIF, WebP or BMP image")
	}
	if len(data) > MaxFile {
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

// load decodes all of an image, since only that finds damage. It first checks from the header that decoding is safe.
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

// orientation is EXIF's number, from 1 to 8, for how a camera's pixels are turned and mirrored.
type orientation uint16

const upright orientation = 1

// orientationOf reads the orientation of a JPEG or WebP file. A file that gives none is upright.
func orientationOf(format string, data []byte) orientation {
	const tag, entrySize = 0x0112, 12
	tiff := exifOf(format, data)
	if len(tiff) < 8 {
		return upright
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := after(tiff, int64(order.Uint32(tiff[4:])))
	if len(directory) < 2 {
		return upright
	}
	entries := directory[2:]
	for left := order.Uint16(directory); left > 0 && len(entries) >= entrySize; left-- {
		if o := orientation(order.Uint16(entries[8:])); order.Uint16(entries) == tag && o >= upright && o <= 8 {
			return o
		}
		entries = entries[entrySize:]
	}
	return upright
}

// exifOf gives a file's bytes from the TIFF header of its EXIF data on, or nothing.
func exifOf(format string, data []byte) []byte {
	mark := []byte("Exif\x00\x00")
	switch format {
	case "JPEG": // Each segment has a marker and then its length.
		const app1 = 0xe1
		for rest := after(data, 2); len(rest) > 4 && rest[0] == 0xff; rest = after(rest, 2+int64(binary.BigEndian.Uint16(rest[2:]))) {
			if tiff, found := bytes.CutPrefix(rest[4:], mark); found && rest[1] == app1 {
				return tiff
			}
		}
	case "WebP": // Each chunk has a name and then its length, and is padded to an even length.
		for rest := after(data, 12); len(rest) > 8; {
			if string(rest[:4]) == "EXIF" {
				return bytes.TrimPrefix(rest[8:], mark)
			}
			size := int64(binary.LittleEndian.Uint32(rest[4:]))
			rest = after(rest, 8+size+size%2)
		}
	}
	return nil
}

func after(data []byte, n int64) []byte { return data[min(n, int64(len(data))):] }

func (o orientation) isSideways() bool { return o >= 5 }

// size gives the size of an image once it is upright.
func (o orientation) size(stored image.Point) image.Point {
	if o.isSideways() {
		return image.Pt(stored.Y, stored.X)
	}
	return stored
}

// undo gives an image the way up that a viewer shows it.
func (o orientation) undo(img image.Image) image.Image {
	if o == upright {
		return img
	}
	mirrorsX, mirrorsY := o == 2 || o == 3 || o == 7 || o == 8, o == 3 || o == 4 || o == 6 || o == 7
	from := img.Bounds()
	out := image.NewRGBA(image.Rectangle{Max: o.size(from.Size())})
	for y := range from.Dy() {
		for x := range from.Dx() {
			to := image.Pt(x, y)
			if mirrorsX {
				to.X = from.Dx() - 1 - x
			}
			if mirrorsY {
				to.Y = from.Dy() - 1 - y
			}
			to = o.size(to)
			out.Set(to.X, to.Y, img.At(from.Min.X+x, from.Min.Y+y))
		}
	}
	return out
}
