package paint_test

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/model"
)

func TestImages(t *testing.T) {
	for env, want := range map[string]paint.Protocol{
		"TERM=xterm-256color":                  paint.NoImages,
		"TERM=xterm-kitty":                     paint.Kitty,
		"TERM_PROGRAM=iTerm.app":               paint.ITerm2,
		"LC_TERMINAL=iTerm2":                   paint.ITerm2,
		"TERM=xterm-kitty TMUX=x":              paint.NoImages,
		"TERM=screen LC_TERMINAL=iTerm2":       paint.NoImages,
		"TERM_PROGRAM=code LC_TERMINAL=iTerm2": paint.NoImages,
	} {
		if got := paint.Images(config.Env(strings.Fields(env)).Get); got != want {
			t.Errorf("%s gave %d, want %d", env, got, want)
		}
	}
}

func TestImage(t *testing.T) {
	noise := image.NewGray(image.Rect(0, 0, 320, 160))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	var photo bytes.Buffer
	if err := jpeg.Encode(&photo, noise, nil); err != nil {
		t.Fatal(err)
	}
	payloads := regexp.MustCompile("[;:]([A-Za-z0-9+/=]+)[\x1b\a]")
	for p, shape := range map[paint.Protocol]string{
		paint.Kitty:  `^\x1b_Ga=T,f=100,C=1,c=10,r=3,q=2,m=1;\x1b\\(\x1b_Gq=2,m=1;\x1b\\)+\x1b_Gq=2,m=0;\x1b\\$`,
		paint.ITerm2: `^\x1b]1337;File=size=\d+;width=10;height=3;inline=1:\a$`,
	} {
		sequence, rows, _ := paint.Image(p, model.Image{Data: photo.Bytes()}, 10)
		payload := ""
		for _, m := range payloads.FindAllStringSubmatch(sequence, -1) {
			payload, sequence = payload+m[1], strings.Replace(sequence, m[1], "", 1)
		}
		got, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(payload)))
		if err != nil || got.Bounds().Size() != image.Pt(160, 80) || rows != 3 || !regexp.MustCompile(shape).MatchString(sequence) {
			t.Errorf("protocol %d: %d rows, %q, %v", p, rows, sequence, err)
		}
		if _, _, ok := paint.Image(p, model.Image{Data: photo.Bytes()[:900]}, 10); ok {
			t.Error("drew a damaged image")
		}
	}
}
