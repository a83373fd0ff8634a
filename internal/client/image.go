package client

import (
	"fmt"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// maxImages is the most that one prompt may have.
const maxImages = 20

// fitImages checks images before they are stored, since one that a provider
// refuses would be in every later request. Only their data counts.
func fitImages(images []model.Image) (fitted []model.Image, _ error) {
	if len(images) > maxImages {
		return nil, fmt.Errorf("%w prompt: it has %d images, and the limit is %d", session.ErrInvalid, len(images), maxImages)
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
