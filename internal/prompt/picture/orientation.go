package picture

import (
	"bytes"
	"encoding/binary"
	"image"
)

// orientation is EXIF's number, from 1 to 8, for how a camera's pixels are turned and mirrored.
type orientation uint16

const upright orientation = 1

// orientationOf reads the orientation of a JPEG or WebP file. One that gives none is upright.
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
	case "WebP": // Each chunk has a name and then its length, and is padded to an even one.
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
