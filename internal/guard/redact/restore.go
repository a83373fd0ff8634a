package redact

import (
	"fmt"
	"strings"
)

// Restore puts back into text the secrets that [Redactor.Text] masks in source,
// a file's content. A mask that source holds literally stays. Any other is an
// error, worded for the model that wrote text.
func (r *Redactor) Restore(text, source string) (string, error) {
	if !HasMask(text) {
		return text, nil
	}
	secrets, ambiguous := map[string]string{}, map[string]bool{}
	note := func(mask, secret string) {
		if old, ok := secrets[mask]; ok && old != secret {
			ambiguous[mask] = true
		}
		secrets[mask] = secret
	}
	p := r.passes()
	p.onMask = func(mask, secret string) {
		note(mask, secret)
		note(unkeyedMask(secret), secret)
	}
	if p.write(source, true) == text {
		return source, nil
	}
	for rest := source; HasMask(rest); {
		var mask string
		_, mask, rest = cutMask(rest)
		note(mask, mask)
	}

	var out strings.Builder
	for HasMask(text) {
		before, mask, rest := cutMask(text)
		secret, known := secrets[mask]
		switch {
		case !known:
			return "", fmt.Errorf("%s stands for a secret that is not in this file, so it cannot be written here; "+
				"if it came from this file, read the file again; otherwise refer to the secret by a variable, or write a placeholder and ask the user to fill it in", mask)
		case ambiguous[mask]:
			return "", fmt.Errorf("%s stands for two different texts in this file; edit around it, leaving it out of the edit", mask)
		}
		out.WriteString(before)
		out.WriteString(secret)
		text = rest
	}
	return out.String() + text, nil
}

// cutMask splits s, which has a mask, around its first.
func cutMask(s string) (before, mask, after string) {
	i := nextMask(s)
	return s[:i], s[i : i+maskLen], s[i+maskLen:]
}
