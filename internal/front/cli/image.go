package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func imageFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("image", nil, "show the model the image in `FILE`; may be repeated")
}

func readImages(paths []string) (images []model.Image, _ error) {
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%w image: %w", session.ErrInvalid, err)
		}
		data, err := io.ReadAll(io.LimitReader(f, picture.MaxFile+1))
		f.Close()
		if err != nil {
			return nil, fmt.Errorf("%w image: %w", session.ErrInvalid, err)
		}
		images = append(images, model.Image{Data: data})
	}
	return images, nil
}
