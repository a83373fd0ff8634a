package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const stdinUnread = `belay: warning: stdin was not read, and is not part of this prompt. ` +
	`To add it, give "-" as one of the prompt's words; to silence this, add </dev/null.`

// promptText reads stdin only when it is asked to, because CI often leaves a pipe open there that never
// ends, and a shell's loop its list. A slow program's pipe is no different, so any pipe gets a warning first.
func (a *app) promptText(args []string) (string, error) {
	if len(args) == 0 && isTerminal(os.Stdin) {
		return "", fmt.Errorf("%w prompt: give one as an argument or on stdin", session.ErrInvalid)
	}
	if !wantsStdin(args) {
		if mayBringInput(os.Stdin) {
			a.stderr.Note(stdinUnread)
		}
		return strings.Join(args, " "), nil
	}
	piped, cut, err := textfile.Read(os.Stdin, state.MaxPrompt)
	switch {
	case err != nil:
		return "", fmt.Errorf("read the prompt: %w", err)
	case cut:
		return "", fmt.Errorf("%w prompt: it is over the limit of %d MiB", session.ErrInvalid, state.MaxPrompt>>20)
	case strings.ContainsRune(piped, 0):
		return "", fmt.Errorf("%w prompt: stdin is not UTF-8 text", session.ErrInvalid)
	}
	words := strings.Join(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-" }), " ")
	return strings.Trim(words+"\n\n"+piped, "\n"), nil
}

func wantsStdin(args []string) bool { return len(args) == 0 || slices.Contains(args, "-") }

// mayBringInput reports whether f has something in it, or is a pipe or a socket that is still open at the other end.
// It takes nothing out, since that may be meant for the next program.
func mayBringInput(f *os.File) bool {
	info, err := f.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return false
	}
	// A pipe that is ready and has nothing in it has ended. It is asked in that order, as it may be filled in between.
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd(f)), Events: unix.POLLIN}}, 0)
	if err == nil && ready == 0 {
		return true
	}
	unread, err := unix.IoctlGetInt(fd(f), fionread)
	return err == nil && unread > 0
}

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
