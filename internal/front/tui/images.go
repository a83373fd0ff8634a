package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/model"
)

// mention matches a path after an @, or an absolute path as a terminal writes it when a file is dropped on it.
var mention = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[\s(])(?:@("(?:\\.|[^"])+")|'(/[^']+)'|@((?:\\.|\S)+)|(/(?:\\.|\S)+))`)
})

// imagesIn reads the images that a prompt mentions. Other files are left for the model to read, through the gate.
func imagesIn(text, dir, home string) (images []model.Image, _ error) {
	var seen []string
	for _, m := range mention().FindAllStringSubmatch(text, -1) {
		quoted, _ := strconv.Unquote(m[1]) // The editor quotes as Go does. An unquoted path gives "".
		name := quoted + m[2] + strings.ReplaceAll(strings.TrimRight(m[3]+m[4], ".,;:?!)"), `\`, "")
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			name = filepath.Join(home, rest)
		} else if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		isImage := slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(filepath.Ext(name)))
		if !isImage || slices.Contains(seen, name) {
			continue
		}
		info, err := os.Stat(name)
		if err != nil || !info.Mode().IsRegular() { // The prompt may name an image that the agent is to make.
			continue
		}
		if info.Size() > picture.MaxFile {
			return nil, fmt.Errorf("%s is over the limit of %d MiB for an image", name, picture.MaxFile>>20)
		}
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		seen = append(seen, name)
		images = append(images, model.Image{Data: data})
	}
	return images, nil
}
