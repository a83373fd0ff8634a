package owner

import (
	"cmp"
	"fmt"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Prompt starts a turn.
type Prompt struct {
	Session  string // The session is created if it is new.
	Text     string
	Images   []model.Image
	Origin   session.Origin
	Private  *Private       // If this is nil, the turn gets the secrets that the vault has.
	Settings settings.Layer // These override the session's and the config's.
}

// check refuses a prompt that no session could take, and fits its images to what a model takes.
func (p *Prompt) check() (err error) {
	p.Images, err = FitImages(p.Images)
	return cmp.Or(store.CheckID(p.Session), state.CheckPrompt(p.Text), p.Settings.Check("setting"), err)
}

// FitImages checks images before they are stored, since an image that a provider
// refuses would be in every later request. Only their data counts.
func FitImages(images []model.Image) (fitted []model.Image, _ error) {
	const most = 20
	if len(images) > most {
		return nil, fmt.Errorf("%w prompt: it has %d images, and the limit is %d", session.ErrInvalid, len(images), most)
	}
	for i, image := range images {
		p, err := picture.Fit(image.Data)
		if err != nil {
			return nil, fmt.Errorf("%w image %d of the prompt: %w", session.ErrInvalid, i+1, err)
		}
		p.Hash = store.Hash(p.Data)
		fitted = append(fitted, p.Image)
	}
	return fitted, nil
}
