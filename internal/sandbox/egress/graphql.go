package egress

import "strings"

// onlyQueries reports whether a GraphQL document defines queries and fragments, and nothing else.
func onlyQueries(document string) bool {
	// Servers disagree on where comments and block strings end, so one of those could hide an operation.
	isAmbiguous := strings.Contains(document, "#") || strings.Contains(document, `"""`)
	if isAmbiguous && (strings.Contains(document, "mutation") || strings.Contains(document, "subscription")) {
		return false
	}
	var open []byte // open holds the brackets that have yet to be closed.
	inDefinition, definitions := false, 0
	for rest := document; ; {
		token, after, ok := nextToken(rest)
		rest = after
		switch {
		case !ok, token == "tempCloneToken":
			return false
		case token == "":
			return definitions > 0 && !inDefinition
		case !inDefinition && token != "query" && token != "fragment" && token != "{":
			return false
		}
		inDefinition = true
		if i := strings.Index("{([", token); i >= 0 {
			open = append(open, "})]"[i])
		} else if strings.Contains("})]", token) {
			if len(open) == 0 || open[len(open)-1] != token[0] {
				return false
			}
			open = open[:len(open)-1]
			if token == "}" && len(open) == 0 {
				inDefinition = false
				definitions++
			}
		}
	}
}

// nextToken gives a name, a number, a string or one mark, and nothing at the end.
func nextToken(text string) (token, rest string, ok bool) {
	for {
		text = strings.TrimLeft(text, " \t\r\n,\ufeff")
		if !strings.HasPrefix(text, "#") {
			break
		}
		end := strings.IndexAny(text, "\r\n")
		if end < 0 {
			end = len(text)
		}
		text = text[end:]
	}
	end := 0
	for end < len(text) && isNameByte(text[end]) {
		end++
	}
	switch {
	case text == "" || end > 0:
	case text[0] == '"':
		end = stringEnd(text)
	case strings.IndexByte("!$&().:=@[]{|}+-", text[0]) >= 0:
		end = 1
	}
	return text[:end], text[end:], end > 0 || text == ""
}

func isNameByte(c byte) bool {
	return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// stringEnd gives the length of the string that text starts with, or 0 if it is not closed.
func stringEnd(text string) int {
	const block = `"""`
	if strings.HasPrefix(text, block) {
		for i := len(block); i < len(text); i++ {
			if strings.HasPrefix(text[i:], `\`+block) {
				i += len(block)
			} else if strings.HasPrefix(text[i:], block) {
				return i + len(block)
			}
		}
		return 0
	}
	for i := 1; i < len(text) && text[i] != '\n' && text[i] != '\r'; i++ {
		if text[i] == '"' {
			return i + 1
		}
		if text[i] == '\\' {
			i++
		}
	}
	return 0
}
