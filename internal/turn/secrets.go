package turn

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/charset"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// The model sees a secret only as a mask. This file keeps a mask from being used in place of its secret, and a secret from being sent away.

// checkCopiedMasks refuses a call that holds a mask which the model was shown. The tool would write or send
// the mask where the model means the secret. The context says what was shown, and it outlasts a restart.
func checkCopiedMasks(j job, context []*model.Message) error {
	if last := len(context) - 1; last >= 0 && context[last].Role == model.RoleAssistant { // The last message makes the call itself.
		context = context[:last]
	}
	used := j.usedAsGiven()
	masks := redact.Masks(used)
	if used == string(j.request.Input) && redact.HasShortMask(j.request.Input) {
		masks = append(masks, redact.ShortMask)
	}
	for _, mask := range masks {
		if slices.ContainsFunc(context, func(m *model.Message) bool { return shows(m, mask) }) {
			return copiedMask(mask)
		}
	}
	// The short mask is also ordinary text, so it counts as a value only if a password that the model gave has been masked that way.
	if redact.AssignsShortMask(used) && slices.ContainsFunc(context, gaveShortSecret) {
		return copiedMask(redact.ShortMask)
	}
	return nil
}

func copiedMask(mask string) error {
	return fmt.Errorf("invalid_tool_arguments: The call did not run, because it holds %s. That is only a mask for a secret, and would be used "+
		"as it stands. To change a file around a secret, use edit or write on that file; otherwise refer to the secret by a variable", mask)
}

func gaveShortSecret(m *model.Message) bool {
	return slices.ContainsFunc(m.Parts, func(p model.Part) bool { return redact.HasShortMask(p.Input) })
}

// usedAsGiven returns the part of a call that takes effect with any masks left in it.
func (j job) usedAsGiven() string {
	a := j.action
	isQuestion := a.Ask != nil && a.Ask.Kind == session.KindQuestion
	staysInSession := a.Task != nil || isQuestion || j.tool.ReadOnly && a.Need == tool.Never
	switch {
	case a.Command != "":
		return a.Command
	case a.Foreign, staysInSession, a.Sends != "": // What is sent has a stricter check of its own.
		return ""
	case a.Change != nil || len(j.parts) > 0: // The masks in a file's text are put back, unless they have been escaped.
		used := a.Path
		for _, part := range j.parts {
			used += "\n" + part.action.Path
		}
		return used + "\n" + redact.WithoutMasks(string(j.request.Input))
	}
	return string(j.request.Input)
}

func shows(m *model.Message, mask string) bool {
	inPart := func(p model.Part) bool {
		return strings.Contains(p.Text, mask) || bytes.Contains(p.Input, []byte(mask))
	}
	inResult := func(r model.Result) bool { return strings.Contains(r.Output, mask) }
	return slices.ContainsFunc(m.Parts, inPart) || slices.ContainsFunc(m.Results, inResult)
}

var percentEscape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%[0-9a-fA-F]{2}`) })

// checkOutgoing refuses a call that would send a secret, or a mask in its place, to another machine.
func (c *checker) checkOutgoing(j job) error {
	if j.action.Sends == "" {
		return nil
	}
	unescaped := percentEscape().ReplaceAllStringFunc(j.action.Sends, func(escape string) string {
		character, _ := url.PathUnescape(escape) // The pattern matches only what is well formed.
		return character
	})
	for _, text := range []string{j.action.Sends, unescaped} {
		if redact.HasMask(text) || c.log.maskText(text) != text {
			return errors.New("invalid_tool_arguments: Nothing was sent, because the URL holds a secret or the mask of one. " +
				"Leave that part out, or use a command that takes the secret from a variable or follows the redirect itself")
		}
	}
	return nil
}

// unmask puts secrets back into a change to a file, where the model has copied their masks from that same file.
// Any other mask is refused: writing the mask would destroy a secret, and restoring it would move a secret to another file.
func (files overlay) unmask(j *job) error {
	switch {
	case !redact.HasMask(string(j.request.Input)):
		return nil
	case j.parts != nil:
		return files.clone().unmaskParts(j.parts)
	case j.action.Change == nil || j.action.Foreign:
		return nil
	}
	source, _, err := files.read(j.path)
	if err != nil {
		return err
	}
	fileText := files.text(j.path, source)
	var args map[string]json.RawMessage // The other arguments, numbers among them, keep their very digits.
	if err := json.Unmarshal(j.request.Input, &args); err != nil {
		return err
	}
	for name, value := range args {
		var text string
		if json.Unmarshal(value, &text) != nil || text == j.action.Path || !redact.HasMask(text) {
			continue
		}
		if text, err = files.log.redactor.Load().Restore(text, fileText); err != nil {
			return err
		}
		if args[name], err = json.Marshal(text); err != nil {
			return err
		}
	}
	input, err := json.Marshal(args)
	if err == nil {
		j.action, err = j.tool.Prepare(input)
	}
	return err
}

// unmaskParts lets each part see the files as the parts before it would leave them.
func (files overlay) unmaskParts(parts []job) error {
	for i := range parts {
		if err := files.unmask(&parts[i]); err != nil {
			return err
		}
		files.apply(parts[i])
	}
	return nil
}

// text gives the content of the file at a real path as the model reads it. A binary file's content stays as it is.
func (files overlay) text(path string, data []byte) string {
	file := charset.NewProject(files.sandbox).Decode(path, data)
	if file.Kind == charset.Binary {
		return string(data)
	}
	return file.Text
}
