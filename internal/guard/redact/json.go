package redact

import (
	"bytes"
	"encoding/json"
	"slices"
)

// JSON masks a call's arguments: every decoded string and key as by
// [Redactor.Text], and the values of fields named like secrets, with all that
// is nested in them. Booleans, null and empty strings stay, and a value under
// 12 characters becomes "[secret]". If nothing changes it returns input, and
// otherwise keeps its order and layout.
//
// secrets are those fields' strings, for [Redactor.With]. They are masked in the
// other fields too. Input that is not JSON is treated as by [Redactor.Arguments].
func (r *Redactor) JSON(input json.RawMessage) (masked json.RawMessage, secrets []string) {
	text, secrets := r.arguments(string(input), json.Valid(input))
	if text == string(input) {
		return input, secrets
	}
	return json.RawMessage(text), secrets
}

// HasShortMask reports whether a call's arguments give a secret field the mask that stands for any short value.
func HasShortMask(input json.RawMessage) bool {
	if !bytes.Contains(input, []byte(ShortMask)) {
		return false
	}
	// A field is a secret's if another value in its place would be masked.
	const standIn = "[shown]"
	_, secrets := New().JSON(bytes.ReplaceAll(input, []byte(ShortMask), []byte(standIn)))
	return slices.Contains(secrets, standIn)
}

// Arguments is [Redactor.JSON] for text that may be cut off or not JSON at all.
// It also knows fields written as name=value, or with single quotes or none.
func (r *Redactor) Arguments(s string) string {
	text, _ := r.arguments(s, json.Valid([]byte(s)))
	return text
}

func (r *Redactor) arguments(s string, valid bool) (masked string, secrets []string) {
	read := func(r *Redactor) (string, []string) {
		a := newArguments(r)
		a.valid = valid
		masked := a.write(s, true)
		return masked, a.secrets
	}
	masked, secrets = read(r)
	if wider := r.With(secrets...); wider != r {
		masked, _ = read(wider)
	}
	return masked, secrets
}
