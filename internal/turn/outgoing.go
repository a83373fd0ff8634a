package turn

import (
	"errors"
	"net/url"
	"regexp"
	"sync"

	"github.com/belay/belay/internal/guard/redact"
)

var percentEscape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%[0-9a-fA-F]{2}`) })

// refuseOutgoingSecret refuses a call that would send a secret, or a mask in its place, to another machine.
func (t *turn) refuseOutgoingSecret(j job) error {
	if j.action.Sends == "" {
		return nil
	}
	unescaped := percentEscape().ReplaceAllStringFunc(j.action.Sends, func(escape string) string {
		character, _ := url.PathUnescape(escape) // The pattern matches only what is well formed.
		return character
	})
	for _, text := range []string{j.action.Sends, unescaped} {
		if redact.HasMask(text) || t.log.redactor.Load().Text(text) != text {
			return errors.New("invalid_tool_arguments: Nothing was sent, because the URL holds a secret or the mask of one. " +
				"Leave that part out, or use a command that takes the secret from a variable or follows the redirect itself")
		}
	}
	return nil
}
