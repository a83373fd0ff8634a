package redact

import (
	"net/url"
	"slices"
	"strings"
)

// Variable is a name and its value, from the environment or a .env file.
type Variable struct {
	Name, Value string

	// Lead is what is written before the value, from the name on, such as `NAME = "`.
	Lead string

	// Written is the value with its escapes, if it has any.
	Written string
}

// WithVariables returns a redactor that also masks the secrets in variables, short ones too.
//
// A common word is left alone. A secret that could be mistaken for ordinary text is masked only after its variable's name.
// That goes for a short word or number, plain words, a name, a path, a possible setting, and whatever isOrdinary picks.
func (r *Redactor) WithVariables(variables []Variable, isOrdinary func(secret string) bool) *Redactor {
	var random []string
	literals := slices.Clone(r.literals)
	for _, v := range variables {
		secrets := v.Secrets()
		// Only in this case does the text before the secret stand on the same line and hold no other secret.
		followsName := len(secrets) == 1 && !strings.Contains(v.Value, "\n") && (v.Written == "" || v.Written == v.Value)
		for _, secret := range secrets {
			isPlain := followsName && (IsPlain(secret) || v.isCodeName(secret))
			switch {
			case isRandom(secret):
				random = append(random, secret)
			case !isPlain && !isShortWord(secret) && !v.mayBeSetting() && !isOrdinary(secret):
				literals = append(literals, literalsOf(secret)...)
			case secret == v.Value:
				literals = append(literals, literal{text: v.Lead + secret, keep: len(v.Lead), bounded: true})
			case strings.Contains(v.Value, secret):
				lead := v.Lead + v.Value[:strings.LastIndex(v.Value[:secretEnd(v.Value, secret)], secret)]
				literals = append(literals, literal{text: lead + secret, keep: len(lead), bounded: true})
			}
		}
	}
	literals = slices.DeleteFunc(literals, func(l literal) bool { return len(l.text) < minLiteral })
	slices.SortFunc(literals, compareLiterals)
	literals = slices.CompactFunc(literals, func(a, b literal) bool { return a.text == b.text })
	if len(literals) > len(r.literals) {
		r = &Redactor{key: r.key, values: r.values, literals: literals}
	}
	return r.With(random...)
}

// secretEnd gives the place before which a value's secret lies: in a URL, the same word may come again as the path.
func secretEnd(value, secret string) int {
	if at := strings.Index(value, secret+"@"); at >= 0 {
		return at + len(secret)
	}
	return len(value)
}

// Secrets lists the texts in a variable that are secret, less the common words.
func (v Variable) Secrets() (secrets []string) {
	for _, value := range slices.Compact([]string{v.Value, v.Written}) {
		value = withoutReference(value)
		for _, secret := range embedded(value) {
			secrets = append(secrets, secret)
			if decoded, err := url.PathUnescape(secret); err == nil && decoded != secret {
				secrets = append(secrets, decoded)
			}
		}
		isDocument := strings.HasPrefix(value, `{"`) || strings.HasPrefix(value, "{\n")
		switch {
		case isDocument || !IsNamedCredential(v.Name, value):
		case strings.HasPrefix(value, keyOpen):
			secrets = append(secrets, secretParts(value)...)
		default: // A file's lines are shown numbered, so each line is a secret of its own.
			for line := range strings.Lines(value) {
				secrets = append(secrets, strings.TrimSpace(line))
			}
		}
	}
	// Every key has the same first and last lines, and the pass for private keys needs to see them.
	return slices.DeleteFunc(secrets, func(secret string) bool { return isCommon(secret) || strings.Contains(secret, keyDashes) })
}

// withoutReference gives the default of a value such as ${NAME:-default}, and any other as it is.
func withoutReference(value string) string {
	if _, fallback, ok := strings.Cut(value, ":-"); ok && encloses(value, "${", "}") && strings.Count(value, "}") == 1 {
		return strings.TrimSuffix(fallback, "}")
	}
	return value
}

// mayBeSetting reports whether the value is plain words under a name that need not be a secret's, as in SESSION_COOKIE=sessionid.
func (v Variable) mayBeSetting() bool {
	isLetters := consistsOf(v.Value, func(c byte) bool { return isLetter(c) || c == '_' || c == '-' || c == ' ' })
	return !v.isSurelySecret() && isLetters && (len(v.Value) < minPart || strings.Contains(v.Value, " "))
}

// isSurelySecret reports whether the name leaves no doubt.
func (v Variable) isSurelySecret() bool {
	name := strings.Join(nameWords(v.Name), "")
	return hasAnySuffix(name, "PASSWORD", "PASSWD", "PASS", "PWD", "PASSPHRASE", "PASSCODE", "MNEMONIC", "SECRET", "TOKEN", "APIKEY", "SECRETKEY", "ACCESSKEY", "PRIVATEKEY")
}

// isRandom reports whether both ends of a secret look made by chance, so that a long part of it can be masked too.
func isRandom(secret string) bool {
	if len(secret) < minPart+minPart/2 || strings.Contains(secret, urlMark) {
		return false
	}
	return isJumble(secret[:minPart]) && isJumble(secret[len(secret)-minPart:])
}

func isJumble(s string) bool {
	return !strings.Contains(s, " ") && strings.ContainsAny(s, "0123456789") && looksRandom(s)
}

// isShortWord reports whether a secret is likely to turn up by chance, as a word or a port would.
func isShortWord(secret string) bool {
	const longest = 5
	return len(secret) < minLiteral || len(secret) <= longest && (consistsOf(secret, isLetter) || consistsOf(secret, isDigit))
}

// literalsOf gives the forms of a secret. A secret that could be part of a name, a number or a hash is masked only as a whole word.
func literalsOf(secret string) (literals []literal) {
	const shortHash = 8
	isName := consistsOf(secret, func(c byte) bool { return isLetter(c) || c == '_' })
	isHex := consistsOf(secret, func(c byte) bool { return isDigit(c) || 'a' <= c && c <= 'f' })
	isTiny := len(secret) < minPassword && consistsOf(secret, isWordByte)
	isShortName := isName && len(secret) < minPart
	isShortHash := isHex && len(secret) < shortHash
	bounded := isShortName || isShortHash || isTiny || consistsOf(secret, isDigit)
	for _, form := range forms(secret) {
		literals = append(literals, literal{text: form, bounded: bounded})
	}
	return literals
}

func consistsOf(s string, is func(byte) bool) bool {
	return !slices.ContainsFunc([]byte(s), func(c byte) bool { return !is(c) })
}

// logins lists the "user:password" parts of a value's URLs, and of the addresses that have no scheme.
func logins(value string) []string {
	infos := Userinfos(value)
	for word := range strings.FieldsSeq(value) {
		if info := bareLogin(word); info != "" {
			infos = append(infos, info)
		}
	}
	return infos
}

// Userinfos lists what stands between "://" and "@" in each of a value's URLs.
// It takes a password with a "/" in it too, as people write them and many drivers read them.
func Userinfos(value string) (infos []string) {
	parts := strings.Split(value, urlMark)
	for i, rest := range parts[1:] {
		if end := strings.IndexAny(rest, " \t\r\n"); end >= 0 {
			rest = rest[:end]
		}
		if at := userinfoEnd(parts[i], rest); at > 0 {
			infos = append(infos, rest[:at])
		}
	}
	return infos
}

// userinfoEnd finds the "@" before a URL's host, or gives -1. Its arguments are what stands on each side of "://".
func userinfoEnd(scheme, rest string) int {
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndexByte(authority, '@')
	user, port, hasColon := strings.Cut(authority, ":")
	if !hasColon || strings.HasPrefix(user, "[") {
		return at
	}
	if isDatabaseScheme(scheme) { // The path of such a URL has no "@".
		beforeQuery, _, _ := strings.Cut(rest, "?")
		at = max(at, strings.LastIndexByte(beforeQuery, '@'))
	}
	port, _, _ = strings.Cut(port, ",")
	isPort := port != "" && (consistsOf(port, isDigit) || port[0] == '$' || port[0] == '{')
	first := strings.IndexByte(rest, '@')
	if at >= 0 || isPort || first < 0 || strings.HasSuffix(scheme, "file") {
		return at
	}
	host, _, _ := strings.Cut(rest[first:], "/")
	return first + strings.LastIndexByte(host, '@')
}

func isDatabaseScheme(text string) bool {
	scheme := text[strings.LastIndexFunc(text, func(r rune) bool { return r != '+' && notAlphanumeric(r) })+1:]
	return hasAny(scheme, "postgres", "mysql", "mariadb", "mssql", "sqlserver", "mongodb", "redis", "amqp")
}

// bareLogin gives the login of an address such as user:password@tcp(db:3306)/app or user:password@db:5432, or else "".
// A mail address, an image with its digest and a package with its version have none.
func bareLogin(address string) string {
	at := strings.LastIndexByte(address, '@')
	if at < 0 || strings.Contains(address, urlMark) {
		return ""
	}
	user, password, _ := strings.Cut(address[:at], ":")
	user = user[strings.LastIndexAny(user, `="'`)+1:]
	if user == "" || password == "" || strings.Contains(user, "/") || isListed(user, " mailto sip sips xmpp npm ") {
		return ""
	}
	server, _, hasPath := strings.Cut(address[at+1:], "/")
	_, port, _ := strings.Cut(strings.TrimRight(server, `"'`), ":")
	isGoDriver := server == "" && hasPath || slices.ContainsFunc([]string{"(", "tcp(", "tcp4(", "tcp6(", "unix(", "cloudsql("}, func(start string) bool {
		return strings.HasPrefix(server, start)
	})
	hasPort := port != "" && consistsOf(port, isDigit)
	if isGoDriver || hasPort || hasPath && !strings.Contains(password, "/") {
		return user + ":" + password
	}
	return ""
}

// hasPassword reports whether an address in a value has any password, even a common word, for another machine than this.
func hasPassword(value string) bool {
	return slices.ContainsFunc(logins(value), func(info string) bool {
		_, password, _ := strings.Cut(info, ":")
		local := strings.Replace(value, info+"@tcp(", info+"@", 1)
		return password != "" && !hasAny(local, info+"@localhost", info+"@127.0.0.1", info+"@/")
	})
}

// WithoutUserinfo takes the user and password out of each URL in a value.
func WithoutUserinfo(value string) string {
	for _, info := range Userinfos(value) {
		value = strings.Replace(value, urlMark+info+"@", urlMark, 1)
	}
	return value
}
