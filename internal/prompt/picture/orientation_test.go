package picture

import (
	"image"
	"image/color"
	"testing"
)

func TestEachOrientationIsUndone(t *testing.T) {
	stored := image.NewGray(image.Rect(0, 0, 3, 2))
	stored.Set(0, 0, color.White)
	// EXIF names each by the sides on which the first row and the first column are shown.
	for o, corner := range map[orientation]image.Point{1: {0, 0}, 2: {2, 0}, 3: {2, 1}, 4: {0, 1}, 5: {0, 0}, 6: {1, 0}, 7: {1, 2}, 8: {0, 2}} {
		if r, _, _, _ := o.undo(stored).At(corner.X, corner.Y).RGBA(); r == 0 {
			t.Errorf("orientation %d: the first pixel is not at %v", o, corner)
		}
	}
}

func TestAnOrientationIsReadOnlyIfItIsWhole(t *testing.T) {
	const tiff = "II\x2a\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00\x08\x00\x00\x00"
	for format, file := range map[string]string{
		"JPEG": "\xff\xd8\xff\xe0\x00\x04JF\xff\xe1\x00\x1eExif\x00\x00" + tiff,
		"WebP": "RIFF\x00\x00\x00\x00WEBPVP8X\x01\x00\x00\x00a\x00EXIF\x16\x00\x00\x00" + tiff,
	} {
		if got := orientationOf(format, []byte(file)); got != 8 {
			t.Errorf("%s: got %d", format, got)
		}
		for n := range len(file) {
			if got := orientationOf(format, []byte(file[:n])); got != upright {
				t.Errorf("%s cut at %d: got %d", format, n, got)
			}
		}
	}
}
