package instructions

import "strings"

// Section puts someone else's text between tags that nothing in it can close.
func Section(tag, attributes, text string) string {
	parts := strings.Split(text, "</")
	for i := 1; i < len(parts); i++ {
		if rest := strings.TrimSpace(parts[i]); len(rest) >= len(tag) && strings.EqualFold(rest[:len(tag)], tag) {
			parts[i-1] += "&lt;/"
		} else {
			parts[i-1] += "</"
		}
	}
	return "<" + strings.TrimSpace(tag+" "+attributes) + ">\n" + strings.Join(parts, "") + "\n</" + tag + ">"
}
