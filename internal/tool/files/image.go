package files

import (
	"fmt"
	"io"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

func readImage(name string, r io.Reader, size int64) (tool.Result, error) {
	if size > picture.MaxFile {
		return tool.Result{}, fmt.Errorf("%s is an image of %d bytes, over the limit of %d MB; make a smaller copy with bash", name, size, picture.MaxFile>>20)
	}
	data, err := io.ReadAll(io.LimitReader(r, picture.MaxFile))
	if err != nil {
		return tool.Result{}, failure("read", name, err)
	}
	p, err := picture.Fit(data)
	if err != nil {
		return tool.Result{}, fmt.Errorf("cannot show the image %s: %w", name, err)
	}
	text := fmt.Sprintf("%s is a %s image of %dx%d pixels.", name, p.Format, p.Full.X, p.Full.Y)
	if p.Format == "GIF" {
		text += " If it is animated, this is its first frame."
	}
	if p.Shown != p.Full {
		text += fmt.Sprintf(" It is shown at %dx%d.", p.Shown.X, p.Shown.Y)
	}
	return tool.Result{Text: text, Images: []model.Image{p.Image}}, nil
}
