package paint

import (
	"bytes"
	"encoding/base64"
	"image"
	_ "image/jpeg" // A log holds JPEG, PNG and WebP images.
	"image/png"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/iterm2"
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // The import registers the decoder.

	"github.com/belay/belay/model"
)

// Protocol is a way to send a terminal an image.
type Protocol int

// These are the protocols.
const (
	NoImages Protocol = iota
	Kitty
	ITerm2
)

const (
	maxColumns, maxRows = 60, 16

	// A cell is taken to be twice as tall as wide, and as dense as on a sharp screen.
	cellWidth, cellHeight = 16, 32

	maxPixels  = 4096 * 4096
	kittyChunk = 4096
)

// Images tells from the environment which protocol the terminal speaks.
func Images(getenv func(name string) string) Protocol {
	term, program := getenv("TERM"), getenv("TERM_PROGRAM")
	switch {
	// A multiplexer inherits the terminal's variables, but not its abilities.
	case getenv("TMUX")+getenv("STY")+getenv("ZELLIJ") != "", strings.HasPrefix(term, "tmux"), strings.HasPrefix(term, "screen"), term == "dumb":
		return NoImages
	case term == "xterm-kitty", term == "xterm-ghostty", program == "ghostty":
		return Kitty
	case program == "iTerm.app", program == "WezTerm", program == "" && getenv("LC_TERMINAL") == "iTerm2":
		return ITerm2
	}
	return NoImages
}

// Image returns the sequence that draws img at the cursor, and the rows that it
// covers, at most 16. Make room first, and save and restore the cursor around
// it: terminals differ in where they leave it.
func Image(p Protocol, img model.Image, width int) (sequence string, rows int, ok bool) {
	if p == NoImages || width < 1 {
		return "", 0, false
	}
	data, size, ok := thumbnail(img.Data, min(width, maxColumns)*cellWidth, maxRows*cellHeight)
	if !ok {
		return "", 0, false
	}
	columns, rows := (size.X+cellWidth-1)/cellWidth, (size.Y+cellHeight-1)/cellHeight
	payload := base64.StdEncoding.AppendEncode(nil, data)
	if p == ITerm2 {
		file := iterm2.File{Inline: true, Size: int64(len(data)), Width: iterm2.Cells(columns), Height: iterm2.Cells(rows), Content: payload}
		return ansi.ITerm2(file), rows, true
	}
	// Show (a) a PNG (f), keep the cursor (C), and send no reply (q), which would arrive as keys.
	options := []string{"a=T", "f=100", "C=1", "c=" + strconv.Itoa(columns), "r=" + strconv.Itoa(rows)}
	var b strings.Builder
	for chunk := range slices.Chunk(payload, kittyChunk) {
		more := "m=1"
		payload = payload[len(chunk):]
		if len(payload) == 0 {
			more = "m=0"
		}
		b.WriteString(ansi.KittyGraphics(chunk, append(options, "q=2", more)...))
		options = nil
	}
	return b.String(), rows, true
}

// thumbnail encodes an image afresh as a PNG within a size, so the terminal
// never has to decode bytes that came from outside.
func thumbnail(data []byte, width, height int) (_ []byte, size image.Point, ok bool) {
	c, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || c.Width < 1 || c.Height < 1 || c.Width > maxPixels/c.Height {
		return nil, size, false
	}
	full, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, size, false
	}
	scale := min(1, float64(width)/float64(c.Width), float64(height)/float64(c.Height))
	size = image.Pt(max(1, int(scale*float64(c.Width))), max(1, int(scale*float64(c.Height))))
	small := image.NewRGBA(image.Rectangle{Max: size})
	draw.BiLinear.Scale(small, small.Bounds(), full, full.Bounds(), draw.Src, nil)
	var out bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, small)
	return out.Bytes(), size, err == nil
}
